"""What tfd-fast's head adds: joint scores on the test set, for one encoder with each kind of head.

The encoder is the cached `quick` fit, which is made if it is absent. Every row has the same marginals.
"""

from collections import defaultdict
from dataclasses import replace

import click
import numpy as np
import torch
from tabulate import tabulate

from tfdbench.catalogue import DATASETS
from tfdbench.imputers.contract import Runtime
from tfdbench.models.tfd_fast.head import Head
from tfdbench.options import Grid
from tfdbench.runs.cache import load_or_fit_imputer
from tfdbench.runs.plan import plan_fits

HEADS = {"Time-only head": 1.0, "Frequency-only head": 0.0, "Hybrid head": 0.75}
ALONE = "Encoder alone (draws shuffled)"
NEAR = 3  # steps


def compute_energy_score(draws: np.ndarray, truth: np.ndarray) -> float:
    """For `[draw, cell]`."""
    spread = torch.pdist(torch.from_numpy(draws)).mean().item()
    return np.linalg.norm(draws - truth, axis=1).mean() - spread / 2


def compute_variogram_score(draws: np.ndarray, truth: np.ndarray, pairs: np.ndarray) -> float:
    """Of order 1/2, summed over the pairs of cells marked in `[cell, cell]`."""
    first, second = np.triu(pairs, 1).nonzero()
    expected = np.sqrt(np.abs(draws[:, first] - draws[:, second])).mean(axis=0)
    return np.square(np.sqrt(np.abs(truth[first] - truth[second])) - expected).sum()


def compute_joint_scores(samples: np.ndarray, truth: np.ndarray, scored: np.ndarray) -> list[float]:
    (time, variable), draws = scored.nonzero(), np.ascontiguousarray(samples[:, scored])
    lag, same_variable = np.abs(time[:, None] - time), variable[:, None] == variable
    variograms = [
        compute_variogram_score(draws, truth[scored], pairs) for pairs in (same_variable & (lag <= NEAR), lag == 0)
    ]
    return [compute_energy_score(draws, truth[scored]), *variograms]


@click.command(help=__doc__)
@click.argument("dataset", type=click.Choice(DATASETS))
@click.option("--rate", default=0.5, help="Fraction of cells hidden.")
@click.option("--windows", default=200, help="At most this many test windows are scored.")
def main(dataset: str, rate: float, windows: int) -> None:
    (fit,) = plan_fits(Grid(datasets=dataset, rates=rate, imputers="tfd-fast"))
    task, (imputer, _) = fit.jobs[0].task, load_or_fit_imputer(fit, "cpu")
    train, test, generator = task.fit_data.train, task.test, np.random.default_rng(0)
    scores = defaultdict(list)
    for name, lam in HEADS.items():
        torch.manual_seed(0)
        settings = imputer.settings.model_copy(update={"lam": lam})
        imputer.network.head = Head(settings, *imputer.window_shape, imputer.network.encoder.width)
        imputer.train_head(replace(train, windows=imputer.scaler.standardise(train.windows)), Runtime())
        for index in np.flatnonzero(test.scored.any(axis=(1, 2)))[:windows]:
            samples = imputer.impute(test.get_visible_windows(slice(index, index + 1))).samples[:, 0]
            samples, truth = task.units.standardise(samples), task.units.standardise(test.values[index])
            scores[name].append(compute_joint_scores(samples, truth, test.scored[index]))
            if name == "Hybrid head":
                scores[ALONE].append(
                    compute_joint_scores(generator.permuted(samples, axis=0), truth, test.scored[index])
                )

    alone = np.array(scores[ALONE])
    resamples = generator.integers(len(alone), size=(1000, len(alone)))
    rows = []
    for name, head_scores in ((name, np.array(scores[name])) for name in HEADS):
        ratios = head_scores.sum(axis=0) / alone.sum(axis=0)
        errors = (head_scores[resamples].sum(axis=1) / alone[resamples].sum(axis=1)).std(axis=0)
        rows.append([name, *(f"{ratio:.3f} ± {error:.3f}" for ratio, error in zip(ratios, errors, strict=True))])
    print(f"{dataset}, {len(alone)} windows. Ratios to: {ALONE}, ± a bootstrap's standard error.\n")
    print(tabulate(rows, ["", "Energy score", "Variogram along time", "Variogram across variables"], tablefmt="github"))


if __name__ == "__main__":
    main()
