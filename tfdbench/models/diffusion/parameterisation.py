"""How a denoiser's input, output and loss are scaled at each noise level, for TFD, CSDI and LSCD alike."""

import torch
from torch import Tensor, nn

from tfdbench.models.diffusion.schedule import LEVELS, POINT_LEVEL
from tfdbench.models.diffusion.settings import RecipeSettings


class Parameterisation(nn.Module):
    """For x = s x₀ + ε, where ε has standard deviation n, and r² = s² + n². Tables are `[level, 1, 1]`.

    `published_scale` is the unit in which the published method predicts ε and measures its error.
    """

    def __init__(self, settings: RecipeSettings, signal: Tensor, noise: Tensor, published_scale: Tensor) -> None:
        super().__init__()
        self.settings = settings
        total_variance = signal**2 + noise**2
        velocity_scale = signal * noise / total_variance.sqrt()
        if settings.preconditioning:
            scales = (signal / total_variance, noise**2 / total_variance, velocity_scale)
        else:
            scales = (torch.ones_like(signal), torch.zeros_like(signal), published_scale)
        self.input_scale, self.skip_scale, self.output_scale = (_make_buffer(scale) for scale in scales)
        self.error_scale = _make_buffer(velocity_scale if settings.velocity_loss else published_scale)

    def sample_levels(self, count: int) -> Tensor:
        """Return a training level for each of `count` windows."""
        device = self.error_scale.device
        levels = torch.randint(LEVELS, (count,), device=device)
        if fraction := self.settings.point_level_fraction:
            return torch.where(torch.rand(count, device=device) < fraction, POINT_LEVEL, levels)
        return levels

    def scale_input(self, noisy: Tensor, level: Tensor) -> Tensor:
        return self.input_scale[level] * noisy

    def estimate_noise(self, noisy: Tensor, output: Tensor, level: Tensor) -> Tensor:
        """Return ε at its own scale, from the network's `output`."""
        return self.skip_scale[level] * noisy + self.output_scale[level] * output

    def compute_penalty(self, noise_error: Tensor, level: Tensor) -> Tensor:
        """Return each cell's loss, from the error of ε at its own scale."""
        error = noise_error / self.error_scale[level]
        if self.settings.median_loss:
            return torch.where(level[:, None, None] == POINT_LEVEL, error.abs(), error**2)
        return error**2


def _make_buffer(values: Tensor) -> Tensor:
    return nn.Buffer(values.clone(), persistent=False)
