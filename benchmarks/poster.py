"""The experiment of Crabbé et al.'s poster, at small size: a time-only and a frequency-only generator.

Both are the same diffusion network, trained on one variable of the synthetic data as its spectrum is smoothed.
"""

from collections import defaultdict
from itertools import product

import click
import numpy as np
import torch
from tabulate import tabulate

from tfdbench import spectral
from tfdbench.datasets import synthetic
from tfdbench.imputers.contract import Runtime
from tfdbench.models.diffusion import samplers
from tfdbench.models.diffusion.schedule import LEVELS
from tfdbench.models.tfd.process import HybridProcess
from tfdbench.models.tfd.transforms import make_transform_matrix
from tfdbench.training.stage import Stage
from tfdbench.training.trainer import train_stage
from tfdbench_baselines.time_denoiser import TimeDenoiser, TimeDenoiserSettings

WIDTHS = (0, 1, 2, 4)  # of the smoothing, in frequency bins


def generate_windows(data: np.ndarray, steps: int, seed: int) -> np.ndarray:
    """As many new windows as `data` has. Each index is standardised on its own, as in the authors' code."""
    torch.manual_seed(seed)
    mean, deviation = data.mean(axis=0), data.std(axis=0) + 1e-9
    clean = torch.tensor((data - mean) / deviation, dtype=torch.float32)
    settings = TimeDenoiserSettings(layers=2, batch_size=64)
    network, process = TimeDenoiser(settings, data.shape[1], 1, LEVELS), HybridProcess(1, "dft", data.shape[1])

    def estimate_unit_noise(x, level):
        """Exact for white noise when the network gives 0. A small network alone drifts off at the high levels."""
        signal, noise, zeros = process.signal[level], process.noise[level], torch.zeros_like(x)
        return noise * x / (signal**2 + noise**2) + signal * network(x, zeros, zeros, level)

    def backward(batch):
        level = torch.randint(samplers.CALIBRATED_START + 1, (len(batch),))
        noisy, noise, _ = process.diffuse(batch, level)
        ((estimate_unit_noise(noisy, level) - noise / process.noise[level]) ** 2).mean().backward()

    batches = iter(lambda: clean[torch.randint(len(clean), (settings.batch_size,))], None)
    stage = Stage(network=network, batches=batches, backward=backward, settings=settings, total_steps=steps)
    train_stage(stage, Runtime(seed))
    model = samplers.DiffusionModel(
        process.signal,
        process.noise,
        lambda x, level: process.noise[level] * estimate_unit_noise(x, torch.tensor([level])),
    )
    with torch.no_grad():
        drawn = samplers.sample_calibrated(model, settings.sample_steps, lambda: torch.randn_like(clean))
    return drawn.numpy() * deviation + mean


@click.command(help=__doc__)
@click.option("--steps", default=400)
@click.option("--seeds", default=3)
def main(steps: int, seeds: int) -> None:
    series = synthetic.generate_values()[..., :1]
    series = series - series.mean(axis=1, keepdims=True)
    bases = {"time-only": np.eye(series.shape[1]), "frequency-only": make_transform_matrix("dft", series.shape[1])}
    for width in WIDTHS:
        data, distances = spectral.smooth_spectrum(series, width), defaultdict(list)
        pairs = [
            (name, data, basis.T @ generate_windows(basis @ data, steps, seed))
            for (name, basis), seed in product(bases.items(), range(seeds))
        ]
        pairs += [
            ("one half against the other", *np.split(data, 2)),
            ("the mean series", data, data.mean(axis=0)[None]),
        ]
        for name, *sets in pairs:
            domains = sets, [spectral.packed_dft(item) for item in sets]
            measures = spectral.sliced_wasserstein, spectral.marginal_wasserstein
            distances[name].append([measure(*item).mean for measure, item in product(measures, domains)])
        rows = [
            [
                name,
                *(
                    f"{np.mean(item):.4f}" + (f" ± {np.std(item, ddof=1):.4f}" if len(item) > 1 else "")
                    for item in zip(*runs, strict=True)
                ),
            ]
            for name, runs in distances.items()
        ]
        time, frequency = map(np.mean, spectral.delocalisation(data))
        print(f"\nSmoothing {width}: delocalisation {time:.1f} in time, {frequency:.1f} in frequency")
        print(
            tabulate(rows, ["", "Sliced, time", "Sliced, frequency", "Marginal, time", "Marginal, frequency"]),
            flush=True,
        )


if __name__ == "__main__":
    main()
