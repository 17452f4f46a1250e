"""The context encoder for data that is mostly unobserved. It spends nothing on the empty part of the grid.

Its tokens are cells: the visible ones, which write and read, and the queried ones, which only read.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfdbench.models.diffusion.layers import Dropout
from tfdbench.models.interpolation import Neighbours, find_neighbours
from tfdbench.models.tfd_fast.encoder import Context, Encoder, GatedMlp, normalise
from tfdbench.models.tfd_fast.features import ESTIMATE_COUNT, SUPPORT_COUNT, compute_estimates
from tfdbench.models.tfd_fast.settings import FastSettings

SLOT_WIDTH = 8  # numbers that a cell exchanges with its time step
KERNEL_SIZE = 7  # of the convolution over time steps
ALL_ESTIMATE_COUNT = ESTIMATE_COUNT + 1  # the last is the Gaussian conditional


class Tokens(NamedTuple):
    """The position of each token. The visible ones come first."""

    shape: torch.Size
    visible: int  # how many there are
    cell: Tensor
    step: Tensor  # window x length + time
    series: Tensor  # window x variables + variable
    variable: Tensor
    previous: Tensor  # 1 + the number of the visible token before it in its series, or 0
    following: Tensor


def locate_tokens(visible: Tensor, queried: Tensor, near: Neighbours) -> Tokens:
    _, length, variables = visible.shape
    visible_cells = visible.flatten().nonzero()[:, 0]
    cell = torch.cat([visible_cells, queried.flatten().nonzero()[:, 0]])
    step, variable = cell // variables, cell % variables
    numbers = functional.pad(visible.flatten().long().cumsum(0).view(visible.shape), (0, 0, 1, 1))
    previous, following = (numbers.gather(1, 1 + time).flatten()[cell] for time in near)
    series = step // length * variables + variable
    return Tokens(visible.shape, len(visible_cells), cell, step, series, variable, previous, following)


class StepMixer(nn.Module):
    """Updates the state of each time step from its visible cells and from the other steps."""

    def __init__(self, settings: FastSettings, variables: int) -> None:
        super().__init__()
        width = settings.step_width
        self.write, self.collect = nn.Linear(settings.cell_width, SLOT_WIDTH), nn.Linear(variables * SLOT_WIDTH, width)
        self.nearby = nn.Conv2d(width, width, (1, KERNEL_SIZE), padding=(0, KERNEL_SIZE // 2), groups=width)
        self.overall, self.mlp = nn.Linear(width, width), GatedMlp(width, width)
        self.dropout = Dropout(settings.dropout)

    def forward(self, steps: Tensor, visible_cells: Tensor, tokens: Tokens) -> Tensor:
        written = self.write(visible_cells)  # under CUDA's autocast its type is not that of `seen`
        slots = written.new_zeros(tokens.shape.numel(), SLOT_WIDTH).index_copy_(
            0, tokens.cell[: len(visible_cells)], written
        )
        steps = steps + self.collect(slots.view(*tokens.shape[:2], -1))
        normal = normalise(steps)
        nearby = self.nearby(normal[:, None].permute(0, 3, 1, 2))[:, :, 0].mT
        steps = steps + nearby + self.dropout(self.overall(normal.mean(dim=1, keepdim=True)))
        return steps + self.mlp(self.dropout(normalise(steps)))


class Block(nn.Module):
    def __init__(self, settings: FastSettings, variables: int) -> None:
        super().__init__()
        width = settings.cell_width
        self.mixer, self.dropout = StepMixer(settings, variables), Dropout(settings.dropout)
        self.of_step, self.to_slots = (nn.Linear(settings.step_width, size) for size in (width, variables * SLOT_WIDTH))
        self.of_slot = nn.Linear(SLOT_WIDTH, width, bias=False)
        self.of_previous, self.of_following, self.of_series = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.gain = nn.Parameter(torch.ones(variables, width))
        self.mlp = GatedMlp(width, 3 * width // 2)

    def forward(self, cells: Tensor, steps: Tensor, tokens: Tokens) -> tuple[Tensor, Tensor]:
        visible_cells = normalise(cells[: tokens.visible])
        steps = self.mixer(steps, visible_cells, tokens)
        state, padded = self.dropout(normalise(steps)).flatten(0, 1), functional.pad(visible_cells, (0, 0, 1, 0))
        cells = (
            cells
            + self.of_step(state).index_select(0, tokens.step)
            + self.of_slot(self.to_slots(state).view(-1, SLOT_WIDTH).index_select(0, tokens.cell))
            + self.of_previous(padded).index_select(0, tokens.previous)
            + self.of_following(padded).index_select(0, tokens.following)
            + self.of_series(_compute_series_means(visible_cells, tokens)).index_select(0, tokens.series)
        )
        gain = self.gain.index_select(0, tokens.variable).to(cells.dtype)  # last, so that its gradient sums in float32
        return cells + self.mlp(normalise(cells) * gain), steps


class SparseEncoder(Encoder):
    def __init__(self, settings: FastSettings, length: int, variables: int) -> None:
        width = settings.cell_width
        super().__init__(width, ALL_ESTIMATE_COUNT)
        self.read_cell = nn.Linear(3 * ALL_ESTIMATE_COUNT + SUPPORT_COUNT + 2, width)
        self.gain = nn.Parameter(2 + 0.5 * torch.randn(variables, width))
        self.identity = nn.Parameter(0.5 * torch.randn(variables, width))
        self.read_step = nn.Linear(3 * variables, settings.step_width)
        self.clock = nn.Linear(2, settings.step_width, bias=False)
        time = torch.linspace(0, 1, length)
        self.time = nn.Buffer(torch.stack([2 * time - 1, torch.exp(-12 * time)], dim=1), persistent=False)
        self.blocks = nn.ModuleList(Block(settings, variables) for _ in range(settings.blocks))

    def forward(self, known: Tensor, visible: Tensor, queried: Tensor, gaussian: Tensor) -> Context:
        near = find_neighbours(visible)
        tokens = locate_tokens(visible, queried, near)
        estimates, support_grids = compute_estimates(known, visible, near)
        filled = torch.where(visible > 0, known, estimates[0])
        by_step = torch.cat([filled.asinh(), torch.where(visible > 0, known, gaussian).asinh(), visible], dim=-1)
        steps = self.read_step(by_step) + self.clock(self.time)

        grids = [*estimates, gaussian, filled, visible, *support_grids]
        table = torch.stack([grid.flatten().index_select(0, tokens.cell) for grid in grids], dim=1)
        estimate, value, is_visible, support = table.split([ALL_ESTIMATE_COUNT, 1, 1, SUPPORT_COUNT], dim=1)
        residual, disagreement = (value - estimate) * is_visible, estimate - estimate[:, :1]
        numbers = torch.cat([estimate, value, 4 * residual, 4 * disagreement], dim=1).asinh()
        cells = self.read_cell(torch.cat([numbers, is_visible, support], dim=1))
        gain, identity = (weight.index_select(0, tokens.variable) for weight in (self.gain, self.identity))
        cells = torch.addcmul(identity, cells, gain)

        cells, steps = cells.to(self.precision), steps.to(self.precision)
        with self.autocast():
            for block in self.blocks:
                cells, steps = block(cells, steps, tokens)
        return self.make_context(cells[tokens.visible :], estimate[tokens.visible :])


def _compute_series_means(visible_cells: Tensor, tokens: Tokens) -> Tensor:
    series, total = tokens.series[: tokens.visible], tokens.shape[0] * tokens.shape[2]
    sums = visible_cells.new_zeros(total, visible_cells.shape[1]).index_add_(0, series, visible_cells)
    return sums / (series.bincount(minlength=total)[:, None] + 1)
