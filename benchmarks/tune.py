"""Compare settings on validation data alone. Each CANDIDATE is an imputer and its changes from the preset:

python benchmarks/tune.py physionet --budget 4m "saits" "saits layers=1 dropout=0.1"
"""

from time import process_time

import click
import numpy as np

from tfdbench.catalogue import DATASETS
from tfdbench.cli.options import parse_assignment, parse_duration
from tfdbench.datasets import airquality
from tfdbench.imputers.contract import Runtime
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.options import Grid
from tfdbench.protocol.air_quality import MONTHS, make_given_gaps_task
from tfdbench.protocol.split_data import VALIDATION_RATES
from tfdbench.protocol.task_builders import load_tasks

# January alone is too short to rank settings, so it joins the training months and two of those replace it.
# A month's hidden cells copy the next month's gaps, so training must not borrow the gaps of May and November.
AIR_QUALITY_MONTHS = MONTHS._replace(train=(1, 2, 5, 7, 8, 11), validation=(4, 10))
PATTERN_MONTHS = (2, 8)


def load_tuning_task(dataset, pattern, rate):
    """Return the task, and the slices of its validation windows that are reported apart."""
    if dataset == "airquality":
        return make_given_gaps_task(airquality.load_data(), AIR_QUALITY_MONTHS, PATTERN_MONTHS), {"all": slice(None)}
    (task,) = load_tasks(Grid(datasets=dataset, patterns=pattern, rates=rate))
    if DATASETS[dataset].suite:  # its validation windows have the task's own rate
        return task, {"all": slice(None)}
    rate_count = len(VALIDATION_RATES)
    return task, {f"{rate:.0%}": slice(index, None, rate_count) for index, rate in enumerate(VALIDATION_RATES)}


@click.command(help=__doc__)
@click.argument("dataset", type=click.Choice(DATASETS))
@click.argument("candidates", nargs=-1, required=True)
@click.option("--pattern", default="point")
@click.option("--rate", default=0.5, help="Of a TSI-Bench task; the others are validated at three rates.")
@click.option("--preset", default="quick")
@click.option("--budget", type=parse_duration, help="Train each for this long.")
@click.option("--sampler", "samplers", multiple=True, default=[""], help="Sampling settings to score each fit with.")
@click.option("--seed", default=0)
@click.option("--device", default="cpu")
def main(dataset, candidates, pattern, rate, preset, budget, samplers, seed, device):
    task, parts = load_tuning_task(dataset, pattern, rate)
    validation = task.fit_data.validation
    for candidate in candidates:
        name, *changes = candidate.split()
        imputer_type = load_imputer_type(name)
        settings = imputer_type.configure(preset, dict(map(parse_assignment, changes)))
        imputer = imputer_type(settings, Runtime(seed=seed, device=device, budget=budget))
        start = process_time()
        imputer.fit(task.fit_data.train, validation)
        cost = f"{imputer.steps_done} steps, {process_time() - start:.0f} CPU s"
        for sampler in samplers:
            imputer.settings = imputer_type.configure(preset, dict(map(parse_assignment, changes + sampler.split())))
            errors = np.abs(imputer.impute(validation.windows).point - validation.truth) / task.units.deviation
            scores = ", ".join(f"{label} {np.nanmean(errors[part]):.4f}" for label, part in parts.items())
            print(f"{dataset} {candidate} [{sampler}]: {cost}, validation MAE {scores}", flush=True)


if __name__ == "__main__":
    main()
