"""Samplers, as plain functions of a noise predictor. None of them knows a network."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

DrawNoise = Callable[[], Tensor]
CALIBRATED_START = 36  # x_k holds almost no signal here already, so steps above it would be wasted


class DiffusionModel(NamedTuple):
    """A model of x_k = signal_k x_0 + ε, where ε has deviation noise_k."""

    signal: Tensor  # [level, 1, 1]
    noise: Tensor
    predict_noise: Callable[[Tensor, int], Tensor]  # ε at its own scale, from x_k and k

    def estimate_clean(self, x: Tensor, level: int) -> Tensor:
        return (x - self.predict_noise(x, level)) / self.signal[level]


def space_levels(first: int, last: int, count: int) -> list[int]:
    return np.linspace(first, last, count).round().astype(int).tolist()


def estimate_point(model: DiffusionModel, levels: Sequence[int], zeros: Tensor) -> Tensor:
    """Return a point estimate: start at 0 and refine the estimate of x_0, adding no noise."""
    estimate = zeros
    for level in levels:
        estimate = model.estimate_clean(model.signal[level] * estimate, level)
    return estimate


def sample_ancestral(
    model: DiffusionModel, levels: Sequence[int], draw_noise: DrawNoise, second_order: bool = False
) -> Tensor:
    """Run DDPM's sampler. Over all levels, it is the one that CSDI publishes.

    In few steps its draws are too narrow. `second_order` corrects that by extrapolating the estimate of x_0 along the
    log noise-to-signal ratio, as SDE-DPM-Solver++(2M) does.
    """
    signal, noise = model.signal, model.noise
    log_ratio = torch.log(noise / signal)
    x = noise[levels[0]] * draw_noise()
    previous = None
    for level, next_level in pairwise(levels):
        target = clean = model.estimate_clean(x, level)
        log_step = log_ratio[level] - log_ratio[next_level]
        if second_order and previous is not None:
            previous_clean, previous_log_step = previous
            target = clean + (clean - previous_clean) * log_step / (2 * previous_log_step)
        previous = clean, log_step
        retention = torch.exp(-log_step)
        old_noise = (x - signal[level] * target) / noise[level]
        x = signal[next_level] * target + noise[next_level] * (
            retention * old_noise + torch.sqrt(1 - retention**2) * draw_noise()
        )
    return model.estimate_clean(x, levels[-1])


def sample_calibrated(model: DiffusionModel, steps: int, draw_noise: DrawNoise) -> Tensor:
    """Return one draw with a calibrated spread, in few steps."""
    # The log noise-to-signal ratio changes fastest at the low levels, so the steps are densest there.
    levels = np.unique(np.round(CALIBRATED_START * np.linspace(0, 1, steps) ** 1.4).astype(int))
    return sample_ancestral(model, levels[::-1].tolist(), draw_noise, second_order=True)
