"""Input features: simple estimates of each cell from the *other* visible cells of its series."""

import torch
from torch import Tensor

from tfdbench.models.interpolation import Neighbours, interpolate

MEAN_SCALES = (1.5, 6.0, torch.inf)  # in steps
ESTIMATE_COUNT = 3 + len(MEAN_SCALES)
SUPPORT_COUNT = 4 + len(MEAN_SCALES)


def make_decay_kernels(length: int, scales: tuple[float, ...], device: torch.device | None = None) -> Tensor:
    """Return `[scale, time, time]` weights that decay with the lag, and are 0 for the cell itself."""
    time = torch.arange(length, device=device)
    lag = (time[:, None] - time).abs()
    # The floor gives distant cells a weight where no near one is visible, and avoids slow denormal numbers.
    return torch.stack([torch.exp(-lag / scale).clamp(min=1e-12) * (lag > 0) for scale in scales])


def compute_estimates(known: Tensor, visible: Tensor, near: Neighbours) -> tuple[list[Tensor], list[Tensor]]:
    """Return the estimates, linear interpolation first, and measures of their support, each shaped like `known`."""
    length = known.shape[1]
    kernels = make_decay_kernels(length, MEAN_SCALES, known.device)[:, None]
    weights = kernels @ visible
    means = kernels @ known / weights.clamp(min=1e-20)
    time = torch.arange(length, device=known.device)[:, None]
    closeness = [(near.before >= 0) / (time - near.before), (near.after < length) / (near.after - time)]
    support = [*closeness, *(side.sqrt() for side in closeness), *weights.log1p() / 2]
    return [*interpolate(known, near), *means], support
