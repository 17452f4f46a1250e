"""The options of `run` and `impute`, validated here for both the CLI and the Python API."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PositiveInt, ValidationError, model_validator

from tfdbench.catalogue import PATTERNS
from tfdbench.errors import InputError, Option, make_unknown_name_error
from tfdbench.imputers.presets import DEFAULT_PRESET, PRESETS
from tfdbench.imputers.registry import DEFAULT_IMPUTERS

DEVICES = ("auto", "cpu", "cuda")
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = (".", ",")
DEFAULT_RATES = (0.1, 0.5, 0.9)
FOLD_COUNT = 5
DEFAULT_WINDOW = 48
MAX_WINDOW = 1000
AUTO_IMPUTER = "auto"


def _convert_to_list(value: Any) -> list[Any]:
    """Wrap a single value in a list. A data frame, or an array of several dimensions, is a single value."""
    if getattr(value, "ndim", None) == 1:
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _convert_to_strings(value: Any) -> list[str]:
    return [str(item) for item in _convert_to_list(value)]


def _convert_to_datasets(value: Any) -> list[Any]:
    if getattr(value, "ndim", None) == 1 and value.dtype.kind not in "OU":
        raise ValueError("must have two or three dimensions; convert a Series with to_frame()")
    datasets = _convert_to_list(value)
    for dataset in datasets:
        if not isinstance(dataset, str | PathLike) and getattr(dataset, "ndim", 0) < 2:
            raise ValueError(f"must hold names, paths, data frames or arrays, not {type(dataset).__name__}")
    return datasets


def _require_items(values: list[Any]) -> list[Any]:
    """Return `values` without duplicates. Frames and arrays have no hash, so they are compared by identity."""
    if not values:
        raise ValueError("must not be empty")
    return list({value if isinstance(value, Hashable) else id(value): value for value in values}.values())


def _require_ordered(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bounds
    if low is not None and high is not None and low > high:
        raise ValueError(f"has a lower bound of {low:g}, above its upper bound of {high:g}")
    return bounds


def _make_choice_validator(kind: str, choices: Collection[str]) -> AfterValidator:
    def validate_choice(name: str) -> str:
        if name not in choices:
            raise make_unknown_name_error(kind, name, choices)
        return name

    return AfterValidator(validate_choice)


type NonEmptyList[Item] = Annotated[list[Item], BeforeValidator(_convert_to_list), AfterValidator(_require_items)]
Strings = Annotated[Sequence[str], BeforeValidator(_convert_to_strings)]
Label = Annotated[str, BeforeValidator(str)]  # a data frame's column may be labelled with a number
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Duration = Annotated[float, Field(gt=0)]  # in seconds
Device = Annotated[str, _make_choice_validator("device", DEVICES)]


class Options(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True):
    """Options that raise `InputError`, which names the invalid one, in place of pydantic's error."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            detail = error.errors()[0]
            name = str(detail["loc"][0])
            if detail["type"] == "extra_forbidden":
                raise make_unknown_name_error("argument", name, type(self).model_fields) from None
            if detail["type"] == "value_error":
                raise InputError(Option(name), f" {detail['msg'].removeprefix('Value error, ')}.") from None
            raise InputError(Option(name), f" is {detail['input']!r:.60}. {detail['msg']}.") from None

    @classmethod
    def pop_from(cls, values: dict[str, Any]) -> Self:
        """Remove this model's fields from `values`, and validate them."""
        return cls(**{name: values.pop(name) for name in cls.model_fields if name in values})


class TableOptions(Options):
    """How to read a user's table."""

    id: Strings = ()
    time: Strings = ()
    ignore: Strings = ()
    missing: Strings = ()
    zero: Strings = ()
    header_row: PositiveInt | None = None
    freq: Label | None = None
    date_order: Annotated[str, _make_choice_validator("date order", DATE_ORDERS)] | None = None
    decimal: Annotated[str, _make_choice_validator("decimal mark", DECIMAL_MARKS)] | None = None
    encoding: str = "utf-8-sig"
    sheet: Label | None = None
    window: int | None = Field(None, ge=2, le=MAX_WINDOW)

    @property
    def is_default(self) -> bool:
        return all(not value or value == type(self).model_fields[name].default for name, value in self)


class TrainingOptions(Options):
    preset: Annotated[str, _make_choice_validator("preset", PRESETS)] = DEFAULT_PRESET
    budget: Duration | None = None
    settings: Mapping[str, Any] = {}  # keyed by "imputer.key", or by "key" for every imputer that has it


class Grid(TrainingOptions):
    """The axes of a benchmark."""

    datasets: Annotated[list[Any], BeforeValidator(_convert_to_datasets), AfterValidator(_require_items)]
    imputers: NonEmptyList[str] = list(DEFAULT_IMPUTERS)
    rates: NonEmptyList[Annotated[float, Field(gt=0, lt=1)]] = list(DEFAULT_RATES)
    patterns: NonEmptyList[Annotated[str, _make_choice_validator("pattern", PATTERNS)]] = ["point"]
    folds: NonEmptyList[Annotated[int, Field(ge=0, lt=FOLD_COUNT)]] = [0]
    seeds: NonEmptyList[Seed] = [0]
    table: TableOptions = Field(default_factory=TableOptions)
    save_imputations: Path | None = None  # a directory
    force: bool = False  # ignore existing records and cached fits
    score_validation: bool = False  # so that settings can be selected on the validation data


class ExecutionOptions(Options):
    """Where a plan runs and where its records go. None of this is part of a run's identity."""

    results: Path = Path("results")
    device: Device = "auto"
    timeout: Duration | None = None
    workers: PositiveInt | None = None
    scheduler: str | None = None
    in_process: bool = False

    @model_validator(mode="after")
    def _validate_executor(self) -> Self:
        if sum(map(bool, (self.workers, self.scheduler, self.in_process))) > 1:
            raise InputError(
                "Give only one of ", Option("workers"), ", ", Option("scheduler"), " and ", Option("in_process"), "."
            )
        if self.in_process and self.timeout:
            raise InputError(Option("timeout"), " cannot stop an imputer that runs with ", Option("in_process"), ".")
        return self


class ImputeOptions(TrainingOptions):
    imputer: str = AUTO_IMPUTER
    intervals: bool = False
    flags: bool = False
    draws: int | None = Field(None, ge=1, le=1000)
    max_gap: Label | None = None
    extrapolate: bool = True
    add_rows: bool = False
    bounds: Mapping[Label, Annotated[tuple[float | None, float | None], AfterValidator(_require_ordered)]] = {}
    circular: Strings = ()
    seed: Seed = 0
    device: Device = "auto"
    model: Path | None = None
    save_model: Path | None = None
