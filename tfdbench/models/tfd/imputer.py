"""`tfd-dft`, `tfd-dct` and `tfd-dwt`."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from tfdbench.imputers.presets import PRESETS
from tfdbench.models.diffusion import samplers
from tfdbench.models.diffusion.imputer import RecipeImputer
from tfdbench.models.diffusion.settings import LONG_RECIPE, PUBLISHED, QUICK_RECIPE, RECIPE
from tfdbench.models.tfd.denoiser import Denoiser
from tfdbench.models.tfd.process import NoiseEstimate, sample_as_published
from tfdbench.models.tfd.settings import TfdSettings
from tfdbench.models.tfd.transforms import Transform
from tfdbench.training.batches import Batch

_PRESET_CHANGES: dict[str, dict[str, Any]] = {
    "smoke": RECIPE | {"steps": 300, "time_layers": 2, "feed_forward": 16},
    "quick": QUICK_RECIPE | {"time_layers": 2},
    "long": LONG_RECIPE | {"steps": 10000, "time_layers": 3},
    "paper": PUBLISHED | {"average_split": False, "frequency_layers": 4, "channels": 128, "feed_forward": 64},
}


def _make_presets(transform: Transform) -> dict[str, dict[str, Any]]:
    return {preset: {**_PRESET_CHANGES.get(preset, {}), "transform": transform} for preset in PRESETS}


class Tfd(RecipeImputer[TfdSettings]):
    settings_type = TfdSettings
    supports_cuda_graph = True
    network: Denoiser

    @classmethod
    def gives_samples(cls, settings: TfdSettings) -> bool:
        return settings.sampler == "calibrated"

    def build(self, length: int, variables: int) -> Denoiser:
        return Denoiser(self.settings, length, variables)

    def loss(self, batch: Batch) -> Tensor:
        return self.network.loss(batch, self.network.parameterisation.sample_levels(len(batch.values)))

    def make_diffusion(self, known: Tensor, visible: Tensor) -> samplers.DiffusionModel:
        process = self.network.process

        def predict_noise(x: Tensor, level: int) -> Tensor:
            return process.sum_noise(self._estimate_noise(known, visible, x, level), level)

        return samplers.DiffusionModel(process.signal, process.noise, predict_noise)

    def predict_as_published(self, known: Tensor, visible: Tensor) -> Tensor:
        draw_noise = self.make_noise_source(known, [0] * len(known))
        return sample_as_published(self.network.process, partial(self._estimate_noise, known, visible), draw_noise)[
            None
        ]

    def _estimate_noise(self, known: Tensor, visible: Tensor, x: Tensor, level: int) -> NoiseEstimate:
        return self.network(x, known, visible, torch.full((1,), level, device=self.device))


class TfdDft(Tfd):
    """TFD with the packed discrete Fourier transform."""

    presets = _make_presets("dft")


class TfdDct(Tfd):
    """TFD with the discrete cosine transform."""

    presets = _make_presets("dct")


class TfdDwt(Tfd):
    """TFD with one level of the Haar wavelet transform."""

    presets = _make_presets("dwt")
