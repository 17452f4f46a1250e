"""The diffusion head: TFD's process, loss and sampler, on the normal scores of the encoder's residuals.

Each branch is a linear filter whose gains depend on the encoder's features and the noise level. All the draws of a
window share those gains, which is what makes 100 of them cheap. Grids are `[window, time, variable x draw]`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfdbench.models.diffusion import samplers
from tfdbench.models.interpolation import find_neighbours, interpolate
from tfdbench.models.tfd.process import HybridProcess, NoiseEstimate
from tfdbench.models.tfd_fast.features import make_decay_kernels
from tfdbench.models.tfd_fast.settings import FastSettings

WIDTH = 24
FACTORS = 12
SMOOTHING_SCALES = (1.0, 8.0)
TRAINING_DRAWS = 4  # noisy copies of each window, since the encoder's pass is the larger cost


class Filter(nn.Module):
    """A weighted sum of views of the grid, and of a mix of the last view's variables."""

    def __init__(self, views: int, variables: int) -> None:
        super().__init__()
        self.level = nn.Sequential(nn.Linear(2, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.gains = nn.Linear(WIDTH, views + 1)
        nn.init.zeros_(self.gains.weight)
        nn.init.zeros_(self.gains.bias)
        factors = torch.randn(FACTORS, variables) / variables**0.5
        factors[0] = variables**-0.5
        self.to_factors, self.from_factors = nn.Parameter(factors), nn.Parameter(factors.T.clone())

    def forward(self, views: list[Tensor], context: Tensor, level: Tensor) -> Tensor:
        angle = level[:, None, None, None] * (torch.pi / samplers.CALIBRATED_START)
        embedded = self.level(torch.cat([angle.cos(), angle.sin()], dim=-1))
        gains = self.gains(functional.silu(context + embedded)).split(1, dim=-1)
        views = [view.unflatten(2, (context.shape[2], -1)) for view in views]
        total = gains[-1] * (self.from_factors @ (self.to_factors @ views[-1]))
        for gain, view in zip(gains, views, strict=False):
            total = torch.addcmul(total, gain, view)
        return total.flatten(2)


class Head(nn.Module):
    def __init__(self, settings: FastSettings, length: int, variables: int, features: int) -> None:
        super().__init__()
        self.omega = settings.omega
        self.process = HybridProcess(settings.lam, settings.transform, length)
        kernels = make_decay_kernels(length, SMOOTHING_SCALES)
        self.smoothers = nn.Buffer(kernels / kernels.sum(dim=-1, keepdim=True).clamp(min=1).sqrt(), persistent=False)
        self.read_cell, self.read_series = nn.Linear(features, WIDTH), nn.Linear(features, WIDTH)
        self.coefficients = nn.Parameter(torch.zeros(length, 1, WIDTH))
        self.time_branch = Filter(len(SMOOTHING_SCALES) + 1, variables)
        self.frequency_branch = Filter(1, variables)

    def loss(self, scores: Tensor, targets: Tensor, features: Tensor, unknown: Tensor) -> Tensor:
        """Only the targets have a residual. Other cells take a linear interpolation, and are not scored."""
        clean = torch.where(targets > 0, scores, interpolate(scores * targets, find_neighbours(targets))[0])
        clean, targets = (grid.repeat_interleave(TRAINING_DRAWS, dim=2) for grid in (clean, targets))
        level = torch.randint(samplers.CALIBRATED_START + 1, (len(clean),), device=clean.device)
        estimate = _ConditionedHead(self, features, unknown, TRAINING_DRAWS)
        return self.process.loss(lambda noisy: estimate(noisy, level), clean, targets, level, self.omega, True)

    def sample(self, features: Tensor, unknown: Tensor, draws: int, steps: int, noise: samplers.DrawNoise) -> Tensor:
        """Return `[window, time, variable, draw]` normal scores."""
        estimate = _ConditionedHead(self, features, unknown, draws)

        def predict_noise(x: Tensor, level: int) -> Tensor:
            return self.process.sum_noise(estimate(x, torch.full((1,), level, device=x.device)), level)

        model = samplers.DiffusionModel(self.process.signal, self.process.noise, predict_noise)
        return samplers.sample_calibrated(model, steps, noise).unflatten(2, (-1, draws))


class _ConditionedHead:
    """The head, given its windows. With all gains at 0 it is the exact denoiser of independent normal scores."""

    def __init__(self, head: Head, features: Tensor, unknown: Tensor, draws: int) -> None:
        self.head, self.unknown = head, unknown.repeat_interleave(draws, dim=2)
        series = features.sum(dim=1, keepdim=True) / unknown.sum(dim=1, keepdim=True).clamp(min=1)[..., None]
        self.time_context, self.frequency_context = (
            head.read_cell(features),
            head.read_series(series) + head.coefficients,
        )

    def __call__(self, noisy: Tensor, level: Tensor) -> NoiseEstimate:
        head, process = self.head, self.head.process
        variance, signal = process.signal[level] ** 2 + process.noise[level] ** 2, process.signal[level]
        x = noisy * self.unknown
        correction = head.time_branch([*(smoother @ x for smoother in head.smoothers), x], self.time_context, level)
        time_noise = torch.addcmul(x, signal, correction, value=-1) * (process.time_scale[level] ** 2 / variance)
        spectrum = process.to_frequency(process.undo_time_step(x, time_noise.detach(), level) * self.unknown)
        correction = process.to_time(head.frequency_branch([spectrum], self.frequency_context, level))
        unit_noise = torch.addcmul(x, signal, correction, value=-1) * (process.frequency_scale[level] / variance)
        return NoiseEstimate(time_noise, unit_noise)
