"""Time TFD at the paper's size against PyPOTS's CSDI of the same size, with dropout on, each in its own process."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import click
import numpy as np
import torch
from tabulate import tabulate

from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.models.diffusion.schedule import LEVELS
from tfdbench.runs.resources import ResourceMonitor

BATCH, LAYERS, CHANNELS = 16, 8, 128
PASSES = 3  # reverse steps in one timing


class Timing(NamedTuple):
    parameters: int
    training_step: float
    reverse_step: float
    peak_bytes: int


def measure_median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])  # the first warms up


def time_in_tfdbench(name: str, sizes: dict[str, int], windows: np.ndarray, repeats: int) -> Timing:
    """Through `fit` and `impute`, so masking, the optimiser and scaling are all counted."""
    imputer_type, ticks = load_imputer_type(name), []
    # A step of the point sampler costs what a step of the published one does: one pass of the whole network.
    settings = imputer_type.configure(
        "paper", sizes | {"steps": repeats + 1, "sampler": "point", "point_steps": PASSES}
    )
    imputer = imputer_type(settings, Runtime(on_progress=lambda fraction: ticks.append(time.perf_counter())))
    with ResourceMonitor() as meter:
        imputer.fit(TrainingData(windows), ValidationData(windows, windows))
        reverse = measure_median_seconds(lambda: imputer.impute(windows), repeats) / PASSES
    return Timing(count_parameters(imputer.network), float(np.median(np.diff(ticks))), reverse, meter.peak_bytes)


def time_pypots(windows: np.ndarray, repeats: int) -> Timing:
    """Through its own `fit` and `predict`. With one batch of data, an epoch is one step."""
    from pypots.imputation import CSDI

    _, length, variables = windows.shape
    widths = {"d_time_embedding": 128, "d_feature_embedding": 16, "d_diffusion_embedding": 128}
    sizes = {"n_layers": LAYERS, "n_heads": 8, "n_channels": CHANNELS, "n_diffusion_steps": PASSES, **widths}
    model = CSDI(length, variables, **sizes, batch_size=BATCH, epochs=1, device="cpu", verbose=False)
    with ResourceMonitor() as meter:
        step = measure_median_seconds(lambda: model.fit({"X": windows}), repeats)
        reverse = measure_median_seconds(lambda: model.predict({"X": windows}), repeats) / PASSES
    return Timing(count_parameters(model.model), step, reverse, meter.peak_bytes)


def count_parameters(network: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


def call_in_subprocess(function: Callable[..., Timing], *arguments: object) -> Timing:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@click.command(help=__doc__)
@click.option("--length", default=48, help="Time steps in a window.")
@click.option("--variables", default=35, help="Variables in a window.")
@click.option("--repeats", default=3, help="Timings to take the median of.")
def main(length: int, variables: int, repeats: int) -> None:
    generator = np.random.default_rng(0)  # the cost does not depend on the values
    windows = generator.normal(size=(BATCH, length, variables))
    windows[generator.random(windows.shape) < 0.8] = np.nan
    peer = call_in_subprocess(time_pypots, windows, repeats)
    same_size = {"layers": LAYERS, "channels": CHANNELS}
    timings = [
        ("PyPOTS CSDI", 100, peer),
        ("The same, in our loop", 100, call_in_subprocess(time_in_tfdbench, "csdi", same_size, windows, repeats)),
        ("TFD", 1, call_in_subprocess(time_in_tfdbench, "tfd-dft", {}, windows, repeats)),
    ]
    rows = [
        [
            name,
            f"{timing.parameters / 1e6:.2f}M",
            f"{timing.training_step:.2f} s ({peer.training_step / timing.training_step:.2f}x)",
            f"{timing.reverse_step:.2f} s ({peer.reverse_step / timing.reverse_step:.2f}x)",
            f"{timing.peak_bytes / 1e9:.2f} GB ({timing.peak_bytes / peer.peak_bytes:.0%})",
            f"{timing.reverse_step / BATCH * LEVELS * draws:.1f} s ({draws} x {LEVELS} steps)",
        ]
        for name, draws, timing in timings
    ]
    print(f"\nBatch {BATCH}, windows of {length} x {variables}, float32, {torch.get_num_threads()} CPU threads\n")
    headers = ["", "Parameters", "Training step", "Reverse step", "Peak memory", "Scoring a window"]
    print(tabulate(rows, headers, tablefmt="github"))


if __name__ == "__main__":
    main()
