"""Linear interpolation between the visible cells of each series, in torch."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Neighbours(NamedTuple):
    """The time of the nearest other visible cell on each side: -1 or the window's length if there is none."""

    before: Tensor
    after: Tensor


def find_neighbours(visible: Tensor) -> Neighbours:
    length = visible.shape[1]
    time = torch.arange(length, device=visible.device)[:, None]
    latest = torch.where(visible > 0, time, -1).cummax(dim=1).values
    earliest = torch.where(visible > 0, time, length).flip(1).cummin(dim=1).values.flip(1)
    return Neighbours(
        functional.pad(latest[:, :-1], (0, 0, 1, 0), value=-1),
        functional.pad(earliest[:, 1:], (0, 0, 0, 1), value=length),
    )


def interpolate(known: Tensor, near: Neighbours) -> tuple[Tensor, Tensor, Tensor]:
    """Return the interpolation and both neighbours' values. One replaces an absent other; with none, all are 0."""
    length = known.shape[1]
    time = torch.arange(length, device=known.device)[:, None]
    padded = functional.pad(known, (0, 0, 1, 1))
    previous = padded.gather(1, 1 + torch.where(near.before < 0, near.after, near.before))
    following = padded.gather(1, 1 + torch.where(near.after == length, near.before, near.after))
    return torch.lerp(previous, following, (time - near.before) / (near.after - near.before)), previous, following
