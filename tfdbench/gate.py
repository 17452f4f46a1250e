"""The metric gate: compare records with upper limits."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Self

import tomli_w
from pydantic import BaseModel, Field, model_validator

from tfdbench.catalogue import DATASETS
from tfdbench.errors import InputError, Option, format_validation_error
from tfdbench.records import Record, RunName
from tfdbench.storage import hash_json, write_atomically

GATED_METRICS = ("mae", "rmse", "crps")
UpperBound = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Limit(RunName):
    mae: UpperBound | None = None
    rmse: UpperBound | None = None
    crps: UpperBound | None = None
    data: str | None = None  # the hash of the fingerprints of a user's table; built-in data is verified when loaded

    @model_validator(mode="after")
    def _require_bound(self) -> Self:
        if not self.get_bounds():
            raise ValueError(f"a limit needs at least one of {', '.join(GATED_METRICS)}")
        return self

    def get_bounds(self) -> dict[str, float]:
        return self.model_dump(include=set(GATED_METRICS), exclude_none=True)


class Thresholds(BaseModel, extra="forbid"):
    limits: list[Limit] = Field(min_length=1)


def read_limits(path: Path) -> list[Limit]:
    try:
        return Thresholds.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))).limits
    except FileNotFoundError as error:
        raise InputError(f"There is no thresholds file {path}. Make one with `tfdbench check --write`.") from error
    except ValueError as error:
        cause = format_validation_error(error)
        raise InputError(f"{path} is not a valid thresholds file ({cause}).") from error


def select_current(records: Sequence[Record], versions: Mapping[str, int | None]) -> list[Record]:
    """Return the records of each imputer's current version, or all of its records if that is unknown."""
    return [record for record in records if versions[record.imputer] in (None, record.imputer_version)]


def write_limits(path: Path, records: Sequence[Record], margin: float) -> None:
    """Set each limit `margin` above the measured value."""
    if not records:
        raise InputError("No limits were written, because every record is of an outdated version of its imputer.")
    if unusable := _find_unusable(records):
        raise InputError(f"No limits were written, because of {unusable[0]}")
    limits = []
    first_records: dict[str, Record] = {}
    for record in records:
        if (first := first_records.setdefault(_hash_name(record), record)) is not record:
            raise InputError(
                f"No limits were written, because {first.get_relative_path()} and {record.get_relative_path()} are the "
                "same run with different data or code. Remove one, or locate the imputer's file with ",
                Option("imputers"),
                ".",
            )
        values = record.metrics.model_dump(include=set(GATED_METRICS), exclude_none=True)
        name = {key: value for key, value in _dump_name(record).items() if value not in (None, {})}
        if record.dataset not in DATASETS:
            name["data"] = hash_json(record.fingerprints)
        limits.append(name | {metric: float(f"{value * (1 + margin):.5g}") for metric, value in values.items()})
    header = f"# Upper limits, {margin * 100:g}% above the measured values. Written by `tfdbench check --write`.\n\n"
    write_atomically(path, (header + tomli_w.dumps({"limits": limits})).encode())


def find_regressions(
    records: Sequence[Record], limits: Sequence[Limit], versions: Mapping[str, int | None]
) -> list[str]:
    """Return one line for each failed, non-finite, outdated or missing result, and for each value over its limit."""
    failures = _find_unusable(select_current(records, versions))
    records_by_name = defaultdict(list)
    for record in records:
        records_by_name[_hash_name(record)].append(record)
    for limit in limits:
        named = records_by_name[_hash_name(limit)]
        current = select_current(named, versions)
        matches = [record for record in current if limit.data in (None, hash_json(record.fingerprints))]
        if not matches:
            cause = "for other data" if current else "of an outdated version of the imputer" if named else "missing"
            failures.append(f"{limit.format_name()}: the result is {cause}")
        for record in matches:
            if not record.find_problem():
                failures += _find_exceeded_bounds(record, limit)
    return failures


def find_records_without_limit(records: Sequence[Record], limits: Sequence[Limit]) -> list[Record]:
    limited_names = {_hash_name(limit) for limit in limits}
    return [record for record in records if _hash_name(record) not in limited_names]


def _find_exceeded_bounds(record: Record, limit: Limit) -> list[str]:
    failures = []
    for metric, bound in limit.get_bounds().items():
        value = getattr(record.metrics, metric)
        if value is None:
            failures.append(f"{limit.format_name()}: {metric} is missing (limit {bound:g})")
        elif value > bound:
            failures.append(f"{limit.format_name()}: {metric} {value:g} is over its limit {bound:g}")
    return failures


def _find_unusable(records: Sequence[Record]) -> list[str]:
    return [f"{record.format_name()}: {problem}" for record in records if (problem := record.find_problem())]


def _dump_name(run: RunName) -> dict[str, object]:
    # TOML has no null.
    overrides = {key: "null" if value is None else value for key, value in run.overrides.items()}
    return run.dump_name_fields() | {"overrides": overrides}


def _hash_name(run: RunName) -> str:
    return hash_json(_dump_name(run))
