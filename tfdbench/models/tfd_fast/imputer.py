"""`tfd-fast`."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from tfdbench.arrays import NamedArrays
from tfdbench.imputers.contract import Runtime, TableSize, TrainingData, ValidationData
from tfdbench.models import quantiles
from tfdbench.models.diffusion.imputer import make_noise_generator
from tfdbench.models.gaussian.conditional import GaussianConditional
from tfdbench.models.gaussian.grouping import GroupedImputer
from tfdbench.models.gaussian.settings import GaussianSettings
from tfdbench.models.tfd_fast.dense_encoder import DenseEncoder
from tfdbench.models.tfd_fast.encoder import Context
from tfdbench.models.tfd_fast.head import Head
from tfdbench.models.tfd_fast.settings import FastSettings
from tfdbench.models.tfd_fast.sparse_encoder import SparseEncoder
from tfdbench.training.augmentation import augment_gap_patterns, augment_windows
from tfdbench.training.batches import Batch
from tfdbench.training.devices import has_bfloat16
from tfdbench.training.settings import TrainingSettings
from tfdbench.training.stage import Stage
from tfdbench.training.trainer import train_stage

# The fractions of a time budget at which the first two stages end.
GAUSSIAN_END = 0.1
ENCODER_END = 0.92
COVERAGE = 0.9
# Errors within a window are correlated, so the calibration is shrunk. With this many windows it has half weight.
SHRINKAGE_WINDOWS = 100
HEAD_BATCH_CELLS = 5000  # observed or not


class FastNetwork(nn.Module):
    def __init__(self, settings: FastSettings, length: int, variables: int, is_dense: bool) -> None:
        super().__init__()
        self.gaussian = GaussianConditional(length, variables) if settings.gaussian_steps else None
        self.encoder = DenseEncoder(settings, variables) if is_dense else SparseEncoder(settings, length, variables)
        self.head = Head(settings, length, variables, self.encoder.width)
        self.widening = nn.Buffer(torch.ones(()))

    def encode(self, known: Tensor, visible: Tensor, queried: Tensor) -> Context:
        gaussian_median = torch.zeros_like(known) if self.gaussian is None else self.gaussian(known, visible)
        return self.encoder(known, visible, queried, gaussian_median)

    @torch.no_grad()
    def predict_grids(self, known: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Return the quantiles and features of every unknown cell, as grids with 0 at the visible cells."""
        context = self.encode(known, visible, 1 - visible)
        unknown = visible == 0
        knots, features = (rows.new_zeros(*known.shape, rows.shape[1]).index_put_((unknown,), rows) for rows in context)
        return knots, features


class TfdFast(GroupedImputer[FastSettings]):
    """Ours, not the paper's: a context encoder that runs once, and a light time-frequency diffusion head."""

    settings_type = FastSettings
    presets = {
        "smoke": {"steps": 100, "batch_cells": 2000, "gaussian_steps": 60, "head_steps": 30}
        | {"blocks": 2, "cell_width": 32, "step_width": 32, "dense_width": 16, "dense_repeats": 1}
        | {"sample_steps": 3, "draws": 20},
        "long": {"steps": 8000, "gaussian_steps": 6000, "head_steps": 1600},
    }
    notes = ("tfdbench's own method, not the TFD paper's", "the draws of each cell are stratified")
    gap_pattern_probability = 0.8
    point_estimate_overrides = {"draws": 1}
    network: FastNetwork
    is_dense: bool

    @classmethod
    def get_table_overrides(cls, preset: str, size: TableSize) -> dict[str, Any]:
        settings = cast(FastSettings, cls.configure(preset))
        # A window that exceeds `batch_cells` makes each step more expensive, so there are fewer steps.
        fraction = cls.get_step_fraction(preset, size) * min(1, settings.batch_cells / size.values_per_window)
        step_counts = {"steps": settings.steps, "gaussian_steps": settings.gaussian_steps}
        return {key: max(1, round(count * fraction)) for key, count in step_counts.items() if count} | {
            "head_steps": 0,  # the head correlates the draws of different cells, which no output column shows
            "joint_width": 2 * settings.dense_width,
            "dense_repeats": settings.dense_repeats + 1,
        }

    def fit(self, train: TrainingData, validation: ValidationData) -> None:
        choice = self.settings.encoder
        self.is_dense = bool(np.isnan(train.windows).mean() < 0.5) if choice == "auto" else choice == "dense"
        super().fit(train, validation)

    def state(self) -> NamedArrays:
        return super().state() | {"is_dense": np.array([self.is_dense])}

    def restore(self, state: NamedArrays) -> None:
        self.is_dense = state["is_dense"].item()
        super().restore(state)

    def build(self, length: int, variables: int) -> FastNetwork:
        return FastNetwork(self.settings, length, variables, self.is_dense)

    def get_micro_batch_size(self) -> int:
        return max(1, 2**13 // int(np.prod(self.window_shape)))

    def train(self, data: TrainingData, validation: ValidationData) -> int:
        data = augment_gap_patterns(data, self.runtime.seed)
        steps = self._train_gaussian(data, self.runtime.slice(0, GAUSSIAN_END))
        steps += self._train_encoder(data, validation, self.runtime.slice(GAUSSIAN_END, ENCODER_END))
        self._calibrate(validation)
        return steps + self.train_head(data, self.runtime.slice(ENCODER_END, 1))

    def loss(self, batch: Batch) -> Tensor:
        knots = self.network.encode(batch.known, batch.visible, batch.targets).quantiles
        queried = batch.targets > 0
        losses = quantiles.compute_pinball_loss(knots, batch.values[queried])
        # Otherwise the windows with most hidden would dominate those with few.
        weights = batch.targets.sum(dim=(1, 2), keepdim=True).rsqrt().expand_as(queried)[queried]
        return (losses[:, quantiles.MEDIAN] + losses.mean(dim=1)) @ weights / weights.sum().clamp(min=1e-6)

    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        knots, features = self.network.predict_grids(known, visible)
        median = knots[..., quantiles.MEDIAN, None]
        if self.settings.draws == 1:
            return median.movedim(-1, 0)
        ascending = quantiles.make_stratified_draws(
            median + self.network.widening * (knots - median), self.settings.draws
        )
        if not self.settings.head_steps:  # an untrained head would only shuffle them, slowly
            return torch.cat([*map(self._shuffle_draws, known, ascending, strict=True)]).movedim(-1, 0)
        # The encoder gives each cell's values, and the head assigns them to draws.
        order = torch.cat([self._rank_draws(*window) for window in zip(known, visible, features, strict=True)])
        return torch.empty_like(ascending).scatter_(-1, order, ascending).movedim(-1, 0)

    def train_head(self, data: TrainingData, runtime: Runtime) -> int:
        def loss(batch: Batch) -> Tensor:
            knots, features = self.network.predict_grids(batch.known, batch.visible)
            scores = quantiles.to_scores(batch.values, knots).clamp(-3, 3)
            return self.network.head.loss(scores, batch.targets, features, 1 - batch.visible)

        self.network.eval()
        size = self._clip_batch_size(HEAD_BATCH_CELLS / data.windows[0].size)
        training = TrainingSettings(batch_size=size, learning_rate=2e-2, optimiser="adam")
        return self._train_module(self.network.head, loss, data, training, self.settings.head_steps, runtime)

    def _train_gaussian(self, data: TrainingData, runtime: Runtime) -> int:
        if (gaussian := self.network.gaussian) is None:
            return 0
        gaussian.fit_marginals(data.windows)
        return self._train_module(
            gaussian, gaussian.loss, data, GaussianSettings(), self.settings.gaussian_steps, runtime
        )

    def _train_encoder(self, data: TrainingData, validation: ValidationData, runtime: Runtime) -> int:
        cells_per_window = max(1, np.count_nonzero(~np.isnan(data.windows)) / len(data.windows))
        size = self._clip_batch_size(self.settings.batch_cells / cells_per_window)
        settings = self.settings.model_copy(update={"batch_size": size})

        def compute_validation_error() -> float:
            knots, truth = self._predict_validation(validation)
            return float((knots[:, quantiles.MEDIAN] - truth).abs().mean())

        steps = settings.count_steps(len(data.windows))
        encoder = self.network.encoder
        encoder.training_precision = (
            torch.bfloat16 if settings.bfloat16 and has_bfloat16(self.device) else torch.float32
        )
        batches = self.generate_batches(data, size)
        if self.is_dense:
            steps *= settings.dense_repeats
            if not settings.joint_width:  # blending would hide the curved relations that the joint state can learn
                batches = augment_windows(batches, data.windows, self.device)
        stage = Stage(
            network=encoder,
            batches=batches,
            backward=self.backward,
            settings=settings,
            total_steps=steps,
            compute_validation_error=compute_validation_error,
            muon_dtype=encoder.training_precision,
        )
        return train_stage(stage, runtime)

    def _train_module(
        self,
        module: nn.Module,
        loss: Callable[[Batch], Tensor],
        data: TrainingData,
        settings: TrainingSettings,
        steps: int,
        runtime: Runtime,
    ) -> int:
        if not steps:
            return 0
        batches = self.generate_batches(data, settings.batch_size)
        stage = Stage(
            network=module,
            batches=batches,
            backward=lambda batch: loss(batch).backward(),
            settings=settings,
            total_steps=steps,
        )
        return train_stage(stage, runtime)

    def _clip_batch_size(self, batch_size: float) -> int:
        return int(np.clip(round(batch_size), 1, self.settings.batch_size))

    def _calibrate(self, validation: ValidationData) -> None:
        """Stretch the quantiles about their median, towards covering 90% of the validation cells."""
        knots, truth = self._predict_validation(validation)
        windows = np.count_nonzero((~np.isnan(validation.truth)).any(axis=(1, 2)))
        if windows:
            median = knots[:, quantiles.MEDIAN]
            edge = torch.where(truth < median, knots[:, quantiles.LOW], knots[:, quantiles.HIGH])
            required_stretch = (truth - median).abs() / (edge - median).abs().clamp(min=1e-9)
            stretch = np.quantile(required_stretch.cpu().numpy(), COVERAGE).clip(0.5, 2)
            self.network.widening.fill_(float(stretch ** (windows / (windows + SHRINKAGE_WINDOWS))))

    @torch.no_grad()
    def _predict_validation(self, validation: ValidationData) -> tuple[Tensor, Tensor]:
        """Return the quantiles and the truth of the hidden validation cells."""
        self.network.eval()
        visible, hidden = ~np.isnan(validation.windows), ~np.isnan(validation.truth)
        values = self.scaler.standardise(np.where(hidden, validation.truth, validation.windows))
        batch = Batch.from_arrays(values, visible, hidden, self.device)
        micro_batches = batch.split(4 * self.get_micro_batch_size())
        knots = [
            self.network.encode(micro_batch.known, micro_batch.visible, micro_batch.targets).quantiles
            for micro_batch in micro_batches
        ]
        return torch.cat(knots), batch.values[batch.targets > 0]

    def _shuffle_draws(self, known: Tensor, draws: Tensor) -> Tensor:
        shuffled = make_noise_generator(self.runtime.seed, known).permuted(draws.cpu().numpy(), axis=-1)
        return torch.from_numpy(shuffled)[None].to(self.device)

    def _rank_draws(self, known: Tensor, visible: Tensor, features: Tensor) -> Tensor:
        settings = self.settings
        numpy_generator = make_noise_generator(self.runtime.seed, known)
        shape = (1, known.shape[0], known.shape[1] * settings.draws)
        generator = torch.Generator().manual_seed(int(numpy_generator.integers(2**63)))
        scores = self.network.head.sample(
            features[None],
            1 - visible[None],
            settings.draws,
            settings.sample_steps,
            lambda: torch.randn(shape, generator=generator).to(self.device),
        )
        return torch.from_numpy(scores.cpu().numpy().argsort()).to(self.device)  # NumPy's sort is the faster
