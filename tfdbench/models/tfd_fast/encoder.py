"""What the sparse and the dense context encoder share: their interface, their precision and their output layer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfdbench.models import quantiles


class Context(NamedTuple):
    """One row for each queried cell, in row-major order."""

    quantiles: Tensor
    features: Tensor


class Encoder(nn.Module, ABC):
    def __init__(self, width: int, estimates: int) -> None:
        super().__init__()
        self.width, self.training_precision = width, torch.float32
        self.outputs = [estimates, 1, 1, 1, len(quantiles.SCORES) - 1]
        self.write = nn.Linear(width, sum(self.outputs))
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)

    @abstractmethod
    def forward(self, known: Tensor, visible: Tensor, queried: Tensor, gaussian: Tensor) -> Context:
        """A cell's output must not depend on the other queries, or the encoder would learn which cells are scored."""

    @property
    def precision(self) -> torch.dtype:
        return self.training_precision if self.training else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.write.weight.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)

    def make_context(self, cells: Tensor, estimates: Tensor) -> Context:
        """Return quantiles whose median is a learned mix of the estimates, slightly scaled and shifted."""
        features = normalise(cells.float())
        mix, stretch, offset, log_scale, shape = self.write(features).split(self.outputs, dim=1)
        centre = (mix.softmax(dim=1) * estimates).sum(dim=1, keepdim=True) * (1 + 0.1 * stretch) + 0.25 * offset
        gaps = torch.exp((log_scale + 0.5 * shape - 1).clamp(-12, 6)) * quantiles.SCORES.diff().to(features.device)
        offsets = functional.pad(gaps.cumsum(dim=1), (1, 0))
        return Context(centre + offsets - offsets[:, quantiles.MEDIAN, None], features)


class GatedMlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.value, self.out = nn.Linear(width, hidden), nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(functional.silu(self.gate(x)) * self.value(x))


def normalise(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])
