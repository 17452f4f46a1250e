"""The base of every imputer that is a torch network: scaling, seeding, fitting and saving."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from tfdbench.arrays import Floats, NamedArrays
from tfdbench.imputers.contract import Imputation, Imputer, Runtime, TableSize, TrainingData, ValidationData
from tfdbench.imputers.scaling import Scaler
from tfdbench.training.allocator import retain_freed_memory
from tfdbench.training.batches import GAP_PATTERN_PROBABILITY, Batch, generate_batches, to_tensor
from tfdbench.training.cuda_graph import CudaGraphBackward
from tfdbench.training.settings import TrainingSettings
from tfdbench.training.stage import Stage
from tfdbench.training.trainer import train_stage

WEIGHT_PREFIX = "network."
FULL_TRAINING_VALUE_COUNT = 3_000_000  # a table of this size would get all of a preset's steps
MIN_TABLE_STEPS = 100  # a schedule this short is not shortened
MIN_STEP_FRACTION = 0.04
MAX_STEP_FRACTION = 0.6


class NetworkImputer[SettingsType: TrainingSettings](Imputer[SettingsType]):
    settings_type = TrainingSettings
    # Whether the loss is a plain mean over targets, so that a batch may be split into micro-batches.
    loss_is_separable: ClassVar[bool] = False
    # Whether the loss runs the same kernels for every batch of one shape, and never synchronises with the GPU.
    supports_cuda_graph: bool = False
    gap_pattern_probability: ClassVar[float] = GAP_PATTERN_PROBABILITY

    network: nn.Module
    scaler: Scaler
    window_shape: tuple[int, int]

    def __init__(self, settings: SettingsType, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        self.device = runtime.device
        retain_freed_memory()

    @abstractmethod
    def build(self, length: int, variables: int) -> nn.Module: ...

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        """Return standardised `[draw, window, time, variable]` values. A single draw is a point estimate."""

    @classmethod
    def get_table_overrides(cls, preset: str, size: TableSize) -> dict[str, Any]:
        steps = cast(TrainingSettings, cls.configure(preset)).steps
        if not steps:
            return {}
        return {"steps": max(min(steps, MIN_TABLE_STEPS), round(steps * cls.get_step_fraction(preset, size)))}

    @classmethod
    def get_step_fraction(cls, preset: str, size: TableSize) -> float:
        """Return the fraction of the preset's steps for a table. It grows with the square root of its size."""
        if preset not in ("quick", "long"):
            return 1.0
        return min(max((size.value_count / FULL_TRAINING_VALUE_COUNT) ** 0.5, MIN_STEP_FRACTION), MAX_STEP_FRACTION)

    def get_micro_batch_size(self) -> int:
        """Return the number of windows in one pass through the network."""
        return 64

    def fit(self, train: TrainingData, validation: ValidationData) -> None:
        if self.settings.validations and np.isnan(validation.truth).all():
            raise ValueError("the validation data hides no cell, so it cannot select a checkpoint")
        self.scaler = Scaler.fit(train.windows)
        with seed_generators(self.runtime.seed, self.device):
            self._build_network(*train.windows.shape[1:])
            self.steps_done = self.train(replace(train, windows=self.scaler.standardise(train.windows)), validation)

    def train(self, data: TrainingData, validation: ValidationData) -> int:
        """Train the new network on the standardised `data`, and return the number of updates."""
        return self.train_on_loss(data, validation, self.runtime)

    def train_on_loss(self, data: TrainingData, validation: ValidationData, runtime: Runtime) -> int:
        backward: Callable[[Batch], None] = self.backward
        if self.supports_cuda_graph and self.device != "cpu":
            backward = CudaGraphBackward(backward, self.network)
        stage = Stage(
            network=self.network,
            batches=self.generate_batches(data, self.settings.batch_size),
            backward=backward,
            settings=self.settings,
            total_steps=self.settings.count_steps(len(data.windows)),
            compute_validation_error=partial(self._compute_validation_error, validation),
        )
        return train_stage(stage, runtime)

    def generate_batches(self, data: TrainingData, batch_size: int) -> Iterator[Batch]:
        return generate_batches(
            data.windows,
            data.gap_patterns,
            batch_size,
            self.runtime.seed,
            self.device,
            self.gap_pattern_probability,
            (self.settings.min_hidden_fraction, self.settings.max_hidden_fraction),
        )

    def backward(self, batch: Batch) -> None:
        """Accumulate the gradient of the batch's loss."""
        if not self.loss_is_separable:
            self.loss(batch).backward()
            return
        target_count = batch.targets.sum().clamp(min=1)
        for micro_batch in batch.split(self.get_micro_batch_size()):
            (self.loss(micro_batch) * micro_batch.targets.sum() / target_count).backward()

    def impute(self, windows: Floats) -> Imputation:
        if windows.shape[1:] != self.window_shape:
            raise ValueError(f"fitted on windows of shape {self.window_shape}, but given {windows.shape[1:]}")
        visible = ~np.isnan(windows)
        arrays = (self.scaler.standardise(windows), visible)
        micro_batches = [to_tensor(array, self.device).split(self.get_micro_batch_size()) for array in arrays]
        self.network.eval()
        with torch.no_grad():
            draws = torch.cat([self.predict(*inputs) for inputs in zip(*micro_batches, strict=True)], dim=1)
        filled = np.where(visible, windows, self.scaler.unstandardise(draws.cpu().double().numpy()))
        return Imputation(filled[0]) if len(filled) == 1 else Imputation(np.median(filled, axis=0), filled)

    def state(self) -> NamedArrays:
        weights = {WEIGHT_PREFIX + name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        return weights | {
            "mean": self.scaler.mean,
            "deviation": self.scaler.deviation,
            "window_shape": np.array(self.window_shape),
        }

    def restore(self, state: NamedArrays) -> None:
        self.scaler = Scaler(state["mean"], state["deviation"])
        with seed_generators(self.runtime.seed, self.device):
            self._build_network(*state["window_shape"].tolist())
        weights = {name: torch.tensor(state[WEIGHT_PREFIX + name]) for name in self.network.state_dict()}
        self.network.load_state_dict(weights)

    def _build_network(self, length: int, variable_count: int) -> None:
        self.window_shape = (length, variable_count)
        self.network = self.build(length, variable_count).to(self.device)

    def _compute_validation_error(self, validation: ValidationData) -> float:
        errors = np.abs(self.impute(validation.windows).point - validation.truth) / self.scaler.deviation
        return float(errors[~np.isnan(validation.truth)].mean())


@contextmanager
def seed_generators(seed: int, device: str) -> Iterator[None]:
    """Seed the generators of the CPU and of `device`, and restore the caller's states afterwards."""
    uses_cuda = device.startswith("cuda")
    with torch.random.fork_rng(devices=[device] if uses_cuda else [], device_type="cuda"):
        # torch.manual_seed would also reset the generators of every other device.
        torch.default_generator.manual_seed(seed)
        if uses_cuda:
            torch.cuda.manual_seed(seed)
        yield
