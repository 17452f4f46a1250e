"""What a denoiser is told about the visible cells."""

from typing import NamedTuple

import torch
from torch import Tensor

from tfdbench.models.interpolation import find_neighbours, interpolate


class Condition(NamedTuple):
    """Every tensor is `[window, time, variable]`."""

    values: Tensor
    cells: tuple[Tensor, ...]  # side information: the visibility mask first


def make_condition(known: Tensor, visible: Tensor, interpolated: bool) -> Condition:
    """If `interpolated`, fill the gaps linearly and add each cell's proximity to a visible cell of its series."""
    if not interpolated:
        return Condition(known, (visible,))
    length, near = known.shape[1], find_neighbours(visible)
    time = torch.arange(length, device=known.device)[:, None]
    proximity = torch.maximum((near.before >= 0) / (time - near.before), (near.after < length) / (near.after - time))
    return Condition(torch.where(visible > 0, known, interpolate(known, near)[0]), (visible, proximity.sqrt()))
