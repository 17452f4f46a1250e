"""The context encoder for data that is mostly observed. It works on the whole grid.

Nearly all its weights are shared by the variables, so a few months of sensor readings are enough to train it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfdbench.models.gaussian.conditional import get_group_sizes
from tfdbench.models.interpolation import find_neighbours, interpolate
from tfdbench.models.tfd_fast.encoder import Context, Encoder, GatedMlp, normalise
from tfdbench.models.tfd_fast.features import SUPPORT_COUNT, compute_estimates
from tfdbench.models.tfd_fast.settings import DENSE_HEADS, FastSettings

KERNEL_SIZE = 7  # of the convolution over time steps
DENSE_ESTIMATE_COUNT = 5
CONTRAST_COUNT = 15
LEVEL_COUNT = 5


class VariableMixer(nn.Module):
    """Each head gives a variable a learned weighted mean of the variables in its group."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.groups = get_group_sizes(variables)
        # Flat, so that Adam trains them, not Muon.
        self.logits = nn.ParameterList(0.3 * torch.randn(DENSE_HEADS * size**2) for size in self.groups)

    def forward(self, grid: Tensor) -> Tensor:
        by_head = grid.unflatten(3, (DENSE_HEADS, -1)).transpose(1, 3)
        mixed = [
            (3 * logits.view(DENSE_HEADS, size, size)).softmax(dim=-1) @ group.flatten(3)
            for logits, size, group in zip(self.logits, self.groups, by_head.split(self.groups, 2), strict=True)
        ]
        return torch.cat(mixed, dim=2).view(by_head.shape).transpose(1, 3).flatten(3)


class Block(nn.Module):
    def __init__(self, width: int, variables: int) -> None:
        super().__init__()
        self.nearby = nn.Conv2d(width, width, (KERNEL_SIZE, 1), padding=(KERNEL_SIZE // 2, 0), groups=width)
        self.others = nn.Sequential(nn.Linear(width, width), VariableMixer(variables), nn.Linear(width, width))
        self.of_series, self.of_step = nn.Linear(width, width), nn.Linear(width, width)
        self.mlp = GatedMlp(width, 2 * width)

    def forward(self, grid: Tensor, series_weights: Tensor) -> Tensor:
        grid = grid + self.nearby(normalise(grid).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        normal = normalise(grid)
        series, step = (normal * series_weights).sum(dim=1, keepdim=True), normal.mean(dim=2, keepdim=True)
        grid = grid + self.others(normal) + self.of_series(series) + self.of_step(step)
        return grid + self.mlp(normalise(grid))


class JointState(nn.Module):
    """Reads all of a step's variables at once, with weights of their own. It corrects the Gaussian conditional."""

    def __init__(self, width: int, variables: int, cell_width: int) -> None:
        super().__init__()
        self.read = nn.Linear(2 * variables, width)
        self.nearby = nn.ModuleList(nn.Conv1d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 3, 9))
        self.mlps = nn.ModuleList(GatedMlp(width, width) for _ in self.nearby)
        self.correct, self.inform = nn.Linear(width, variables), nn.Linear(width, variables * cell_width)
        nn.init.zeros_(self.correct.weight)

    def forward(self, filled: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        state = self.read(torch.cat([filled, visible], dim=2))
        for nearby, mlp in zip(self.nearby, self.mlps, strict=True):
            state = state + nearby(normalise(state).mT).mT
            state = state + mlp(normalise(state))
        state = normalise(state)
        return filled + 0.1 * self.correct(state), self.inform(state).view(*filled.shape, -1)


class DenseEncoder(Encoder):
    def __init__(self, settings: FastSettings, variables: int) -> None:
        super().__init__(settings.dense_width, DENSE_ESTIMATE_COUNT)
        self.read_cell = nn.Linear(CONTRAST_COUNT + LEVEL_COUNT + SUPPORT_COUNT, self.width)
        self.identity = nn.Parameter(0.1 * torch.randn(variables * self.width))
        blocks = 1 if settings.joint_width else settings.blocks
        self.blocks = nn.ModuleList(Block(self.width, variables) for _ in range(blocks))
        self.joint = JointState(settings.joint_width, variables, self.width) if settings.joint_width else None
        with torch.no_grad():
            self.write.bias[0] = 2  # start near the Gaussian conditional

    def forward(self, known: Tensor, visible: Tensor, queried: Tensor, gaussian: Tensor) -> Context:
        embedding = self.identity.view(-1, self.width)
        estimates, inputs = _compute_cell_features(known, visible, gaussian)
        if self.joint:
            corrected, joint_embedding = self.joint(torch.where(visible > 0, known, gaussian), visible)
            estimates, embedding = (
                torch.cat([corrected[..., None], estimates[..., 1:]], dim=-1),
                embedding + joint_embedding,
            )
        grid = (self.read_cell(inputs) + embedding).to(self.precision)
        weights = visible[..., None] + 0.05  # a series is summarised mainly by its visible cells
        series_weights = (weights / (weights.sum(dim=1, keepdim=True) + 1)).to(self.precision)
        with self.autocast():
            for block in self.blocks:
                grid = block(grid, series_weights)
        cells = queried.flatten().nonzero()[:, 0]
        return self.make_context(*(tensor.flatten(0, 2).index_select(0, cells) for tensor in (grid, estimates)))


def compute_common_level(known: Tensor, visible: Tensor) -> Tensor:
    """Return the `[window, time, 1]` mean of each step's visible cells, interpolated over steps that have none."""
    counts = visible.sum(dim=2, keepdim=True)
    level = known.sum(dim=2, keepdim=True) / counts.clamp(min=1)
    return torch.where(counts > 0, level, interpolate(level, find_neighbours(counts))[0])


def _compute_cell_features(known: Tensor, visible: Tensor, gaussian: Tensor) -> tuple[Tensor, Tensor]:
    """Return the estimates and the input features, each `[window, time, variable, ...]`."""
    near, level = find_neighbours(visible), compute_common_level(known, visible)
    (line, previous, following, close_mean, *_), support = compute_estimates(known, visible, near)
    # The same estimates, for a variable that keeps its offset from the common level.
    offset_line, _, _, *offset_means = (
        level + tensor for tensor in compute_estimates((known - level) * visible, visible, near)[0]
    )
    filled = torch.where(visible > 0, known, gaussian)
    padded = functional.pad(filled.mT, (1, 1), mode="replicate").mT
    step_mean = filled.mean(dim=2, keepdim=True)
    references = [gaussian, line, previous, following, close_mean, offset_line, *offset_means, level, step_mean]
    references += [padded[:, :-2], padded[:, 2:], filled.mean(dim=1, keepdim=True)]
    contrasts = _stack_grids(
        [*(tensor - filled for tensor in references), step_mean - step_mean.mean(dim=1, keepdim=True)]
    )
    visibility = [visible, visible.mean(dim=1, keepdim=True), visible.mean(dim=2, keepdim=True)]
    inputs = [(5 * contrasts).asinh(), _stack_grids([filled.asinh(), step_mean.asinh(), *visibility, *support])]
    return _stack_grids([gaussian, line, offset_line, offset_means[1], level]), torch.cat(inputs, dim=-1)


def _stack_grids(grids: list[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*grids), dim=-1)
