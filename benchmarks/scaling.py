"""How an imputer's cost grows with ten times the windows, the window length and the variables."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import click
import numpy as np
from tabulate import tabulate

from tfdbench.cli.options import parse_assignment
from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.runs.resources import ResourceMonitor

SHAPES = {"Base": (40, 48, 20), "Windows": (400, 48, 20), "Length": (40, 480, 20), "Variables": (40, 48, 200)}


def measure_cost(name: str, changes: dict[str, object], shape: tuple[int, int, int]) -> list[float]:
    generator = np.random.default_rng(0)
    truth = generator.normal(size=shape).cumsum(axis=1)
    windows = np.where(generator.random(shape) < 0.5, np.nan, truth)
    imputer_type = load_imputer_type(name)
    imputer = imputer_type(imputer_type.configure("quick", changes), Runtime())
    with ResourceMonitor() as fitting:
        imputer.fit(TrainingData(windows), ValidationData(windows[:2], np.where(np.isnan(windows), truth, np.nan)[:2]))
    with ResourceMonitor() as filling:
        for window in windows[::4]:
            imputer.impute(window[None])
    return [fitting.seconds, filling.seconds, max(fitting.peak_bytes, filling.peak_bytes) / 1e9]


@click.command(help=__doc__)
@click.argument("imputer")
@click.argument("changes", nargs=-1, type=parse_assignment)
def main(imputer: str, changes: list[tuple[str, object]]) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        costs = {
            label: pool.submit(measure_cost, imputer, dict(changes), shape).result() for label, shape in SHAPES.items()
        }
    rows = [
        [label, " x ".join(map(str, SHAPES[label]))]
        + [f"{value:.2f} ({value / base:.1f}x)" for value, base in zip(measurements, costs["Base"], strict=True)]
        for label, measurements in costs.items()
    ]
    print(tabulate(rows, ["", "Shape", "Fit (s)", "Fill a quarter (s)", "Peak memory (GB)"], tablefmt="github"))


if __name__ == "__main__":
    main()
