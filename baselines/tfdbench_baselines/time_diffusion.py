"""CSDI's time-domain diffusion on TFD's blocks, with the recipe's settings. LSCD adds side information to it."""

import numpy as np
import torch
from torch import Tensor, nn

from tfdbench.models.diffusion.conditioning import Condition, make_condition
from tfdbench.models.diffusion.parameterisation import Parameterisation
from tfdbench.models.diffusion.samplers import DiffusionModel
from tfdbench.models.diffusion.schedule import LAST_TIME_BETA, LEVELS, make_betas, make_level_buffer
from tfdbench.models.diffusion.settings import RecipeSettings
from tfdbench.training.batches import Batch, compute_masked_mean
from tfdbench_baselines.time_denoiser import TimeDenoiser, TimeDenoiserSettings


class TimeDiffusionSettings(TimeDenoiserSettings, RecipeSettings):
    pass


class TimeDiffusionNetwork(nn.Module):
    def __init__(self, settings: TimeDiffusionSettings, length: int, variables: int, extra_cells: int = 0) -> None:
        super().__init__()
        signal_variance = np.cumprod(1 - make_betas(LAST_TIME_BETA))
        self.signal = make_level_buffer(np.sqrt(signal_variance))
        self.noise = make_level_buffer(np.sqrt(1 - signal_variance))
        self.interpolated_input = settings.interpolated_input
        self.parameterisation = Parameterisation(settings, self.signal, self.noise, published_scale=self.noise)
        self.denoiser = TimeDenoiser(
            settings,
            length,
            variables,
            LEVELS,
            side_cells=1 + settings.interpolated_input + extra_cells,
            input_embeddings=settings.input_embeddings,
        )

    def compute_condition(self, known: Tensor, visible: Tensor) -> Condition:
        """Return the inputs that do not depend on the noise, which a sampler needs only once."""
        return make_condition(known, visible, self.interpolated_input)

    def compute_loss(self, batch: Batch) -> Tensor:
        level = self.parameterisation.sample_levels(len(batch.values))
        noise = self.noise[level] * torch.randn_like(batch.values)
        noisy = self.signal[level] * batch.values + noise
        estimate = self(noisy, self.compute_condition(batch.known, batch.visible), level)
        return compute_masked_mean(self.parameterisation.compute_penalty(estimate - noise, level), batch.targets)

    def make_diffusion(self, known: Tensor, visible: Tensor) -> DiffusionModel:
        condition = self.compute_condition(known, visible)

        def predict_noise(x: Tensor, level: int) -> Tensor:
            return self(x, condition, torch.full((1,), level, device=x.device))

        return DiffusionModel(self.signal, self.noise, predict_noise)

    def forward(self, noisy: Tensor, condition: Condition, level: Tensor) -> Tensor:
        """Return the noise in `noisy`, at its own scale."""
        visible, *extras = condition.cells
        output = self.denoiser(
            self.parameterisation.scale_input(noisy, level), condition.values, visible, level, *extras
        )
        return self.parameterisation.estimate_noise(noisy, output, level)
