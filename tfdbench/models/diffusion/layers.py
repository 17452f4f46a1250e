"""Layers on `[window, time, variable, channel]` grids. The layout never changes, so nothing is transposed."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

MAX_EXPLICIT_ATTENTION_LENGTH = 64


def project_channels(grid: Tensor, weight: Tensor, bias: Tensor, training: bool) -> Tensor:
    """Apply a linear map to each cell's channels, with the fastest kernel for the device."""
    # Inference keeps one kernel on every CPU, so that a saved model's output does not change.
    if not grid.is_cpu or (training and torch.backends.cpu.get_cpu_capability() == "AVX2"):
        return functional.linear(grid, weight, bias)
    # A convolution runs on oneDNN, which on some AVX-512 processors is several times faster than BLAS.
    # The time steps count as images because, on one thread, torch uses oneDNN only for 16 images or more.
    images = grid.flatten(0, 1).unsqueeze(1).permute(0, 3, 1, 2)
    mapped = functional.conv2d(images, weight[:, :, None, None], bias)
    return mapped.permute(0, 2, 3, 1).reshape(*grid.shape[:-1], -1)


class Pointwise(nn.Linear):
    """A linear map of each cell's channels."""

    def forward(self, grid: Tensor) -> Tensor:
        return project_channels(grid, self.weight, self.bias, self.training)


class Dropout(nn.Dropout):
    """Dropout that gets four decisions from each 64-bit random number, since on a CPU drawing them is the cost."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p or x.device.type != "cpu":
            return super().forward(x)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        uniform = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
        return x * uniform.ge_(self.p * 2**16 - 2**15).div_(1 - self.p)


class AxisEncoder(nn.Module):
    """A post-norm transformer encoder layer along one axis. It has no dropout on the attention weights."""

    def __init__(self, axis: Literal["time", "variable"], channels: int, heads: int, hidden: int, dropout: float):
        super().__init__()
        self.axis, self.heads = axis, heads
        self.query, self.key, self.value, self.merge = (Pointwise(channels, channels) for _ in range(4))
        self.feed_forward = nn.Sequential(
            Pointwise(channels, hidden), nn.GELU(), Dropout(dropout), Pointwise(hidden, channels)
        )
        self.attention_norm, self.output_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.dropout = Dropout(dropout)

    def forward(self, grid: Tensor) -> Tensor:
        grid = self.attention_norm(grid + self.dropout(self.merge(self._attend(grid))))
        return self.output_norm(grid + self.dropout(self.feed_forward(grid)))

    def _attend(self, grid: Tensor) -> Tensor:
        windows, length, variables, _ = grid.shape
        if self.training and grid.is_cpu and max(length, variables) <= MAX_EXPLICIT_ATTENTION_LENGTH:
            return self._attend_explicitly(grid)
        # Along time, each variable counts as more heads; along variables, each time step as another window.
        if self.axis == "time":
            shape = (windows, length, variables * self.heads, -1)
        else:
            shape = (windows * length, variables, self.heads, -1)
        query, key, value = (part(grid).view(shape).transpose(1, 2) for part in (self.query, self.key, self.value))
        return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(grid.shape)

    def _attend_explicitly(self, grid: Tensor) -> Tensor:
        """Store the attention weights: on a CPU, the fused kernel's backward pass is slower for short sequences."""
        scale = (grid.shape[-1] // self.heads) ** -0.5
        weights = torch.cat([self.query.weight * scale, self.key.weight, self.value.weight])
        biases = torch.cat([self.query.bias * scale, self.key.bias, self.value.bias])
        projected = project_channels(grid, weights, biases, training=True).unflatten(3, (3 * self.heads, -1))
        axis = 1 if self.axis == "time" else 2
        query, key, value = (part.movedim(axis, 3).contiguous() for part in projected.chunk(3, dim=3))
        return ((query @ key.mT).softmax(dim=-1) @ value).movedim(3, axis).flatten(3)
