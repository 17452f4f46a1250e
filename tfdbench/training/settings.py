"""The settings that every trained network has."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tfdbench.imputers.contract import Settings

LearningRate = Annotated[float, Field(gt=0, le=1e3)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
EvenWidth = Annotated[int, Field(ge=4, multiple_of=2)]


class TrainingSettings(Settings):
    steps: PositiveInt | None = 1000
    """Stop after this many updates."""
    epochs: PositiveInt | None = None
    """Stop after this many passes over the training windows, if that comes first."""
    batch_size: PositiveInt = 32
    """Windows per update."""
    optimiser: Literal["adam", "muon"] = "muon"
    """muon: Muon for the weight matrices and Adam for the rest."""
    learning_rate: LearningRate = 3e-3
    """The peak rate."""
    schedule: Literal["linear", "multistep", "constant"] = "linear"
    """linear: a short warm-up, then down to 0; multistep: x0.1 at 75% and 90% of training."""
    weight_decay: NonNegativeFloat = 0.0
    """Decoupled weight decay."""
    clip_norm: PositiveFloat | None = 1.0
    """Largest gradient norm."""
    validations: NonNegativeInt = 0
    """Keep the best of this many evenly spaced checkpoints by validation MAE; 0 keeps the last weights."""
    # At their defaults these two change no run's identity.
    min_hidden_fraction: float = Field(0.0, ge=0, le=1, exclude_if=lambda fraction: fraction == 0)
    """Each training window hides a fraction of its observed cells, drawn uniformly from this value upwards."""
    max_hidden_fraction: float = Field(1.0, gt=0, le=1, exclude_if=lambda fraction: fraction == 1)
    """The upper end of that range."""

    @model_validator(mode="after")
    def _validate_hidden_range(self) -> Self:
        if self.min_hidden_fraction > self.max_hidden_fraction:
            raise ValueError("min_hidden_fraction cannot exceed max_hidden_fraction")
        return self

    @model_validator(mode="after")
    def _validate_length(self) -> Self:
        if self.steps is None and self.epochs is None:
            raise ValueError("steps and epochs cannot both be null")
        return self

    def count_steps(self, window_count: int) -> int:
        epoch_steps = self.epochs and self.epochs * math.ceil(window_count / self.batch_size)
        return min(limit for limit in (self.steps, epoch_steps) if limit is not None)
