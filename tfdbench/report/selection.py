"""Which rows, columns and metrics a report shows, in which order and under which labels."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from tfdbench.errors import InputError, format_validation_error, make_unknown_name_error
from tfdbench.published.labels import IMPUTER_LABELS
from tfdbench.records import Record
from tfdbench.report.comparisons import Comparison, Entry


@dataclass(frozen=True)
class Selection:
    """An empty sequence selects everything, in the default order."""

    imputers: Sequence[str] = ()
    datasets: Sequence[str] = ()
    rates: Sequence[float] = ()
    metrics: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # by imputer

    def filter_records(self, records: Sequence[Record]) -> list[Record]:
        for kind, names, known in (
            ("imputer", [*self.imputers, *self.labels], {record.imputer for record in records}),
            ("data set", self.datasets, {record.dataset for record in records}),
            ("rate", [f"{rate:g}" for rate in self.rates], {f"{record.rate:g}" for record in records if record.rate}),
        ):
            if unknown := [name for name in names if name not in known]:
                raise make_unknown_name_error(kind, unknown[0], known)
        selected = [
            record
            for record in records
            if (not self.imputers or record.imputer in self.imputers)
            and (not self.datasets or record.dataset in self.datasets)
            and (not self.rates or record.rate in (None, *self.rates))
        ]
        if not selected:
            raise InputError("No record has one of the selected imputers on one of the selected data sets and rates.")
        return selected

    def arrange_comparison(self, comparison: Comparison) -> Comparison:
        entries, columns = list(map(self._relabel_entry, comparison.entries)), comparison.columns
        if self.imputers:
            entries.sort(key=lambda entry: self.imputers.index(entry.imputer))
        if self.datasets:
            columns = sorted(columns, key=lambda column: self.datasets.index(column.dataset))
        return replace(comparison, entries=entries, columns=columns, metrics=self.metrics or comparison.metrics)

    def _relabel_entry(self, entry: Entry) -> Entry:
        if entry.imputer not in self.labels:
            return entry
        qualifiers = entry.label.removeprefix(IMPUTER_LABELS.get(entry.imputer, entry.imputer))
        return replace(entry, label=self.labels[entry.imputer] + qualifiers)


def read_labels(path: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_python(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        cause = format_validation_error(error)
        raise InputError(f'{path} must have lines of the form "imputer" = "label" ({cause}).') from error
