"""Time a training step of TFD at the paper's size on a GPU, with each speed-up added in turn, against PyPOTS's CSDI."""

import time
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import torch
from tabulate import tabulate

from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.training.devices import resolve_device
from tfdbench.training.trainer import GPU_CHECK_STEPS

FLOAT32 = {"tfdbench.models.diffusion.branch.has_bfloat16": lambda device: False}
NO_GRAPH = {"tfdbench.models.tfd.imputer.Tfd.supports_cuda_graph": False}
COMPILED = {"tfdbench.models.diffusion.imputer.MIN_STEPS_TO_COMPILE": 0}
CONFIGURATIONS: list[tuple[str, str, dict[str, int], dict[str, Any]]] = [
    ("PyPOTS's CSDI of the same size, float32", "csdi", {"layers": 8, "channels": 128}, {}),
    ("TFD, float32", "tfd-dft", {}, FLOAT32 | NO_GRAPH),
    ("with bfloat16 blocks", "tfd-dft", {}, NO_GRAPH),
    ("and a CUDA graph", "tfd-dft", {}, {}),
    ("and compiled blocks", "tfd-dft", {}, COMPILED),
]


def time_fit(name: str, sizes: dict[str, int], windows: np.ndarray) -> tuple[float, float]:
    """Seconds to the first step, and for each later one. The loop waits for the GPU at the two steps compared."""
    imputer_type, ticks = load_imputer_type(name), [time.perf_counter()]
    settings = imputer_type.configure("paper", sizes | {"steps": 2 * GPU_CHECK_STEPS})
    runtime = Runtime(device="cuda", on_progress=lambda fraction: ticks.append(time.perf_counter()))
    imputer_type(settings, runtime).fit(TrainingData(windows), ValidationData(windows, windows))
    return ticks[1] - ticks[0], (ticks[-1] - ticks[GPU_CHECK_STEPS]) / GPU_CHECK_STEPS


@click.command(help=__doc__)
def main() -> None:
    resolve_device("cuda")
    generator = np.random.default_rng(0)  # the cost does not depend on the values
    windows = generator.normal(size=(160, 48, 35))
    windows[generator.random(windows.shape) < 0.8] = np.nan
    times = {}
    for label, name, sizes, patches in CONFIGURATIONS:
        with ExitStack() as stack:
            for target, value in patches.items():
                stack.enter_context(patch(target, value))
            times[label] = time_fit(name, sizes, windows)
    _, peer = times[CONFIGURATIONS[0][0]]
    rows = [
        [label, f"{step * 1e3:.1f} ms ({peer / step:.2f}x)", f"{first:.0f} s"] for label, (first, step) in times.items()
    ]
    print(f"\nBatch 16, windows of 48 x 35, {torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print(tabulate(rows, ["", "Training step", "Start"], tablefmt="github"))


if __name__ == "__main__":
    main()
