"""TFD's network: a time branch, then a frequency branch of the same shape."""

from functools import partial

import torch
from torch import Tensor, nn

from tfdbench.models.diffusion.branch import Branch, SideInformation
from tfdbench.models.diffusion.conditioning import make_condition
from tfdbench.models.diffusion.embeddings import make_level_table, make_time_table
from tfdbench.models.diffusion.parameterisation import Parameterisation
from tfdbench.models.tfd.process import HybridProcess, NoiseEstimate
from tfdbench.models.tfd.settings import TfdSettings
from tfdbench.training.batches import Batch


class Denoiser(nn.Module):
    def __init__(self, settings: TfdSettings, length: int, variables: int) -> None:
        super().__init__()
        self.omega = settings.omega
        self.average_split = settings.average_split
        self.process = HybridProcess(settings.lam, settings.transform, length)
        self.time_table = nn.Buffer(make_time_table(length, settings.time_width), persistent=False)
        self.variable_table = nn.Parameter(torch.randn(variables, settings.variable_width))
        self.interpolated_input = settings.interpolated_input
        self.parameterisation = Parameterisation(
            settings, self.process.signal, self.process.noise, torch.ones_like(self.process.noise)
        )
        make_branch = partial(
            Branch, settings, side_cells=1 + settings.interpolated_input, input_embeddings=settings.input_embeddings
        )
        self.time_branch = make_branch(settings.time_layers, make_level_table("de", settings.level_width))
        self.frequency_branch = make_branch(
            settings.frequency_layers, make_level_table(settings.embedding, settings.level_width)
        )

    def forward(self, noisy: Tensor, known: Tensor, visible: Tensor, level: Tensor) -> NoiseEstimate:
        process = self.process
        scaling = self.parameterisation
        unknown = 1 - visible
        condition = make_condition(known, visible, self.interpolated_input)
        side = SideInformation(self.time_table, self.variable_table, condition.cells)
        time_output = self.time_branch(condition.values, scaling.scale_input(noisy, level) * unknown, level, side)
        time_noise = scaling.estimate_noise(noisy, time_output, level)
        if scaling.settings.preconditioning:
            time_noise, _ = process.split_noise(time_noise, level)

        intermediate = scaling.scale_input(process.undo_time_step(noisy, time_noise.detach(), level), level)
        spectra = process.to_frequency(condition.values), process.to_frequency(intermediate * unknown)
        frequency_output = process.to_time(self.frequency_branch(*spectra, level, side))
        if not scaling.settings.preconditioning:
            return NoiseEstimate(time_noise, frequency_output)
        # The frequency branch corrects the time branch's estimate, and takes its own fraction of the result.
        sum_noise = scaling.estimate_noise(noisy, time_output.detach() + frequency_output, level)
        return NoiseEstimate(time_noise, sum_noise * process.frequency_scale[level] / process.noise[level] ** 2)

    def loss(self, batch: Batch, level: Tensor) -> Tensor:
        def estimate(noisy: Tensor) -> NoiseEstimate:
            return self(noisy, batch.known, batch.visible, level)

        penalty = partial(self.parameterisation.compute_penalty, level=level)
        return self.process.loss(estimate, batch.values, batch.targets, level, self.omega, self.average_split, penalty)
