"""PyPOTS's VAE and GAN, whose losses need more than a row in the table of models. Both give a point estimate."""

from functools import cached_property
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from tfdbench.training.batches import Batch, compute_masked_mean
from tfdbench.training.settings import DropoutRate, LearningRate, TrainingSettings
from tfdbench_baselines.pypots import inputs
from tfdbench_baselines.pypots.adapter import SHARED_LOOP, ModelSpec, PyPotsImputer
from tfdbench_baselines.pypots.models import HIDDEN_ADDED, NO_MASK_INPUT, TSI_BENCH, BritsSettings

_checked_sparse = torch.sparse.check_sparse_tensor_invariants  # unless this is chosen, torch warns of the encoder


class GpVaeSettings(TrainingSettings):
    steps: PositiveInt | None = 3000
    batch_size: PositiveInt = 16
    learning_rate: LearningRate = 1e-2
    validations: NonNegativeInt = 5
    latent: PositiveInt = 16
    """Latent variables at each time step."""
    hidden: PositiveInt = 128
    """Width of the encoder's and the decoder's two layers."""
    kernel: PositiveInt = 5
    """Time steps that the encoder's convolution spans."""
    beta: NonNegativeFloat = 2e-4
    """Weight of the divergence from the Gaussian-process prior."""
    length_scale: PositiveFloat = 7.0
    """Of the prior's Cauchy kernel, in time steps."""


class GpVae(PyPotsImputer[GpVaeSettings]):
    """GP-VAE (Fortuin et al. 2020): a variational autoencoder with a Gaussian-process prior along time."""

    settings_type = GpVaeSettings
    presets = {
        "smoke": {"steps": 100, "latent": 8, "hidden": 32, "validations": 1},
        "long": {"steps": 36000},
        "paper": TSI_BENCH | {"latent": 37, "hidden": 256, "kernel": 36, "beta": 0.2, "learning_rate": 6.3e-4},
    }
    notes = (
        SHARED_LOOP,
        "its likelihood also covers the hidden cells",
        "it decodes the posterior mean: no samples",
        NO_MASK_INPUT,
    )
    spec = ModelSpec(
        "GPVAE",
        lambda settings: {
            "latent_size": settings.latent,
            "encoder_sizes": (settings.hidden, settings.hidden),
            "decoder_sizes": (settings.hidden, settings.hidden),
            "window_size": settings.kernel,
            "sigma": 1.005,
            "length_scale": settings.length_scale,
        },
        inputs.make_masked_inputs,
    )
    network: Any

    def loss(self, batch: Batch) -> Tensor:
        """Return the negative ELBO. PyPOTS's own scores only the cells that the encoder was shown."""
        backbone = self.network.backbone
        with _checked_sparse():
            posterior = backbone.encode(batch.known)
        fit = backbone.decode(posterior.rsample()).log_prob(batch.values) * (batch.visible + batch.targets)
        divergence = torch.distributions.kl_divergence(posterior, self._prior)
        return (self.settings.beta * divergence.sum() - fit.sum()) / len(fit)

    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        with _checked_sparse():
            return super().predict(known, visible)[:, :, 0]

    @cached_property
    def _prior(self) -> torch.distributions.Distribution:
        return self.network.backbone._init_prior(self.device)


class SsGanSettings(BritsSettings):
    steps: PositiveInt | None = 800
    reconstruction: PositiveFloat = 3.0
    """Weight of the generator's error on the visible cells, against that of fooling the discriminator."""
    hidden_weight: NonNegativeFloat = 10.0
    """Weight of the generator's error on the hidden cells."""
    dropout: DropoutRate = 0.0
    """Dropout in the discriminator."""


class SsGan(PyPotsImputer[SsGanSettings]):
    """SSGAN (Miao et al. 2021) without labels, PyPOTS's USGAN: BRITS as a generator, against a discriminator."""

    settings_type = SsGanSettings
    presets = {
        "smoke": {"steps": 40, "hidden": 32, "validations": 1},
        "long": {"steps": 10000},
        "paper": TSI_BENCH | {"hidden": 512, "reconstruction": 1.0, "dropout": 0.1, "learning_rate": 1.7e-3},
    }
    notes = (SHARED_LOOP, HIDDEN_ADDED, "the generator and the discriminator are updated together, not in turn")
    spec = ModelSpec(
        "USGAN",
        lambda settings: {
            "rnn_hidden_size": settings.hidden,
            "lambda_mse": settings.reconstruction,
            "dropout": settings.dropout,
        },
        inputs.make_recurrent_inputs,
    )
    network: Any

    def backward(self, batch: Batch) -> None:
        """Send each loss's gradient to its own network only."""
        generator, discriminator = self.network.backbone.generator, self.network.backbone.discriminator
        output = self.network(self.spec.inputs(batch), "generator")
        hidden_error = compute_masked_mean((output["imputation"] - batch.values).abs(), batch.targets)
        (output["loss"] + self.settings.hidden_weight * hidden_error).backward(inputs=list(generator.parameters()))
        logits = discriminator(output["imputation"].detach(), batch.visible)
        functional.binary_cross_entropy_with_logits(logits, batch.visible).backward()
