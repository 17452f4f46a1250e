"""`lscd`: CSDI, conditioned on the Lomb-Scargle spectrum of the visible cells. It follows the authors' code."""

import math
from typing import Self

import torch
from pydantic import NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn

from tfdbench.models.diffusion.conditioning import Condition
from tfdbench.models.diffusion.imputer import RecipeImputer
from tfdbench.models.diffusion.layers import AxisEncoder
from tfdbench.models.diffusion.samplers import DiffusionModel
from tfdbench.models.diffusion.settings import LONG_RECIPE, QUICK_RECIPE, RECIPE
from tfdbench.training.batches import Batch
from tfdbench_baselines.time_denoiser import PAPER, SMOKE
from tfdbench_baselines.time_diffusion import TimeDiffusionNetwork, TimeDiffusionSettings

FLOOR = 1e-5


def compute_lomb_scargle(values: Tensor, visible: Tensor, angular: Tensor) -> Tensor:
    """Return the power of each series at each angular frequency, as `[window, frequency, variable]`, uncentred."""
    values, visible = torch.where(visible > 0, values, 0).double(), visible.double()
    angles = angular[:, None] * torch.arange(values.shape[1], device=values.device)
    doubled_sin, doubled_cos = (2 * angles).sin() @ visible, (2 * angles).cos() @ visible
    phase = torch.atan2(doubled_sin, doubled_cos) / 2
    # Sums over cos(angle - phase) and sin(angle - phase), by the angle formulas: no array has a fourth axis.
    with_sin, with_cos = angles.sin() @ values, angles.cos() @ values
    in_phase = with_cos * phase.cos() + with_sin * phase.sin()
    out_of_phase = with_sin * phase.cos() - with_cos * phase.sin()
    count, excess = visible.sum(dim=1, keepdim=True), torch.hypot(doubled_sin, doubled_cos)
    cos_norm, sin_norm = (count + excess) / 2, (count - excess).clamp(min=0) / 2
    return (in_phase**2 / (cos_norm + 1e-10) + out_of_phase**2 / (sin_norm + 1e-10)) / 2


def compute_log_spectrum(values: Tensor, visible: Tensor) -> Tensor:
    """Return the log power, weighted by its significance and scaled to unit area, at one frequency per step."""
    length = values.shape[1]
    # As released, a grid that is already angular is multiplied by 2π again, so most of it aliases.
    grid = torch.linspace(1e-5, math.pi, length, dtype=torch.float64, device=values.device)
    power = compute_lomb_scargle(values, visible, 2 * math.pi * grid)
    false_alarm = 1 - (1 - torch.exp(-power)) ** length
    weighted = power / (false_alarm + FLOOR)
    area = torch.trapezoid(weighted, grid, dim=1)[:, None]
    return torch.log(weighted / (area + 1e-10) + FLOOR).float()


class LscdSettings(TimeDiffusionSettings):
    steps: PositiveInt | None = 5400
    spectrum_layers: NonNegativeInt = 1
    """Layers of the spectrum's encoder along frequency, and as many across variables."""
    spectrum_channels: PositiveInt = 16
    """Width of the spectrum's encoder; heads must divide it."""

    @model_validator(mode="after")
    def _validate_heads(self) -> Self:
        if self.spectrum_channels % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide spectrum_channels ({self.spectrum_channels})")
        return self


class LscdNetwork(TimeDiffusionNetwork):
    def __init__(self, settings: LscdSettings, length: int, variables: int) -> None:
        super().__init__(settings, length, variables, extra_cells=2)
        self.channels = settings.spectrum_channels
        sizes = (self.channels, settings.heads, settings.feed_forward, settings.dropout)
        along, across = (
            [AxisEncoder(axis, *sizes) for _ in range(settings.spectrum_layers)] for axis in ("time", "variable")
        )
        last = nn.Linear(self.channels, 1)
        nn.init.kaiming_normal_(last.weight)
        self.encoder = nn.Sequential(*along, *across, last)

    def compute_condition(self, known: Tensor, visible: Tensor) -> Condition:
        """Add the spectrum and its encoding to the side information."""
        values, cells = super().compute_condition(known, visible)
        spectrum = compute_log_spectrum(known, visible)
        encoding = self.encoder(spectrum[..., None].repeat(1, 1, 1, self.channels)).squeeze(-1)
        return Condition(values, (*cells, spectrum, encoding))


class Lscd(RecipeImputer[LscdSettings]):
    """LSCD (Fons et al. 2025): CSDI, conditioned on a Lomb-Scargle spectrum."""

    settings_type = LscdSettings
    presets = {
        "smoke": SMOKE | RECIPE,
        "quick": QUICK_RECIPE | {"layers": 2},
        "long": LONG_RECIPE | {"steps": 11000, "layers": 3},
        "paper": PAPER | {"epochs": 400, "spectrum_layers": 4, "spectrum_channels": 64},
    }
    notes = ("as in the authors' released commands, there is no stage with a spectral loss",)
    supports_cuda_graph = True
    network: LscdNetwork

    def build(self, length: int, variables: int) -> LscdNetwork:
        return LscdNetwork(self.settings, length, variables)

    def loss(self, batch: Batch) -> Tensor:
        return self.network.compute_loss(batch)

    def make_diffusion(self, known: Tensor, visible: Tensor) -> DiffusionModel:
        return self.network.make_diffusion(known, visible)
