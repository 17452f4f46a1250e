"""PyPOTS's CSDI network and loss, with the samplers that TFD has."""

from typing import Any, Literal, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from tfdbench.models.diffusion.imputer import RecipeImputer
from tfdbench.models.diffusion.samplers import DiffusionModel
from tfdbench.models.diffusion.schedule import LEVELS
from tfdbench.models.diffusion.settings import (
    LONG_RECIPE,
    PUBLISHED,
    QUICK_RECIPE,
    RECIPE,
    DiffusionSettings,
    RecipeSettings,
    make_optional_field,
)
from tfdbench.training.batches import Batch
from tfdbench_baselines.pypots import inputs
from tfdbench_baselines.pypots.adapter import ModelSpec, PyPotsImputer
from tfdbench_baselines.time_diffusion import TimeDiffusionNetwork, TimeDiffusionSettings

PYPOTS_FEED_FORWARD = 64
TFDBENCH_NETWORK: dict[str, Any] = {"implementation": "tfdbench", "feed_forward": 32}


class CsdiSettings(TimeDiffusionSettings):
    steps: PositiveInt | None = 6400
    implementation: Literal["pypots", "tfdbench"] = make_optional_field("pypots")
    """pypots: PyPOTS's network and loss; tfdbench: the same architecture on TFD's blocks, which has the recipe."""
    feed_forward: PositiveInt = make_optional_field(PYPOTS_FEED_FORWARD)

    def list_departures(self) -> list[str]:
        notes = super().list_departures()
        if self.implementation == "tfdbench":
            notes.append("the network is built on TFD's blocks, not taken from PyPOTS")
        return notes

    @model_validator(mode="after")
    def _validate_implementation(self) -> Self:
        unsupported = sorted(
            self.model_dump(include=RecipeSettings.model_fields.keys() - DiffusionSettings.model_fields)
        )
        if self.implementation == "pypots" and unsupported:
            raise ValueError(f"implementation=pypots does not support {', '.join(unsupported)}")
        return self


class Csdi(RecipeImputer[CsdiSettings], PyPotsImputer[CsdiSettings]):
    """CSDI (Tashiro et al. 2021): diffusion in the time domain."""

    settings_type = CsdiSettings
    presets = {
        "smoke": RECIPE | TFDBENCH_NETWORK | {"steps": 200, "layers": 2, "feed_forward": 16},
        "quick": QUICK_RECIPE | TFDBENCH_NETWORK | {"layers": 2},
        "long": LONG_RECIPE | TFDBENCH_NETWORK | {"steps": 13000, "layers": 3},
        "paper": PUBLISHED,
    }
    notes = ("trained by tfdbench's loop on masks that span the rates",)
    spec = ModelSpec(
        "CSDI",
        lambda settings: {
            "n_layers": settings.layers,
            "n_heads": settings.heads,
            "n_channels": settings.channels,
            "d_time_embedding": settings.time_width,
            "d_feature_embedding": settings.variable_width,
            "d_diffusion_embedding": settings.level_width,
            "n_diffusion_steps": LEVELS,
        },
        inputs.make_csdi_inputs,
    )
    network: Any

    def build(self, length: int, variables: int) -> nn.Module:
        if self.settings.implementation == "tfdbench":
            self.supports_cuda_graph = True
            return TimeDiffusionNetwork(self.settings, length, variables)
        network = super().build(length, variables)
        for module in network.modules():  # PyPOTS has no argument for dropout
            if isinstance(module, nn.Dropout):
                module.p = self.settings.dropout
            elif isinstance(module, nn.MultiheadAttention):
                module.dropout = self.settings.dropout
        return network

    def loss(self, batch: Batch) -> Tensor:
        if isinstance(self.network, TimeDiffusionNetwork):
            return self.network.compute_loss(batch)
        return super().loss(batch)

    def make_diffusion(self, known: Tensor, visible: Tensor) -> DiffusionModel:
        if isinstance(self.network, TimeDiffusionNetwork):
            return self.network.make_diffusion(known, visible)
        backbone, model_inputs = (
            self.network.backbone,
            self.spec.inputs(Batch(known, visible, torch.zeros_like(visible))),
        )
        side = self.network.get_side_info(model_inputs["observed_tp"], model_inputs["cond_mask"])
        noise = (1 - backbone.alpha_torch).sqrt()

        def predict_noise(x: Tensor, level: int) -> Tensor:
            channels = backbone.set_input_to_diffmodel(x.mT, model_inputs["X_ori"], model_inputs["cond_mask"])
            return noise[level] * backbone.diff_model(channels, side, torch.full((1,), level, device=self.device)).mT

        return DiffusionModel(backbone.alpha_torch.sqrt(), noise, predict_noise)
