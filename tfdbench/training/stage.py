"""A training stage: one network, one loss and one schedule. A fit is a fixed sequence of stages."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tfdbench.arrays import NamedArrays
from tfdbench.training.optimisers import make_optimisers
from tfdbench.training.settings import TrainingSettings

WARM_UP_FRACTION = 0.03
_SCALAR_FIELDS = ("step", "progress", "seconds", "validation_count", "best_error")


@dataclass(frozen=True, kw_only=True)
class Stage[BatchType]:
    network: nn.Module
    batches: Iterator[BatchType]
    backward: Callable[[BatchType], None]  # accumulates the gradient of a batch's loss
    settings: TrainingSettings
    total_steps: int  # a budget in the runtime replaces it
    compute_validation_error: Callable[[], float] | None = None  # needed if `settings.validations` is above 0
    muon_dtype: torch.dtype = torch.float32

    def start(self, device: str) -> StageState:
        self.network.train()
        return StageState(self, device)


def get_learning_rate_factor(schedule: str, progress: float) -> float:
    if schedule == "linear":
        return min(0.1 + 0.9 * progress / WARM_UP_FRACTION, (1 - progress) / (1 - WARM_UP_FRACTION))
    if schedule == "multistep":
        return 0.1 ** sum(progress >= milestone for milestone in (0.75, 0.9))
    return 1.0


class StageState:
    """Everything that a stage carries from one update to the next, and its form in a checkpoint."""

    def __init__(self, stage: Stage[Any], device: str) -> None:
        self.stage = stage
        self.device = device
        self.parameters = list(stage.network.parameters())
        self.optimisers = make_optimisers(self.parameters, stage.settings, stage.muon_dtype)
        self.max_gradient_norm = torch.zeros((), device=device)
        self.step = 0
        self.progress = 0.0
        self.seconds = 0.0
        self.validation_count = 0
        self.best_error = math.inf
        self.best_weights: dict[str, Tensor] = {}

    def update_weights(self) -> None:
        stage = self.stage
        stage.network.zero_grad()
        stage.backward(next(stage.batches))
        norm = nn.utils.clip_grad_norm_(self.parameters, stage.settings.clip_norm or math.inf, foreach=True)
        torch.maximum(self.max_gradient_norm, norm, out=self.max_gradient_norm)
        learning_rate = stage.settings.learning_rate * get_learning_rate_factor(stage.settings.schedule, self.progress)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate
            optimiser.step()
        self.step += 1

    def require_finite_gradients(self) -> None:
        """Raise if any gradient so far was not finite. This synchronises with the GPU."""
        if not self.max_gradient_norm.isfinite():
            raise FloatingPointError(f"training diverged: the gradient is not finite by step {self.step}")

    def track_best_weights(self) -> None:
        """Validate if it is due, and end the stage on the best weights."""
        stage = self.stage
        due_count = int(self.progress * stage.settings.validations)
        if stage.compute_validation_error and due_count > self.validation_count:
            self.validation_count = due_count
            if (error := stage.compute_validation_error()) < self.best_error:
                self.best_error = error
                self.best_weights = deepcopy(stage.network.state_dict())
            stage.network.train()
        if self.progress == 1 and self.best_weights:
            stage.network.load_state_dict(self.best_weights)

    def to_arrays(self) -> dict[str, Any]:
        groups = {"weights": self.stage.network.state_dict(), "random": {"cpu": torch.get_rng_state()}}
        if self.device != "cpu":
            groups["random"]["cuda"] = torch.cuda.get_rng_state(self.device)
        if self.progress < 1:
            groups["best"] = self.best_weights
            for optimiser_index, optimiser in enumerate(self.optimisers):
                for parameter_index, tensors in optimiser.state_dict()["state"].items():
                    groups[f"{optimiser_index}.{parameter_index}"] = tensors
        arrays = {
            f"{group}/{name}": tensor.cpu().numpy()
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        return arrays | {name: getattr(self, name) for name in _SCALAR_FIELDS}

    def restore(self, arrays: NamedArrays) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, array in arrays.items():
            if key in _SCALAR_FIELDS:
                setattr(self, key, array.item())
            else:
                group, _, name = key.partition("/")
                groups[group][name] = torch.tensor(array)
        if self.progress < 1:
            for _step in range(self.step):  # the batches follow from the seed alone
                next(self.stage.batches)
        self.stage.network.load_state_dict(groups["weights"])
        self.best_weights = groups["best"]
        torch.set_rng_state(groups["random"]["cpu"])
        if self.device != "cpu" and "cuda" in groups["random"]:
            torch.cuda.set_rng_state(groups["random"]["cuda"], self.device)
        for optimiser_index, optimiser in enumerate(self.optimisers):
            prefix = f"{optimiser_index}."
            state = {int(group.removeprefix(prefix)): groups[group] for group in groups if group.startswith(prefix)}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
