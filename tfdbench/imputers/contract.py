"""What every imputer is given and must return. Arrays are `[window, time, variable]`, NaN where unknown."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from tfdbench.arrays import Floats, Mask, NamedArrays
from tfdbench.errors import InputError, format_validation_error, make_unknown_name_error
from tfdbench.imputers.model_file import IMPUTER_FORMAT, open_model_file, write_model_file
from tfdbench.imputers.presets import PRESETS
from tfdbench.progress import ignore_progress


@dataclass(frozen=True)
class TrainingData:
    windows: Floats
    gap_patterns: Mask | None = None  # [pattern, time, variable], True in a gap; the only gaps that training may copy
    periods: tuple[int, ...] = ()  # the steps in a day, a week or a year, if the calendar is known


@dataclass(frozen=True)
class ValidationData:
    windows: Floats  # the visible values
    truth: Floats  # the hidden values, NaN everywhere else


@dataclass(frozen=True)
class Imputation:
    point: Floats
    samples: Floats | None = None  # [draw, window, time, variable]; only if their spread estimates the uncertainty

    def validate(self, windows: Floats) -> None:
        """Raise ValueError unless this has the shape of `windows` and is finite."""
        if self.point.shape != windows.shape:
            raise ValueError(f"the imputation has shape {self.point.shape}, not {windows.shape}")
        if self.samples is not None and (self.samples.shape[1:] != windows.shape or len(self.samples) < 2):
            raise ValueError(f"the samples have shape {self.samples.shape}, not two or more draws of {windows.shape}")
        for name, values in (("imputation", self.point), ("samples", self.samples)):
            if values is not None and not np.isfinite(values).all():
                raise ValueError(f"non-finite values in the {name}")


class Trainer(Protocol):
    def run_stage(self, stage: Any, runtime: Runtime) -> int:
        """Train a `tfdbench.training.stage.Stage`, and return its number of updates."""


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device: str = "cpu"
    budget: float | None = None  # seconds of training, in place of the settings' step count
    on_progress: Callable[[float], None] = ignore_progress  # receives the fraction of the fit that is done
    trainer: Trainer | None = None  # None trains without checkpoints

    def slice(self, start: float, end: float) -> Runtime:
        """Return the runtime of the stage that takes from fraction `start` to fraction `end` of the fit."""
        return replace(
            self,
            budget=self.budget and self.budget * (end - start),
            on_progress=lambda fraction: self.on_progress(start + fraction * (end - start)),
        )


class TableSize(NamedTuple):
    value_count: int
    values_per_window: float


class Settings(BaseModel):
    """An imputer's settings. Subclasses add fields, and the imputer's `presets` change their defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def get_description(cls, key: str) -> str:
        """Return the docstring of field `key`, which a subclass that only changes the default does not repeat."""
        fields = (getattr(base, "model_fields", {}).get(key) for base in cls.__mro__)
        return next((field.description for field in fields if field and field.description), "")

    def dump_all_values(self) -> dict[str, Any]:
        """Return every value, including those that `model_dump` omits at their default."""
        return dict(self) | self.model_dump(mode="json")

    def dump_fit_values(self) -> dict[str, Any]:
        """Return the values that affect training. Runs that agree on these share one fit."""
        return self.model_dump(mode="json")

    def list_sampling_keys(self) -> set[str]:
        """Return the keys that may change after a fit."""
        return self.model_dump().keys() - self.dump_fit_values().keys()


class Imputer[SettingsType: Settings](ABC):
    settings_type: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # preset -> what it changes from the defaults
    version: ClassVar[int] = 1  # increment it when the numbers change, so that old fits and records are not reused
    notes: ClassVar[tuple[str, ...]] = ()  # departures from the method's source, stored in every record
    fills_any_length: ClassVar[bool] = False  # `impute` accepts a whole series, and runs on the CPU
    needs_long_context: ClassVar[bool] = False  # `run` gives it the whole series of a table, not windows
    point_estimate_overrides: ClassVar[Mapping[str, Any]] = {}  # settings that skip work which only samples need

    def __init__(self, settings: SettingsType, runtime: Runtime) -> None:
        self.settings = settings
        self.runtime = runtime
        self.device = "cpu"  # the device in use, which need not be the runtime's
        self.steps_done = 0

    @classmethod
    def configure(cls, preset: str, overrides: Mapping[str, Any] | None = None) -> Settings:
        if preset not in PRESETS:
            raise make_unknown_name_error("preset", preset, PRESETS)
        values = {**cls.presets.get(preset, {}), **(overrides or {})}
        for key in values:
            if key not in cls.settings_type.model_fields:
                raise make_unknown_name_error("setting", key, cls.settings_type.model_fields)
        try:
            settings = cls.settings_type(**values)
        except ValidationError as error:
            raise InputError(f"Bad setting: {format_validation_error(error)}.") from error
        # `load` needs to know which values the caller chose, apart from those of the preset.
        return cls.settings_type.model_construct(set(overrides or {}), **dict(settings))

    @classmethod
    def list_notes(cls, settings: SettingsType) -> list[str]:
        """Return the departures from the method's source that apply with `settings`."""
        return list(cls.notes)

    @classmethod
    def get_table_overrides(cls, preset: str, size: TableSize) -> dict[str, Any]:
        """Return the settings that `impute` changes from `preset`, to train on a table of this `size`."""
        return {}

    @classmethod
    def reduce_for_dry_run(cls, settings: SettingsType) -> tuple[SettingsType, float]:
        """Return settings that are cheap to time, and the factor by which they shorten `impute`."""
        return settings, 1.0

    @abstractmethod
    def fit(self, train: TrainingData, validation: ValidationData) -> None: ...

    @abstractmethod
    def impute(self, windows: Floats) -> Imputation:
        """Fill every NaN and keep every other cell. A window's result must not depend on the others in the call."""

    @abstractmethod
    def state(self) -> NamedArrays:
        """Return everything that `fit` learned."""

    @abstractmethod
    def restore(self, state: NamedArrays) -> None:
        """Load the `state()` of an imputer with the same settings, in place of `fit`."""

    def save(self, path: Path) -> None:
        write_model_file(path, IMPUTER_FORMAT, self.settings, self.version, self.state(), imputer=type(self).__name__)

    def load(self, path: Path) -> None:
        """Restore what `save` wrote. The file is safetensors, so opening it runs no code."""
        with open_model_file(path, IMPUTER_FORMAT) as (metadata, state):
            if metadata["imputer"] != type(self).__name__:
                raise InputError(f"{path} holds a {metadata['imputer']} model, not {type(self).__name__}.")
            saved: Any = self.settings_type.model_validate_json(metadata["settings"])
            if metadata["imputer_version"] != str(self.version):
                # The presets may have changed since, so only the file knows its network and its tuned sampler.
                explicit_keys = self.settings.model_fields_set & self.settings.list_sampling_keys()
                self.settings = saved.model_copy(update={key: getattr(self.settings, key) for key in explicit_keys})
            elif saved.dump_fit_values() != self.settings.dump_fit_values():
                raise InputError(f"{path} was trained with other settings: {metadata['settings']}.")
            self.restore(state)
