"""The JSON record of one run, and directories of them. docs/records.md describes the format."""

import json
import math
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tfdbench.errors import InputError, Option, format_validation_error
from tfdbench.storage import hash_json, write_atomically

SCHEMA = 1
DEFAULT_PATTERNS = ("point", "given")


class RunName(BaseModel):
    """A run as a user would ask for it."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    dataset: str
    pattern: str = "point"
    rate: float | None = Field(None, gt=0, lt=1)
    fold: int = 0
    seed: int = 0
    imputer: str
    preset: str
    budget: float | None = None
    overrides: dict[str, Any] = {}

    def dump_name_fields(self) -> dict[str, Any]:
        return self.model_dump(include=set(RunName.model_fields))

    def format_overrides(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in sorted(self.overrides.items()))

    def format_name(self) -> str:
        rate = "" if self.rate is None else f" at rate {self.rate:g}"
        pattern = "" if self.pattern in DEFAULT_PATTERNS else self.pattern
        budget = f"budget {self.budget:g} s" if self.budget else ""
        details = (pattern, f"fold {self.fold}", f"seed {self.seed}", self.preset, budget, self.format_overrides())
        return f"{self.imputer} on {self.dataset}{rate} ({', '.join(filter(None, details))})"


class Run(RunName):
    """Everything that a run's numbers depend on."""

    imputer_version: int
    settings: dict[str, Any]
    variant: str  # the same for all runs of one imputer version, preset and set of overrides
    fingerprints: dict[str, str]

    def compute_identity(self) -> str:
        return hash_json(self.model_dump(include=set(Run.model_fields)))

    def get_relative_path(self) -> Path:
        rate = [] if self.rate is None else [f"r{self.rate:g}"]
        parts = [self.imputer, self.preset, *rate, f"f{self.fold}", f"s{self.seed}", self.compute_identity()[:10]]
        return Path(make_file_name(self.dataset), "_".join(map(make_file_name, parts)) + ".json")


class Metrics(BaseModel, strict=True):
    mae: float | None = None
    rmse: float | None = None
    crps: float | None = None
    coverage90: float | None = None


class Seconds(BaseModel):
    fit: float | None = None
    impute: float | None = None


class Machine(BaseModel):
    device: str
    threads: int | None
    peak_memory_mb: int
    versions: dict[str, str]


class ErrorSums(BaseModel):
    cells: list[int]
    absolute: list[float]
    squared: list[float]

    @model_validator(mode="after")
    def _require_equal_lengths(self) -> Self:
        if not len(self.cells) == len(self.absolute) == len(self.squared):
            raise ValueError("cells, absolute and squared differ in length")
        return self


class Spectrum(BaseModel):
    """Energy at each frequency, from 0 to the Nyquist, summed over the complete series that have a scored cell."""

    series: int
    error: list[float]
    signal: list[float]


class Record(Run):
    model_config = ConfigDict(serialize_by_alias=True)

    schema_version: int = Field(alias="schema")
    status: Literal["ok", "failed"]
    error: str | None = None
    notes: list[str]
    hidden_cells: int
    rate_achieved: float | None
    consecutive: bool
    metrics: Metrics
    draws: int = 0
    steps: int = 0
    resumed_from_step: int = 0
    seconds: Seconds
    machines: dict[Literal["fit", "impute"], Machine] = {}
    by_variable: ErrorSums | None = None
    by_window: ErrorSums | None = None
    by_frequency: Spectrum | None = None
    variables: list[str]
    variable_mae: list[float | None] = []
    below_quantile: list[float] = []
    validation_mae: float | None = None

    def to_row(self) -> dict[str, Any]:
        """Return the record as one row of a flat table."""
        return {
            **self.dump_name_fields(),
            "overrides": self.format_overrides(),
            "status": self.status,
            **dict(self.metrics),
            **{
                key: getattr(self, key) for key in ("validation_mae", "rate_achieved", "hidden_cells", "draws", "steps")
            },
            "fit_seconds": self.seconds.fit,
            "impute_seconds": self.seconds.impute,
            "error": self.error,
            "record": self.get_relative_path().as_posix(),
        }

    def find_problem(self) -> str | None:
        """Return the reason why this record is not a usable result, if there is one."""
        if self.status == "failed":
            return f"the run failed: {self.error}"
        required = ("mae", "rmse", "crps", "coverage90") if self.draws else ("mae", "rmse")
        for metric, value in self.metrics:
            is_valid = metric not in required if value is None else 0 <= value < math.inf
            if not is_valid:
                return f"{metric} is {value}, not a finite score"
        return None


def make_file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "-", text).strip(".-")[:40] or "unnamed"


def write_record(path: Path, record: Record) -> None:
    # One key a line: readable in a diff, without a line for each window's sums.
    fields = {"schema": None, **record.model_dump()}
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def migrate_record(fields: dict[str, Any]) -> dict[str, Any]:
    """Add the keys that release 0.1.0 did not write. Its only consecutive windows were those without a rate."""
    return {"rate_achieved": None, "consecutive": fields.get("rate") is None, "variables": []} | fields


def read_record(path: Path) -> Record:
    try:
        fields = json.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(fields, dict) and fields.get("schema", SCHEMA) != SCHEMA:
            raise InputError(f"{path} has record schema {fields['schema']!r}; this release reads schema {SCHEMA}.")
        return Record.model_validate(migrate_record(fields) if isinstance(fields, dict) else fields)
    except ValueError as error:
        cause = format_validation_error(error)
        raise InputError(f"{path} is not a valid record ({cause}). Delete or move it, and run again.") from error


def find_records(directory: Path) -> dict[Path, Record]:
    """Return every record in or below `directory`. A corrupt or duplicate one is an error, never skipped."""
    records = {path: read_record(path) for path in sorted(directory.rglob("[!.]*.json"))}
    paths_by_identity: dict[str, Path] = {}
    for path, record in records.items():
        if (first_path := paths_by_identity.setdefault(record.compute_identity(), path)) != path:
            raise InputError(f"{first_path} and {path} record the same run. Remove one of them.")
    return records


def require_records(directory: Path) -> list[Record]:
    if records := find_records(directory):
        return list(records.values())
    raise InputError(
        f"There are no records in {directory}. Make some with `tfdbench run`, or change ", Option("results"), "."
    )
