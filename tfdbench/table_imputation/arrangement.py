"""Arrange a table's values as the grid that is imputed, and map that grid back to the table's cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.errors import InputError, Option
from tfdbench.tables.frequency import DAY, JITTER
from tfdbench.tables.limits import MAX_VARIABLES
from tfdbench.tables.reader import UserTable
from tfdbench.windows import SeriesSet, Spans

MIN_SHARED_STEPS = 100
MIN_STEPS_PER_SERIES = 4
MAX_PADDING_FACTOR = 2


@dataclass(frozen=True, kw_only=True)
class Arrangement:
    """Values in the user's units. In a wide arrangement, each variable of each series is a column of one series."""

    names: list[str]
    series: SeriesSet
    is_wide: bool
    time_of_day: Floats | None
    row_steps: Indices  # the step of each of the table's data rows
    row_columns: dict[int, NDArray[np.int16]]  # by sheet column: the grid column of each data row, or -1 if it has none

    @cached_property
    def gaps(self) -> Mask:
        """The unknown cells that have a row. Those of a series without any value cannot be filled."""
        has_row = np.zeros(self.series.values.shape, dtype=bool)
        for columns in self.row_columns.values():
            has_row[self.row_steps[columns >= 0], columns[columns >= 0]] = True
        spans = self.series.spans
        has_values = np.logical_or.reduceat(self.series.observed.any(axis=1), spans.starts)
        return has_row & ~self.series.observed & has_values.repeat(spans.lengths)[:, None]


def is_worth_widening(table: UserTable) -> bool:
    """Return whether the series are sensors on one time grid, so that each can inform the others."""
    spans = table.series.spans
    offsets = _get_series_offsets(table)
    is_timed = table.timeline.grid.unit in ("s", "month") or (table.time_columns and len(table.variables) == 1)
    if spans.size < 2 or not is_timed or spans.size * len(table.variables) > MAX_VARIABLES or offsets is None:
        return False
    length = int((offsets + spans.lengths).max())
    is_long = length >= max(MIN_SHARED_STEPS, MIN_STEPS_PER_SERIES * spans.size)
    return is_long and length * spans.size <= MAX_PADDING_FACTOR * len(table.series.values)


def arrange_table(table: UserTable, is_wide: bool, model_names: list[str] | None = None) -> Arrangement:
    """Return the columns that have values or, for a saved model, exactly its `model_names`."""
    spans = table.series.spans
    sheet_columns = [*table.number_formats, *table.empty_columns]
    values = table.series.values
    if is_wide:
        offsets = _get_series_offsets(table)
        if offsets is None:
            raise InputError(f"The series of {table.name} do not share a time grid, as those of the model do.")
        labels = [f" [{name}]" for name in table.series_names]
        shifts = offsets - spans.starts
        grid_spans = Spans(np.array([0]), np.array([(offsets + spans.lengths).max()]))
        row_groups = table.series_indices
        groups = [(slice(start, end), offset) for start, end, offset in zip(*spans, offsets, strict=True)]
    else:
        labels, shifts, grid_spans, groups = [""], np.zeros(1, dtype=np.int64), spans, [(slice(None), 0)]
        row_groups = np.zeros(len(table.rows), dtype=np.int8)
    sources = {
        (group, variable): table.sheet.names[column] + label
        for group, label in enumerate(labels)
        for variable, column in enumerate(sheet_columns)
    }
    nonempty = [
        (group, variable)
        for group, variable in sources
        if variable < values.shape[1] and table.series.observed[groups[group][0], variable].any()
    ]
    names = [sources[key] for key in nonempty]
    if model_names is None:
        positions = {key: index for index, key in enumerate(nonempty)}
    else:
        _require_model_columns(table, names, set(sources.values()), model_names)
        names = model_names
        positions = {key: names.index(name) for key, name in sources.items() if name in names}

    if not is_wide and names == table.variables:
        grid = values
    else:
        grid = np.full((grid_spans.ends[-1], len(names)), np.nan)
        for group, variable in nonempty:
            steps, offset = groups[group]
            grid[offset : offset + len(values[steps]), positions[group, variable]] = values[steps, variable]
    time_of_day = table.time_of_day
    if is_wide and time_of_day is not None:
        first = time_of_day[spans.starts[table.timeline.grid.origins.argmin()]]
        time_of_day = (first + np.arange(len(grid)) * table.timeline.grid.step / DAY) % 1
    row_columns = {
        column: np.array([positions.get((group, variable), -1) for group in range(len(labels))], np.int16)[row_groups]
        for variable, column in enumerate(sheet_columns)
    }
    return Arrangement(
        names=names,
        series=SeriesSet(grid, grid_spans),
        is_wide=is_wide,
        time_of_day=time_of_day,
        row_steps=table.steps + shifts[row_groups],
        row_columns={column: columns for column, columns in row_columns.items() if (columns >= 0).any()},
    )


def _get_series_offsets(table: UserTable) -> Indices | None:
    """Return the step at which each series starts on a shared grid, or None if some series is off that grid."""
    offsets = table.timeline.grid.origins - table.timeline.grid.origins.min()
    return offsets.round().astype(np.int64) if np.abs(offsets - offsets.round()).max() < JITTER else None


def _require_model_columns(table: UserTable, names: list[str], all_names: set[str], model_names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"A saved model matches columns by name, and {table.name} has a duplicate name.")
    if absent := [name for name in model_names if name not in all_names and name not in table.sheet.names]:
        raise InputError(f"{table.name} lacks columns that the model has: {', '.join(absent)}.")
    if unknown := [name for name in names if name not in model_names]:
        if set(unknown) <= set(table.sheet.names):
            raise InputError("The model lacks some columns. Skip them with ", Option("ignore", unknown), ".")
        raise InputError(f"The model lacks these series of {table.name}: {', '.join(unknown)}.")
