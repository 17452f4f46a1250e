"""Settings of the diffusion imputers."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from tfdbench.models.diffusion.samplers import CALIBRATED_START
from tfdbench.models.diffusion.schedule import LEVELS, POINT_LEVEL
from tfdbench.training.settings import DropoutRate, EvenWidth, LearningRate, TrainingSettings

Level = Annotated[int, Field(ge=0, lt=LEVELS)]
LevelCount = Annotated[int, Field(ge=1, le=LEVELS)]
# The training that CSDI published and that TFD and LSCD follow, and the sizes that all of them share.
PUBLISHED: dict[str, Any] = {
    "steps": None,
    "epochs": 200,
    "batch_size": 16,
    "learning_rate": 1e-3,
    "schedule": "multistep",
    "clip_norm": None,
    "optimiser": "adam",
    "channels": 64,
    "heads": 8,
    "level_width": 128,
    "time_width": 128,
    "variable_width": 16,
    "dropout": 0.1,
    "sampler": "paper",
}
# Every preset but `paper` starts from this recipe, which was chosen on validation data.
RECIPE: dict[str, Any] = {
    "preconditioning": True,
    "velocity_loss": True,
    "input_embeddings": True,
    "point_level_fraction": 0.85,
    "median_loss": True,
    "interpolated_input": True,
    "point_steps": 1,
    "point_start": POINT_LEVEL,
    "point_end": POINT_LEVEL,
}
QUICK_RECIPE = RECIPE | {"channels": 32, "batch_size": 2, "learning_rate": 7e-3, "weight_decay": 0.05}
# A longer fit can overfit, and can afford more training at the levels that the calibrated sampler visits.
LONG_RECIPE = QUICK_RECIPE | {"batch_size": 4, "point_level_fraction": 0.7, "augmentation": True}
SAMPLING_KEYS = {"sampler", "point_steps", "point_start", "point_end", "sample_steps", "draws"}


class DiffusionSettings(TrainingSettings):
    batch_size: PositiveInt = 4
    learning_rate: LearningRate = 1e-2
    channels: PositiveInt = 16
    """Width of the network."""
    heads: PositiveInt = 1
    """Attention heads; must divide channels."""
    level_width: EvenWidth = 32
    """Width of the noise-level embedding."""
    time_width: EvenWidth = 32
    """Width of the time embedding."""
    variable_width: PositiveInt = 16
    """Width of the variable embedding."""
    dropout: DropoutRate = 0.0
    """Dropout in the transformer layers."""
    sampler: Literal["point", "calibrated", "paper"] = "point"
    """point: a few noise-free steps; calibrated: real samples, for CRPS and coverage; paper: the published one."""
    point_steps: LevelCount = 5
    """Network passes of the point sampler."""
    point_start: Level = 28
    """Its first noise level."""
    point_end: Level = 10
    """Its last noise level."""
    sample_steps: int = Field(20, ge=2, le=CALIBRATED_START)
    """At most this many network passes for each draw of the calibrated sampler."""
    draws: int = Field(100, ge=2, le=1000)
    """Draws per window, for a sampler that gives real samples."""

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.channels % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide channels ({self.channels})")
        if self.point_end > self.point_start:
            raise ValueError(f"point_end ({self.point_end}) must not exceed point_start ({self.point_start})")
        return self

    def dump_fit_values(self) -> dict[str, Any]:
        # Only validation brings the sampler into training.
        return self.model_dump(mode="json", exclude=set() if self.validations else SAMPLING_KEYS)


class BranchSettings(DiffusionSettings):
    feed_forward: PositiveInt = 32
    """Hidden width of the transformer layers."""


def make_optional_field(default: Any, **constraints: Any) -> Any:
    """Return a field that dumps omit at `default`, so that a file without the key means the published method."""
    return Field(default, exclude_if=lambda value: value == default, **constraints)


class RecipeSettings(BranchSettings):
    """Departures from the published TFD, CSDI and LSCD. Each is off unless a preset turns it on."""

    preconditioning: bool = make_optional_field(False)
    """Scale the network's input and output for each noise level, so that it predicts velocity."""
    velocity_loss: bool = make_optional_field(False)
    """Weight the loss as velocity prediction does, which gives the high noise levels full weight."""
    input_embeddings: bool = make_optional_field(False)
    """Add the time embedding, the variable embedding and the mask to the input of the first block."""
    point_level_fraction: float = make_optional_field(0.0, ge=0, lt=1)
    """Fraction of training windows moved to the last noise level, where one pass gives a point estimate."""
    median_loss: bool = make_optional_field(False)
    """Use the absolute error at the last noise level, so that the estimate there is a median."""
    interpolated_input: bool = make_optional_field(False)
    """Give the network linear interpolations in place of zeros, and each cell's distance to a visible one."""
    augmentation: bool = make_optional_field(False)
    """Shuffle and join the gap patterns; blend and rescale the training windows if most cells are observed."""

    def list_departures(self) -> list[str]:
        """Return a note for each setting that changes the published method, other than its size and length."""
        values = self.model_dump(mode="json")
        keys = sorted(values.keys() & (RecipeSettings.model_fields.keys() - BranchSettings.model_fields))
        keys += [key for key in ("optimiser", "schedule", "clip_norm", "sampler") if values[key] != PUBLISHED[key]]
        return [f"{key}={values[key]} is not the published method. {self.get_description(key)}" for key in keys]
