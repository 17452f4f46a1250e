"""CSDI's denoiser, made of TFD's blocks, for the baselines that build on it."""

from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from tfdbench.models.diffusion.branch import Branch, SideInformation
from tfdbench.models.diffusion.embeddings import make_level_table, make_time_table
from tfdbench.models.diffusion.settings import PUBLISHED, BranchSettings, Level

SHARED_SAMPLERS = "unless `sampler` is paper, it is sampled as TFD is"
SMOKE: dict[str, Any] = {"steps": 100, "layers": 2, "feed_forward": 16, "point_steps": 2}
PAPER = PUBLISHED | {"feed_forward": 64}


class TimeDenoiserSettings(BranchSettings):
    steps: PositiveInt | None = 4000
    point_start: Level = 24
    point_end: Level = 2
    layers: PositiveInt = 4
    """Residual blocks."""


class TimeDenoiser(nn.Module):
    def __init__(
        self,
        settings: TimeDenoiserSettings,
        length: int,
        variables: int,
        levels: int,
        side_cells: int = 1,
        input_embeddings: bool = False,
    ) -> None:
        super().__init__()
        self.time_table = nn.Buffer(make_time_table(length, settings.time_width), persistent=False)
        self.variable_table = nn.Parameter(torch.randn(variables, settings.variable_width))
        table = make_level_table("de", settings.level_width, levels)
        self.branch = Branch(settings, settings.layers, table, side_cells, input_embeddings=input_embeddings)

    def forward(self, noisy: Tensor, known: Tensor, visible: Tensor, level: Tensor, *extras: Tensor) -> Tensor:
        """`extras` are more side information, each of the windows' shape."""
        side = SideInformation(self.time_table, self.variable_table, (visible, *extras))
        return self.branch(known, noisy * (1 - visible), level, side)
