"""Group records into comparisons, which can be ranked fairly: one suite, preset and budget, the same folds and data."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

from tfdbench.catalogue import DATASETS
from tfdbench.errors import InputError
from tfdbench.imputers.presets import DEFAULT_PRESET
from tfdbench.published.labels import DATASET_LABELS, IMPUTER_LABELS, SUITE_LABELS
from tfdbench.records import DEFAULT_PATTERNS, Record, RunName, make_file_name
from tfdbench.report.bootstrap import BootstrapScores, bootstrap_errors
from tfdbench.storage import hash_json


class Column(NamedTuple):
    """A task, apart from its fold."""

    dataset: str
    rate: float | None
    pattern: str = ""  # empty for the data set's default

    @classmethod
    def from_run(cls, run: RunName) -> Column:
        return cls(run.dataset, run.rate, "" if run.pattern in DEFAULT_PATTERNS else run.pattern)

    @property
    def dataset_label(self) -> str:
        return DATASET_LABELS.get(self.dataset, self.dataset)

    @property
    def group_label(self) -> str:
        """The label without the rate."""
        return f"{self.dataset_label} {self.pattern}".strip()

    @property
    def label(self) -> str:
        return self.group_label + ("" if self.rate is None else f" {self.rate * 100:g}%")

    @property
    def slug(self) -> str:
        # Two names may differ only in characters that a file name cannot have.
        digest = "" if self.dataset in DATASET_LABELS else f"-{hash_json(self.group_label)[:4]}"
        rate = "" if self.rate is None else f"_{self.rate * 100:g}"
        return make_file_name(f"{self.dataset} {self.pattern}") + digest + rate


@dataclass(frozen=True)
class Entry:
    """The records of one variant of one imputer."""

    imputer: str
    label: str
    records: dict[Column, list[Record]]

    @property
    def short_label(self) -> str:
        """The label without its remark in brackets."""
        return re.sub(r" \((ours,|not) .*?\)", "", self.label)

    @property
    def overrides(self) -> dict[str, Any]:
        return next(iter(self.records.values()))[0].overrides

    @cached_property
    def bootstrap_scores(self) -> dict[Column, dict[str, BootstrapScores]]:
        return {column: bootstrap_errors(records) for column, records in self.records.items()}

    def get_dataset_records(self, dataset: str) -> list[Record]:
        return [record for column, records in self.records.items() if column.dataset == dataset for record in records]

    def get_validation_mae(self, dataset: str) -> float | None:
        records = self.get_dataset_records(dataset)
        errors = [record.validation_mae for record in records if record.validation_mae is not None]
        return fmean(errors) if errors and not any(record.find_problem() for record in records) else None

    def get_values(self, column: Column, metric: str) -> list[float]:
        """Return one value per run, or none if any run failed, since the mean of the others would be biased."""
        values = [getattr(record.metrics, metric) for record in self.records.get(column, [])]
        return [] if self.has_failure(column) or None in values else values

    def get_mean(self, column: Column, metric: str) -> float | None:
        values = self.get_values(column, metric)
        return fmean(values) if values else None

    def has_failure(self, column: Column) -> bool:
        return column in self._failed_columns

    @cached_property
    def _failed_columns(self) -> set[Column]:
        return {column for column, records in self.records.items() if any(map(Record.find_problem, records))}


@dataclass(frozen=True)
class Comparison:
    preset: str
    budget: float | None
    folds: tuple[int, ...]
    columns: list[Column]
    entries: list[Entry]
    suite: str = ""
    metrics: Sequence[str] = ("mae", "rmse")  # of the error table and its figure

    @property
    def records(self) -> list[Record]:
        return [record for entry in self.entries for records in entry.records.values() for record in records]

    @property
    def datasets(self) -> dict[str, str]:
        return {column.dataset: column.dataset_label for column in self.columns}

    @property
    def column_groups(self) -> list[list[Column]]:
        """The columns, grouped by data set and pattern."""
        return [list(columns) for _, columns in groupby(self.columns, lambda column: column.group_label)]

    @property
    def representative_columns(self) -> list[Column]:
        """For each data set, the column of the middle rate in its first pattern."""
        columns: dict[str, Column] = {}
        for group in self.column_groups:
            columns.setdefault(group[0].dataset, group[len(group) // 2])
        return list(columns.values())

    def get_variable_names(self, column: Column) -> list[str]:
        """Return the variables' names, or their numbers if no record has names."""
        records = [record for entry in self.entries for record in entry.get_dataset_records(column.dataset)]
        count = max(len(record.by_variable.cells) for record in records if record.by_variable)
        return max((record.variables for record in records), key=len) or [str(index + 1) for index in range(count)]

    @cached_property
    def conditions(self) -> str:
        budget = f", training budget {self.budget:g} s" if self.budget else ""
        seeds = sorted({record.seed for record in self.records})
        split = SUITE_LABELS[self.suite] if self.suite else _format_list("fold", self.folds)
        return f"preset {self.preset}{budget}, {split}, {_format_list('seed', seeds)}"

    @property
    def slug(self) -> str:
        budget = f"_{self.budget:g}s" if self.budget else ""
        folds = "" if self.folds == (0,) else "_folds" + "-".join(map(str, self.folds))
        return make_file_name(self.preset) + budget + folds + (self.suite and f"_{self.suite}")


def make_comparisons(records: Sequence[Record]) -> list[Comparison]:
    _require_same_data(records)
    groups = defaultdict(list)
    for record in records:
        suite = DATASETS[record.dataset].suite if record.dataset in DATASETS else ""
        groups[record.preset, record.budget, suite].append(record)
    comparisons = []
    for preset, budget, suite in sorted(
        groups, key=lambda key: (key[2], key[0] != DEFAULT_PRESET, key[0], key[1] or 0)
    ):
        entries = _make_entries(groups[preset, budget, suite])
        # Folds differ in difficulty, so each set of folds gets a comparison of the entries that ran on all of them.
        fold_sets = {_get_folds(runs) for entry in entries for column, runs in entry.records.items() if column.rate}
        for index, folds in enumerate(sorted(fold_sets or {(0,)})):
            filtered = [_filter_by_folds(entry, folds, include_foldless=index == 0) for entry in entries]
            filtered = [entry for entry in filtered if entry.records]
            columns = {column for entry in filtered for column in entry.records}
            comparisons.append(
                Comparison(preset, budget, folds, sorted(columns, key=_get_column_order), filtered, suite)
            )
    return comparisons


def _require_same_data(records: Sequence[Record]) -> None:
    first_records: dict[object, Record] = {}
    for record in records:
        first = first_records.setdefault((Column.from_run(record), record.fold), record)
        if first.fingerprints != record.fingerprints:
            raise InputError(
                f"{first.get_relative_path()} and {record.get_relative_path()} were scored on different data or masks, "
                "so they cannot be compared. Keep them in separate results directories."
            )


def _make_entries(records: Sequence[Record]) -> list[Entry]:
    variants: dict[tuple[str, str, str], dict[Column, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        variants[record.imputer, record.format_overrides(), record.variant][Column.from_run(record)].append(record)
    variant_counts = Counter(key[:2] for key in variants)
    entries = []
    for imputer, overrides, variant in sorted(variants, key=lambda key: (_get_index(IMPUTER_LABELS, key[0]), key)):
        qualifiers = [overrides] if overrides else []
        if variant_counts[imputer, overrides] > 1:  # from different releases of an imputer or its preset
            qualifiers.append(f"variant {variant[:6]}")
        label = IMPUTER_LABELS.get(imputer, imputer) + (f" [{', '.join(qualifiers)}]" if qualifiers else "")
        entries.append(Entry(imputer, label, dict(variants[imputer, overrides, variant])))
    return entries


def _get_folds(records: Sequence[Record]) -> tuple[int, ...]:
    return tuple(sorted({record.fold for record in records}))


def _filter_by_folds(entry: Entry, folds: tuple[int, ...], include_foldless: bool) -> Entry:
    filtered = {}
    for column, records in entry.records.items():
        if column.rate is None:  # a data set with its own gaps has no folds, so it is shown once
            if include_foldless:
                filtered[column] = records
        elif set(folds) <= set(_get_folds(records)):
            filtered[column] = [record for record in records if record.fold in folds]
    return Entry(entry.imputer, entry.label, filtered)


def _get_column_order(column: Column) -> tuple[int, str, str, float]:
    return _get_index(DATASET_LABELS, column.dataset), column.dataset, column.pattern, column.rate or 0


def _get_index(labels: Mapping[str, str], name: str) -> int:
    """Return the position of `name` in `labels`. Other names sort last."""
    return list(labels).index(name) if name in labels else len(labels)


def _format_list(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' if len(numbers) > 1 else ''} {' '.join(map(str, numbers))}"
