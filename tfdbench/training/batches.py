"""Training batches: windows whose observed cells are randomly split into visible cells and targets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tfdbench.arrays import Floats, Mask

GAP_PATTERN_PROBABILITY = 0.5  # CSDI's fraction of training windows whose targets copy a gap pattern


class Batch(NamedTuple):
    """Every tensor is float32 `[window, time, variable]`; the masks are 0 or 1."""

    values: Tensor  # standardised, 0 where unobserved
    visible: Tensor
    targets: Tensor  # observed, but hidden from the network

    @classmethod
    def from_arrays(cls, values: Floats, visible: Mask, targets: Mask, device: str) -> Batch:
        return cls(*(to_tensor(array, device) for array in (values, visible, targets)))

    @property
    def known(self) -> Tensor:
        return self.values * self.visible

    def split(self, size: int) -> list[Batch]:
        return [Batch(*tensors) for tensors in zip(*(tensor.split(size) for tensor in self), strict=True)]


def to_tensor(array: Floats | Mask, device: str) -> Tensor:
    """Return `array` as float32, with 0 for NaN."""
    return torch.from_numpy(np.nan_to_num(array.astype(np.float32))).to(device, non_blocking=True)


def compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def sample_targets(
    observed: Mask,
    gap_patterns: Mask | None,
    generator: np.random.Generator,
    gap_pattern_probability: float = GAP_PATTERN_PROBABILITY,
    hidden_range: tuple[float, float] = (0, 1),
) -> Mask:
    """Hide a fraction in `hidden_range` of each window or, with `gap_pattern_probability`, one of `gap_patterns`."""
    window_count = len(observed)
    hidden = generator.random(observed.shape) < generator.uniform(*hidden_range, (window_count, 1, 1))
    if gap_patterns is not None:
        patterns = gap_patterns[generator.integers(len(gap_patterns), size=window_count)]
        hidden = np.where(generator.random((window_count, 1, 1)) < gap_pattern_probability, patterns, hidden)
    return observed & hidden


def generate_batches(
    windows: Floats,
    gap_patterns: Mask | None,
    batch_size: int,
    seed: int,
    device: str,
    gap_pattern_probability: float = GAP_PATTERN_PROBABILITY,
    hidden_range: tuple[float, float] = (0, 1),
) -> Iterator[Batch]:
    """Yield batches without end, shuffling `windows` in each epoch."""
    generator = np.random.default_rng(seed)
    while True:
        order = generator.permutation(len(windows))
        for start in range(0, len(order), batch_size):
            values = windows[order[start : start + batch_size]]
            observed = ~np.isnan(values)
            targets = sample_targets(observed, gap_patterns, generator, gap_pattern_probability, hidden_range)
            yield Batch.from_arrays(values, observed & ~targets, targets, device)
