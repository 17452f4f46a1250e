"""The noise schedule. Levels count from 0: level k is the papers' step k + 1."""

import numpy as np
import torch
from torch import Tensor, nn

from tfdbench.arrays import Floats

LEVELS = 50
POINT_LEVEL = LEVELS - 1  # x holds no signal here, so the estimate of x_0 depends on the visible cells alone
FIRST_BETA = 1e-4
LAST_TIME_BETA = 0.5


def make_betas(last_beta: float) -> Floats:
    return np.linspace(FIRST_BETA**0.5, last_beta**0.5, LEVELS) ** 2


def make_level_buffer(values: Floats) -> Tensor:
    """Return a `[level, 1, 1]` buffer, so that indexing it by level broadcasts over windows."""
    return nn.Buffer(torch.tensor(values, dtype=torch.float32)[:, None, None], persistent=False)
