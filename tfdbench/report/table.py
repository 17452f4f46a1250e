"""A table, independent of any output format, and how its cells are made and ranked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from statistics import stdev

from tfdbench.records import Record
from tfdbench.report.bootstrap import BootstrapScores
from tfdbench.report.comparisons import Column, Entry

ERROR_LABELS = {"mae": "MAE", "rmse": "RMSE"}
RANK_NOTE = "The best is bold, the second underlined."
TIE_NOTE = "Scores tie where the 95% interval of their difference, from a paired bootstrap over windows, holds 0."


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # as shown, so that equal texts tie
    rank: int | None = None  # 1 or 2
    detail: str = ""
    sources: Sequence[Record] = ()
    bootstrap: BootstrapScores | None = None

    def is_tied_with(self, other: Cell) -> bool:
        if self.value == other.value:
            return True
        return bool(
            self.bootstrap and other.bootstrap and (self.bootstrap - other.bootstrap).get_interval().contains_zero
        )


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell]
    extra_labels: Sequence[str] = ()

    @property
    def labels(self) -> list[str]:
        return [self.label, *self.extra_labels]


@dataclass(frozen=True)
class Table:
    slug: str
    title: str
    groups: list[str]  # each spans one column per measure
    measures: list[str]
    rows: list[Row]
    notes: list[str]
    keys: list[str] = field(default_factory=lambda: ["Method"])  # the headings of the rows' labels

    @property
    def is_ranked(self) -> bool:
        return any(cell.rank for row in self.rows for cell in row.cells)

    @property
    def headings(self) -> list[str]:
        return [*self.keys, *(f"{group} {measure}".strip() for group in self.groups for measure in self.measures)]

    @property
    def caption_notes(self) -> str:
        return " ".join([RANK_NOTE, *self.notes] if self.is_ranked else self.notes)


EMPTY_CELL = Cell("-")


def get_labels(columns: Sequence[Column]) -> list[str]:
    return [column.label for column in columns]


def make_number_cell(value: float | None, sources: Sequence[Record] = (), digits: int = 3) -> Cell:
    return EMPTY_CELL if value is None else Cell(f"{value:.{digits}f}", round(value, digits), sources=sources)


def make_metric_cell(entry: Entry, column: Column, metric: str) -> Cell:
    records = entry.records.get(column, [])
    if entry.has_failure(column):
        return Cell("failed", sources=records)
    values = entry.get_values(column, metric)
    detail = f" ± {stdev(values):.3f} (n={len(values)})" if len(values) > 1 else ""
    bootstrap = entry.bootstrap_scores.get(column, {}).get(metric)
    return replace(make_number_cell(entry.get_mean(column, metric), records), detail=detail, bootstrap=bootstrap)


def make_error_cells(entry: Entry, columns: Sequence[Column], metrics: Collection[str] = ERROR_LABELS) -> list[Cell]:
    return [make_metric_cell(entry, column, metric) for column in columns for metric in metrics]


def drop_empty_rows(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if any(cell.text != EMPTY_CELL.text for cell in row.cells)]


def rank_rows(rows: Sequence[Row]) -> list[Row]:
    columns = [_rank_cells(cells) for cells in zip(*(row.cells for row in rows), strict=True)]
    return [replace(row, cells=[cells[index] for cells in columns]) for index, row in enumerate(rows)]


def _rank_cells(cells: Sequence[Cell]) -> list[Cell]:
    """Rank the lowest and its ties first, then the lowest of the rest and its ties. No score outranks a lower one."""
    values = {index: cell.value for index, cell in enumerate(cells) if cell.value is not None}
    ranks: dict[int, int] = {}
    for rank in (1, 2) if len(values) > 1 else ():
        unranked = sorted(values.keys() - ranks.keys(), key=lambda index: (values[index], index))
        for index in unranked:
            if not cells[index].is_tied_with(cells[unranked[0]]):
                break
            ranks[index] = rank
    return [replace(cell, rank=ranks.get(index)) for index, cell in enumerate(cells)]
