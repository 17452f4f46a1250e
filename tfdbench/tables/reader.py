"""Parse a user's table into series on a regular time grid, keeping the position of each row on that grid."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.errors import InputError, Option
from tfdbench.options import DEFAULT_WINDOW, TableOptions
from tfdbench.tables.formats import open_sheet
from tfdbench.tables.formats.dataframe import FrameSheet
from tfdbench.tables.formats.layout import require_time_along_rows
from tfdbench.tables.formats.npy import ArraySheet
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.frequency import DAY
from tfdbench.tables.limits import MAX_CELLS, MAX_VARIABLES, STANDARD_STREAM
from tfdbench.tables.markers import GAP_WORDS, find_column, get_markers
from tfdbench.tables.number_format import NumberFormat
from tfdbench.tables.numbers import NumericColumn, convert_to_text, parse_numeric_columns
from tfdbench.tables.sentinels import mask_sentinels
from tfdbench.tables.series_ids import find_id_columns, find_separating_columns, number_series, require_one_series
from tfdbench.tables.time_columns import MAX_CALENDAR_COLUMNS, NO_COLUMN, SAMPLE_ROWS, find_time_columns
from tfdbench.tables.timeline import Timeline, make_row_timeline, parse_timeline, require_regular
from tfdbench.windows import SeriesSet, Spans

TableSource = str | PathLike[str] | pd.DataFrame | NDArray[Any]
MAX_STEPS_PER_ROW = 100
SMALL_GRID_STEPS = 10_000  # MAX_STEPS_PER_ROW does not apply up to this size
ID_NAME = r"(?i)(^|[^a-z])(id|unit|station|sensor|site|device|subject)s?($|[^a-z])"
MAX_TIMELESS_FRACTION = 0.25
MIN_DISTINCT_STEP_FRACTION = 0.7  # with fewer steps per row, averaging would merge what are probably several series


@dataclass(frozen=True, kw_only=True)
class UserTable:
    """Columns are identified by their index in `sheet`."""

    name: str
    sheet: Sheet
    id_columns: list[int]
    time_columns: list[int]
    empty_columns: list[int]
    text_columns: list[int]
    number_formats: dict[int, NumberFormat]  # of the variables
    marker_counts: Counter[str]  # of the non-empty cells that were taken as gaps
    timeless_row_count: int
    rows: Indices  # the sheet's rows that hold data
    steps: Indices  # the position of each of them in `series`
    series_indices: Indices
    series_names: list[str]
    is_gap: Mask  # [row, variable]
    series: SeriesSet
    timeline: Timeline
    window: int

    @property
    def variables(self) -> list[str]:
        return [self.sheet.names[column] for column in self.number_formats]

    @property
    def frequency(self) -> str:
        return self.timeline.grid.format_step()

    @property
    def periods(self) -> list[int]:
        return self.timeline.grid.list_periods()

    @cached_property
    def time_of_day(self) -> Floats | None:
        """Of each step, as a fraction of the day; None unless a day has several steps."""
        grid, spans = self.timeline.grid, self.series.spans
        if grid.unit != "s" or grid.step > DAY / 4:
            return None
        steps = (grid.origins - spans.starts).repeat(spans.lengths) + np.arange(spans.ends[-1])
        return (steps * grid.step).round(3) % DAY / DAY


def read_table(source: TableSource | Sheet, options: TableOptions, name: str | None = None) -> UserTable:
    open_source: Callable[[], Sheet]
    if isinstance(source, Sheet):
        name, open_source = name or "frame", lambda: source
    elif isinstance(source, pd.DataFrame):
        name, open_source = "frame", partial(FrameSheet, source)
    elif isinstance(source, np.ndarray):
        name, open_source = "array", partial(ArraySheet, source)
    elif isinstance(source, str | PathLike):
        name = "stdin" if Path(source) == STANDARD_STREAM else Path(source).name
        open_source = partial(open_sheet, Path(source), options)
    else:
        raise InputError(f"A table must be a path, a pandas DataFrame or a NumPy array, not {type(source).__name__}.")
    try:
        return _parse_table(name, open_source(), options)
    except InputError as error:
        raise InputError(f"{name}: ", *error.args) from error


def _parse_table(name: str, full_sheet: Sheet, options: TableOptions) -> UserTable:
    id_columns = find_id_columns(full_sheet, options)
    excluded = {*id_columns, *(find_column(full_sheet.names, ignored) for ignored in options.ignore)}
    if len(full_sheet.names) - len(excluded) > MAX_VARIABLES + MAX_CALENDAR_COLUMNS:
        raise InputError(f"There are {len(full_sheet.names):,} columns. The limit is {MAX_VARIABLES:,} variables.")
    require_time_along_rows(full_sheet)
    series_indices, series_names = number_series(full_sheet, id_columns)
    time_columns, redundant = find_time_columns(full_sheet, options, excluded, series_indices)
    _require_time_if_needed(full_sheet, time_columns, options)
    rows, timeless_row_count = _find_data_rows(full_sheet, id_columns, time_columns)
    sheet = full_sheet.select_rows(rows)
    if sheet is not full_sheet:
        series_indices, series_names = number_series(sheet, id_columns)

    candidates = sorted(set(range(len(sheet.names))) - excluded - {*time_columns, *redundant})
    markers = get_markers(sheet.names, options)
    data_columns = [column for column in candidates if column not in sheet.index_columns]
    numeric = parse_numeric_columns(sheet, data_columns, markers, options.decimal)
    numeric = {column: mask_sentinels(sheet, column, numbers, markers[column]) for column, numbers in numeric.items()}
    variables = {column: numbers for column, numbers in numeric.items() if not np.isnan(numbers.values).all()}
    if not 0 < len(variables) <= MAX_VARIABLES:
        raise InputError(
            f"There are {len(variables):,} columns of numbers to impute. There must be 1 to {MAX_VARIABLES:,}."
        )
    cells = np.stack([numbers.values for numbers in variables.values()], axis=1)

    timeline = (
        parse_timeline(sheet, time_columns, series_indices, options)
        if time_columns
        else make_row_timeline(series_indices)
    )
    # Whole numbers without gaps may be labels too, if their name says so or a counter goes with them.
    label_columns = [column for column in candidates if column not in numeric or _may_be_label(numeric[column])]
    if not id_columns and not options.id:
        named = [column for column in label_columns if column not in numeric or re.search(ID_NAME, sheet.names[column])]
        require_one_series(sheet, named, pd.factorize(timeline.times, sort=True)[0], cells, has_time=bool(time_columns))
    require_regular(sheet, time_columns, timeline, series_indices)
    spans = _compute_spans(sheet, time_columns, series_indices, timeline.grid.ticks, len(variables))
    steps = spans.starts[series_indices] + timeline.grid.ticks.astype(np.int64)
    series = SeriesSet(_average_by_step(cells, steps, int(spans.ends[-1])), spans)
    table = UserTable(
        name=name,
        sheet=full_sheet,
        id_columns=id_columns,
        time_columns=time_columns,
        empty_columns=[column for column in numeric if column not in variables],
        text_columns=[column for column in data_columns if column not in numeric],
        number_formats={column: numbers.number_format for column, numbers in variables.items()},
        marker_counts=sum((Counter(numbers.marker_counts) for numbers in variables.values()), Counter()),
        timeless_row_count=timeless_row_count,
        rows=rows,
        steps=steps,
        series_indices=series_indices,
        series_names=series_names,
        is_gap=np.isnan(cells),
        series=series,
        timeline=timeline,
        window=options.window or max(2, min(DEFAULT_WINDOW, series.max_length)),
    )
    if not options.freq:
        _require_equal_duplicates(table, sheet, cells, label_columns)
    return table


def _may_be_label(numbers: NumericColumn) -> bool:
    sample = numbers.values[:SAMPLE_ROWS]
    return bool((sample == sample.round()).all())


def _require_time_if_needed(sheet: Sheet, time_columns: list[int], options: TableOptions) -> None:
    if options.freq and not time_columns:
        raise InputError(Option("freq"), " needs a time column. Name it with ", Option("time"), ".")
    if sheet.has_uneven_index and not time_columns and not options.time:
        raise InputError(
            "The index skips, repeats or is out of order, and there is no time column. If the index is the time, use "
            'rename_axis("time"). If the rows are consecutive steps, add ',
            Option("time", NO_COLUMN),
            ".",
        )


def _find_data_rows(sheet: Sheet, id_columns: list[int], time_columns: list[int]) -> tuple[Indices, int]:
    """Return the rows that have a time and an id, and the number of other rows that have content."""

    def find_blanks(column: int) -> Mask:
        cells = sheet.columns[column]
        if cells.dtype.kind in "fiuMm":
            return cells.isna().to_numpy()
        text = convert_to_text(cells)
        return (text.str.lower().isin(GAP_WORDS) | text.str.startswith("#")).to_numpy(bool)

    row_count = len(sheet.row_numbers)
    is_skipped = (
        np.all([find_blanks(column) for column in time_columns], axis=0) if time_columns else np.zeros(row_count, bool)
    )
    has_no_id = np.any([convert_to_text(sheet.columns[column]) == "" for column in id_columns], axis=0) & ~is_skipped
    doubtful = np.flatnonzero(is_skipped | has_no_id)
    has_content = np.any([convert_to_text(cells.iloc[doubtful]) != "" for cells in sheet.columns], axis=0)
    if (rows := doubtful[has_content & has_no_id[doubtful]]).size:
        raise InputError(f"Row {sheet.row_numbers[rows[0]]} has no id.")
    if has_content.sum() > MAX_TIMELESS_FRACTION * row_count or len(doubtful) == row_count:
        first = sheet.row_numbers[doubtful[has_content.argmax()]]
        raise InputError(
            f"{has_content.sum():,} of {row_count:,} rows have no time, from row {first}. "
            "If the rows are consecutive steps, add ",
            Option("time", NO_COLUMN),
            ".",
        )
    return np.delete(np.arange(row_count), doubtful), int(has_content.sum())


def _compute_spans(
    sheet: Sheet, time_columns: list[int], series_indices: Indices, ticks: Floats, variable_count: int
) -> Spans:
    lengths = pd.Series(ticks).groupby(series_indices).max().to_numpy() + 1
    step_count = lengths.sum()
    if step_count > max(SMALL_GRID_STEPS, MAX_STEPS_PER_ROW * len(ticks)) or step_count * variable_count > MAX_CELLS:
        longest_rows = np.flatnonzero(series_indices == lengths.argmax())
        outlier = longest_rows[np.abs(ticks[longest_rows] - np.median(ticks[longest_rows])).argmax()]
        raise InputError(
            f"The {len(ticks):,} rows would span {step_count:,.0f} steps. The limits are {MAX_STEPS_PER_ROW} steps "
            f"a row and {MAX_CELLS:,} cells. The most distant time is {sheet.format_cell(time_columns[0], outlier)}. "
            "Correct it or, if the rows are consecutive steps, add ",
            Option("time", NO_COLUMN),
            ".",
        )
    ends = lengths.astype(np.int64).cumsum()
    return Spans(ends - lengths.astype(np.int64), ends)


def _average_by_step(cells: Floats, steps: Indices, step_count: int) -> Floats:
    values = np.full((step_count, cells.shape[1]), np.nan)
    values[steps] = cells
    is_duplicate = np.bincount(steps)[steps] > 1
    means = pd.DataFrame(cells[is_duplicate]).groupby(steps[is_duplicate]).mean()
    values[means.index] = means
    return values


def _require_equal_duplicates(table: UserTable, sheet: Sheet, cells: Floats, label_columns: list[int]) -> None:
    steps = table.steps
    duplicates = np.flatnonzero(np.bincount(steps)[steps] > 1)
    differs = np.abs(cells[duplicates] - table.series.values[steps[duplicates]]) > 1e-12 * np.abs(cells[duplicates])
    if not differs.any():
        return
    duplicate_index, variable = np.argwhere(differs)[0]
    same_step = np.flatnonzero((steps == steps[duplicates[duplicate_index]]) & ~np.isnan(cells[:, variable]))
    conflicting = same_step[cells[same_step, variable] != cells[same_step[0], variable]][0]
    first, second = (
        sheet.format_cell(list(table.number_formats)[variable], row) for row in (same_step[0], conflicting)
    )
    separating = find_separating_columns(sheet, label_columns, steps)
    id_names = [sheet.names[column] for column in table.id_columns + separating] if separating else None
    parts = [
        f"{first} and {second} have the same time. If they belong to different series, add ",
        Option("id", id_names),
    ]
    if len(np.unique(steps)) >= MIN_DISTINCT_STEP_FRACTION * len(steps):
        parts += [". To average them, add ", Option("freq", table.timeline.grid.format_freq())]
    else:
        parts += [". If the time is in several columns, name them all with ", Option("time")]
    raise InputError(*parts, ".")
