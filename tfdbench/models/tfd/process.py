"""The hybrid forward process. Tables are indexed by noise level, from 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tfdbench.models.diffusion.samplers import DrawNoise
from tfdbench.models.diffusion.schedule import LAST_TIME_BETA, LEVELS, make_betas, make_level_buffer
from tfdbench.models.tfd.transforms import Transform, make_transform_matrix
from tfdbench.training.batches import compute_masked_mean

LAST_FREQUENCY_BETA = 0.25


class NoiseEstimate(NamedTuple):
    """Both are in the time domain."""

    time: Tensor  # at its own scale
    unit_frequency: Tensor  # at unit scale


class HybridProcess(nn.Module):
    """x_k = signal_k x_0 + time_scale_k z + frequency_scale_k F⁻¹z′, with z and z′ unit noise (Eq. 10)."""

    def __init__(self, lam: float, transform: Transform, length: int) -> None:
        super().__init__()
        beta_t, beta_f = make_betas(LAST_TIME_BETA), make_betas(LAST_FREQUENCY_BETA)
        alpha_bar_t, alpha_bar_f = np.cumprod(1 - beta_t), np.cumprod(1 - beta_f)  # the paper's ᾱ
        variance_t = lam * (1 - alpha_bar_t)
        variance_f = (
            (1 - lam) * alpha_bar_t * alpha_bar_f * np.cumsum(beta_f * (1 - beta_t) / (alpha_bar_t * alpha_bar_f))
        )

        self.signal = make_level_buffer(np.sqrt(alpha_bar_t * alpha_bar_f))
        self.noise = make_level_buffer(np.sqrt(variance_t + variance_f))
        self.time_scale = make_level_buffer(np.sqrt(variance_t))
        self.frequency_scale = make_level_buffer(np.sqrt(variance_f))
        self._root_alpha_t, self._root_alpha_f = (
            make_level_buffer(np.sqrt(1 - beta_t)),
            make_level_buffer(np.sqrt(1 - beta_f)),
        )
        self._time_step = make_level_buffer(beta_t / np.sqrt(1 - alpha_bar_t))
        self._frequency_step = make_level_buffer(np.sqrt((1 - lam) * beta_f))
        self._matrix = nn.Buffer(torch.tensor(make_transform_matrix(transform, length)).float(), persistent=False)

    def to_frequency(self, x: Tensor) -> Tensor:
        return self._matrix @ x

    def to_time(self, coefficients: Tensor) -> Tensor:
        return self._matrix.T @ coefficients

    def diffuse(self, clean: Tensor, level: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the noisy windows, and their time and frequency noise, both in the time domain."""
        time_noise = self.time_scale[level] * torch.randn_like(clean)
        frequency_noise = self.frequency_scale[level] * self.to_time(torch.randn_like(clean))
        return self.signal[level] * clean + time_noise + frequency_noise, time_noise, frequency_noise

    def split_noise(self, noise: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean time and frequency noise, given their sum. Both are white, so it follows their variances."""
        time_noise = noise * (self.time_scale[level] / self.noise[level]) ** 2
        return time_noise, noise - time_noise

    def sum_noise(self, estimate: NoiseEstimate, level: int) -> Tensor:
        return estimate.time + self.frequency_scale[level] * estimate.unit_frequency

    def loss(
        self,
        network: Callable[[Tensor], NoiseEstimate],
        clean: Tensor,
        targets: Tensor,
        level: Tensor,
        omega: float,
        average_split: bool,
        compute_penalty: Callable[[Tensor], Tensor] = torch.square,
    ) -> Tensor:
        """Return Eq. 14, averaged over the targets."""
        noisy, time_noise, frequency_noise = self.diffuse(clean, level)
        if average_split:  # the network sees only the sum, so this changes the expected loss by a constant
            time_noise, frequency_noise = self.split_noise(time_noise + frequency_noise, level)
        estimate = network(noisy)
        time_error = estimate.time - time_noise
        frequency_error = self.frequency_scale[level] * estimate.unit_frequency - frequency_noise
        consistency = compute_penalty(time_error + frequency_error)
        return compute_masked_mean(
            compute_penalty(time_error) + compute_penalty(frequency_error) + omega * consistency, targets
        )

    def undo_time_step(self, x: Tensor, time_noise: Tensor, level: Tensor | int) -> Tensor:
        """Apply Eq. 12."""
        return (x - self._time_step[level] * time_noise) / self._root_alpha_t[level]

    def undo_frequency_step(self, x: Tensor, unit_frequency_noise: Tensor, level: Tensor | int) -> Tensor:
        """Apply Eq. 13."""
        return (x - self._frequency_step[level] * unit_frequency_noise) / self._root_alpha_f[level]


def sample_as_published(
    process: HybridProcess, predict_both: Callable[[Tensor, int], tuple[Tensor, Tensor]], draw_noise: DrawNoise
) -> Tensor:
    """Run Algorithm 2. It adds no noise after the start, so its draws collapse onto one curve: a point estimate."""
    x = draw_noise()
    for level in reversed(range(LEVELS)):
        time_noise, unit_frequency_noise = predict_both(x, level)
        x = process.undo_frequency_step(process.undo_time_step(x, time_noise, level), unit_frequency_noise, level)
    return x
