"""A stack of CSDI's blocks. TFD has two of them; LSCD and CSBI have one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tfdbench.models.diffusion.layers import AxisEncoder, Pointwise
from tfdbench.models.diffusion.settings import BranchSettings
from tfdbench.training.devices import has_bfloat16


class SideInformation(NamedTuple):
    """CSDI's side information, kept in parts so that each is projected before it is broadcast."""

    time: Tensor  # [time, width]
    variable: Tensor  # [variable, width]
    cells: tuple[Tensor, ...]  # each [window, time, variable]: the visibility mask, and whatever a method adds

    def add_projection(self, grid: Tensor, weight: Tensor) -> Tensor:
        """Return `grid` plus the side information projected by `weight`, which is `[channel, feature]`."""
        time_weight, variable_weight, cell_weights = weight.T.split(
            [self.time.shape[1], self.variable.shape[1], len(self.cells)]
        )
        grid = grid + ((self.time @ time_weight)[:, None] + self.variable @ variable_weight)
        for cells, gain in zip(self.cells, cell_weights.contiguous(), strict=True):
            grid = torch.addcmul(grid, cells[..., None].to(grid.dtype), gain.to(grid.dtype))
        return grid


class Block(nn.Module):
    def __init__(self, settings: BranchSettings, side_width: int) -> None:
        super().__init__()
        channels = settings.channels
        sizes = (channels, settings.heads, settings.feed_forward, settings.dropout)
        self.level = nn.Linear(settings.level_width, channels)
        self.encoders = nn.Sequential(AxisEncoder("time", *sizes), AxisEncoder("variable", *sizes))
        # CSDI's two projections to 2C, as four to C: the halves then need no splitting and rejoining.
        self.gate, self.filter, self.residual, self.skip = (
            _init_kaiming(Pointwise(channels, channels)) for _ in range(4)
        )
        self.side = _init_kaiming(nn.Linear(side_width, 2 * channels, bias=False))

    def forward(self, grid: Tensor, level: Tensor, side: SideInformation) -> tuple[Tensor, Tensor]:
        mixed = self.encoders(grid + self.level(level)[:, None, None])
        gate, signal = (
            side.add_projection(project(mixed), weight)
            for project, weight in zip((self.gate, self.filter), self.side.weight.chunk(2), strict=True)
        )
        gated = gate.sigmoid() * signal.tanh()
        return (grid + self.residual(gated)) / math.sqrt(2), self.skip(gated)


class Branch(nn.Module):
    def __init__(
        self,
        settings: BranchSettings,
        layers: int,
        level_table: Tensor,
        side_cells: int = 1,
        *,
        input_embeddings: bool = False,
    ) -> None:
        super().__init__()
        channels, width = settings.channels, settings.level_width
        self.level_table = nn.Buffer(level_table, persistent=False)
        self.level = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.read = nn.Sequential(_init_kaiming(nn.Linear(2, channels)), nn.ReLU())
        side_width = settings.time_width + settings.variable_width + side_cells
        self.blocks = nn.ModuleList(Block(settings, side_width) for _ in range(layers))
        last = nn.Linear(channels, 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.write = nn.Sequential(_init_kaiming(Pointwise(channels, channels)), nn.ReLU(), last)
        self.input_side = nn.Linear(side_width, channels, bias=False) if input_embeddings else None

    def forward(self, known: Tensor, noisy: Tensor, level: Tensor, side: SideInformation) -> Tensor:
        grid = self.read(torch.stack([known, noisy], dim=-1))
        embedded = self.level(self.level_table[level])
        if self.input_side is not None:
            grid = side.add_projection(grid, self.input_side.weight)
        skips = torch.zeros_like(grid)
        # The values enter and leave in float32; only the blocks between run in bfloat16.
        with torch.autocast("cuda", torch.bfloat16, enabled=grid.is_cuda and has_bfloat16("cuda"), cache_enabled=False):
            for block in self.blocks:
                grid, skip = block(grid, embedded, side)
                skips = skips + skip
        return self.write(skips / math.sqrt(len(self.blocks))).squeeze(-1)


@contextmanager
def compile_blocks(network: nn.Module) -> Iterator[None]:
    """Compile the blocks. They share their code, so this is much faster than compiling the whole network."""
    blocks = [module for module in network.modules() if isinstance(module, Block)]
    for block in blocks:
        vars(block)["forward"] = torch.compile(block.forward, dynamic=False)
    try:
        yield
    finally:  # each new shape of input would be compiled again, which pays off only in training
        for block in blocks:
            del block.forward


def _init_kaiming(layer: nn.Linear) -> nn.Linear:
    nn.init.kaiming_normal_(layer.weight)
    return layer
