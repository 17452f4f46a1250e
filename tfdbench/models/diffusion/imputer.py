"""What TFD and the diffusion baselines share: the choice of sampler, and the noise that drives it."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.imputers.network import NetworkImputer
from tfdbench.models.diffusion import samplers
from tfdbench.models.diffusion.branch import compile_blocks
from tfdbench.models.diffusion.samplers import DiffusionModel, DrawNoise, space_levels
from tfdbench.models.diffusion.schedule import LEVELS
from tfdbench.models.diffusion.settings import DiffusionSettings, RecipeSettings
from tfdbench.training.augmentation import augment_gap_patterns, augment_windows
from tfdbench.training.batches import Batch

Sampler = Callable[[tuple[Tensor, Tensor], DrawNoise], Tensor]  # one draw for each of these known and visible windows
# Activations per layer in one pass. On a CPU, passes that fit in cache are faster and need far less memory.
CPU_ACTIVATIONS = 2**19
GPU_ACTIVATIONS = 2**23
MIN_STEPS_TO_COMPILE = 10_000
DRY_RUN_DRAWS = 2


def make_noise_generator(seed: int, window: Tensor, draw: int = 0) -> np.random.Generator:
    """Return a generator for this window and draw, so that no result depends on batching, order or device."""
    return np.random.default_rng([seed, zlib.crc32(window.cpu().numpy().tobytes()), draw])


class DiffusionImputer[SettingsType: DiffusionSettings](NetworkImputer[SettingsType]):
    loss_is_separable = True

    @classmethod
    def reduce_for_dry_run(cls, settings: SettingsType) -> tuple[SettingsType, float]:
        if not cls.gives_samples(settings):
            return settings, 1.0
        # All the draws of one window can take ten minutes.
        return settings.model_copy(update={"draws": DRY_RUN_DRAWS}), settings.draws / DRY_RUN_DRAWS

    @classmethod
    def gives_samples(cls, settings: SettingsType) -> bool:
        return settings.sampler != "point"

    @abstractmethod
    def make_diffusion(self, known: Tensor, visible: Tensor) -> DiffusionModel: ...

    def predict_as_published(self, known: Tensor, visible: Tensor) -> Tensor:
        """Sample as CSDI does. A method with its own sampler overrides this."""
        levels = range(LEVELS)[::-1]
        return self.sample(
            known, visible, lambda inputs, noise: samplers.sample_ancestral(self.make_diffusion(*inputs), levels, noise)
        )

    def train_on_loss(self, data: TrainingData, validation: ValidationData, runtime: Runtime) -> int:
        should_compile = self.device != "cpu" and self.settings.count_steps(len(data.windows)) >= MIN_STEPS_TO_COMPILE
        with compile_blocks(self.network) if should_compile else nullcontext():
            return super().train_on_loss(data, validation, runtime)

    def get_micro_batch_size(self) -> int:
        length, variables = self.window_shape
        activations = CPU_ACTIVATIONS if self.device == "cpu" else GPU_ACTIVATIONS
        return max(1, activations // (length * variables * self.settings.channels))

    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        settings = self.settings
        if settings.sampler == "paper":
            return self.predict_as_published(known, visible)
        if settings.sampler == "calibrated":
            return self.sample(
                known,
                visible,
                lambda inputs, noise: samplers.sample_calibrated(
                    self.make_diffusion(*inputs), settings.sample_steps, noise
                ),
            )
        levels = space_levels(settings.point_start, settings.point_end, settings.point_steps)
        return samplers.estimate_point(self.make_diffusion(known, visible), levels, torch.zeros_like(known))[None]

    def sample(self, known: Tensor, visible: Tensor, sampler: Sampler) -> Tensor:
        draw_count = self.settings.draws
        window_count = len(known)
        samples = []
        for rows in torch.arange(draw_count * window_count).split(self.get_micro_batch_size()):
            window, draw = rows % window_count, rows // window_count
            samples.append(
                sampler((known[window], visible[window]), self.make_noise_source(known[window], draw.tolist()))
            )
        return torch.cat(samples).unflatten(0, (draw_count, window_count))

    def make_noise_source(self, known: Tensor, draws: list[int]) -> DrawNoise:
        generators = [
            make_noise_generator(self.runtime.seed, window, draw)
            for window, draw in zip(known.cpu(), draws, strict=True)
        ]

        def draw_noise() -> Tensor:
            noise = [generator.standard_normal(self.window_shape, dtype=np.float32) for generator in generators]
            return torch.from_numpy(np.stack(noise)).to(self.device, non_blocking=True)

        return draw_noise


class RecipeImputer[SettingsType: RecipeSettings](DiffusionImputer[SettingsType]):
    """A diffusion imputer that offers the settings of the small-budget recipe."""

    version = 2

    @classmethod
    def list_notes(cls, settings: SettingsType) -> list[str]:
        return [*cls.notes, *settings.list_departures()]

    def generate_batches(self, data: TrainingData, size: int) -> Iterator[Batch]:
        if not self.settings.augmentation:
            return super().generate_batches(data, size)
        batches = super().generate_batches(augment_gap_patterns(data, self.runtime.seed), size)
        if np.isnan(data.windows).mean() >= 0.5:  # a blend keeps only the cells that both windows observe
            return batches
        return augment_windows(batches, data.windows, self.device)
