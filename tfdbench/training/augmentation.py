"""Augmentation of gap patterns and of training windows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from tfdbench.arrays import Floats
from tfdbench.imputers.contract import TrainingData
from tfdbench.training.batches import Batch, to_tensor

BLEND_PROBABILITY = 0.5
LOG_SCALE_DEVIATION = 0.25
FLOOR_THRESHOLD = -2.0  # in standard deviations


def augment_gap_patterns(data: TrainingData, seed: int) -> TrainingData:
    """Add each gap pattern with its variables shuffled, and its union with a shuffled one."""
    patterns = data.gap_patterns
    if patterns is None:
        return data
    generator = np.random.default_rng(seed)
    shuffled = [
        patterns[index][:, generator.permutation(patterns.shape[2])] for index in generator.permutation(len(patterns))
    ]
    return replace(data, gap_patterns=np.concatenate([patterns, shuffled, patterns | shuffled]))


def augment_windows(batches: Iterator[Batch], training_windows: Floats, device: str) -> Iterator[Batch]:
    """Blend some windows with another, on the cells that both observe, and rescale every window."""
    minimum = to_tensor(np.fmin.reduce(training_windows, axis=(0, 1)), device)
    # A variable concentrated near a floor, such as a concentration, is scaled about it; any other, about its mean.
    pivot = torch.where(minimum > FLOOR_THRESHOLD, minimum, 0)
    for values, visible, targets in batches:
        blend_draw, weight_draw = torch.rand(2, len(values), 1, 1, device=values.device)
        blend_weight = torch.where(blend_draw < BLEND_PROBABILITY, weight_draw / 2, 0)
        observed = visible + targets
        partner_observed = torch.where(blend_weight > 0, observed.roll(1, dims=0), 1)
        scale = torch.exp(LOG_SCALE_DEVIATION * torch.randn_like(blend_weight))
        values = pivot + scale * (torch.lerp(values, values.roll(1, dims=0), blend_weight) - pivot)
        yield Batch(values * observed * partner_observed, visible * partner_observed, targets * partner_observed)
