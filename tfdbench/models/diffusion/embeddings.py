"""Fixed sinusoidal tables for the noise level and for time."""

from typing import Literal

import torch
from torch import Tensor

from tfdbench.models.diffusion.schedule import LEVELS

Embedding = Literal["hp", "true-hp", "de"]
SIGMA = GAMMA = 0.1


def make_level_table(kind: Embedding, width: int, levels: int = LEVELS) -> Tensor:
    """Return a `[level, width]` table.

    `de` is CSDI's. `hp` gates its bands at the cutoff of Eq. 20 as the authors' code does, which passes the *low*
    bands; `true-hp` is the high-pass gate that the paper's text describes.
    """
    level = torch.arange(levels, dtype=torch.float64)[:, None]
    if kind == "de":
        return _encode_angles(level * torch.logspace(0, 4, width // 2, dtype=torch.float64))
    bands = torch.linspace(1, 100, width // 2, dtype=torch.float64)
    cutoff = 1 / (level * SIGMA**2 * GAMMA + 1e-7)
    low_pass = torch.exp(-((bands / cutoff) ** 2)).float()
    return _encode_angles(level * bands) * (low_pass if kind == "hp" else 1 - low_pass).repeat(1, 2)


def make_time_table(length: int, width: int) -> Tensor:
    """Return a `[time, width]` table."""
    return _encode_angles(torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width))


def _encode_angles(angles: Tensor) -> Tensor:
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()
