"""Find the columns that hold a table's time. Their content decides; a name only resolves a doubt."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats, Indices
from tfdbench.errors import InputError, Option
from tfdbench.options import TableOptions
from tfdbench.tables.datetimes import TIME_NAMES, is_time_name
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.frequency import DAY, JITTER, find_irregular_intervals, infer_step, infer_time_grid
from tfdbench.tables.markers import find_column
from tfdbench.tables.numbers import convert_to_numbers
from tfdbench.tables.time_values import (
    CALENDAR_PARTS,
    find_epoch_unit,
    get_calendar_part,
    holds_datetimes,
    holds_times_of_day,
    parse_compact,
    parse_time_of_day,
    parse_times,
)

NO_COLUMN = "none"
SAMPLE_ROWS = 2000
MIN_REGULAR_FRACTION = 0.6
MIN_UNNAMED_ROWS = 6  # in fewer rows, a measurement may well rise in equal steps
FIRST_YEAR = 1700
LAST_YEAR = 2200
MAX_CALENDAR_COLUMNS = 6
TIME_HINT = r"(?i)time|elapsed"
MAX_SPARSITY = 3  # steps per row of a time that is pieced together from unnamed columns


class TimeColumns(NamedTuple):
    columns: list[int]
    redundant: Sequence[int] = ()  # other columns of times, such as the end of each interval


def find_time_columns(sheet: Sheet, options: TableOptions, excluded: set[int], series_indices: Indices) -> TimeColumns:
    candidates = [column for column in range(len(sheet.names)) if column not in excluded]
    if not sheet.may_have_time and not options.time:
        return TimeColumns([])
    finder = _Finder(sheet, candidates, series_indices, options)
    if [name.lower() for name in options.time] == [NO_COLUMN] and NO_COLUMN not in sheet.names:
        return TimeColumns([], finder.datetime_columns)
    if options.time:
        return TimeColumns([find_column(sheet.names, name) for name in options.time], finder.datetime_columns)
    columns = finder.find_datetime() or finder.find_calendar() or finder.find_counter()
    return TimeColumns(columns, finder.datetime_columns)


class _Finder:
    """Works on the first rows of each column."""

    def __init__(self, sheet: Sheet, candidates: list[int], series_indices: Indices, options: TableOptions) -> None:
        self.sheet = sheet
        self.options = options
        self.series_indices = series_indices[:SAMPLE_ROWS]
        self.cells = {column: sheet.columns[column][:SAMPLE_ROWS] for column in candidates}
        numbers = {
            column: convert_to_numbers(cells) for column, cells in self.cells.items() if cells.dtype.kind not in "bMm"
        }
        self.has_content = np.any([~np.isnan(values) for values in numbers.values()], axis=0)
        # A time has no gaps, apart from a few rows that lack one.
        self.numbers = {
            column: values
            for column, values in numbers.items()
            if np.isnan(values[self.has_content]).sum() <= len(values) // 100
        }
        self.datetime_columns = [column for column in candidates if self._holds_timestamps(column)]

    def find_datetime(self) -> list[int]:
        times_of_day = [column for column in self.datetime_columns if holds_times_of_day(self.cells[column])]
        dates = [column for column in self.datetime_columns if column not in times_of_day]
        if not dates:
            return self.find_calendar() or self._choose_one(times_of_day)
        full = [column for column in dates if not self._is_date_only(column)]
        if full:
            return self._choose_one(full)
        date = self._choose_one(dates)
        if self._count_duplicates(self._parse(date)) == 0 and not times_of_day:
            return date
        hours = times_of_day or [column for column in self.numbers if column not in dates and self._holds_hours(column)]
        columns = [*date, *hours[:1]]
        minutes = columns[-1] + 1
        if hours and minutes in self.numbers and self._count_duplicates(self._parse(columns)):
            return [*columns, minutes] if not self._count_duplicates(self._parse([*columns, minutes])) else columns
        return columns

    def find_calendar(self) -> list[int]:
        """Find a year and the columns that divide it: by name in any order, or else by their position after it."""
        named = {get_calendar_part(self.sheet.names[column]): column for column in reversed(self.numbers)}
        columns = list(takewhile(lambda column: column is not None, map(named.get, CALENDAR_PARTS)))
        if len(columns) >= 2 and self._is_valid(self._parse(cast(list[int], columns)), np.inf):
            return cast(list[int], columns)
        for year, values in self.numbers.items():
            if np.all(
                (values == values.round()) & (values >= FIRST_YEAR) & (values <= LAST_YEAR), where=~np.isnan(values)
            ):
                if not self._count_duplicates(pd.Series(values)):
                    continue
                for end in range(year + 2, year + MAX_CALENDAR_COLUMNS + 1):
                    if end - 1 not in self.numbers:
                        break
                    times = self._parse(range(year, end))
                    if self._is_valid(times, MAX_SPARSITY) and self._count_duplicates(times) <= len(times) // 100:
                        return list(range(year, end))
        return []

    def find_counter(self) -> list[int]:
        """Find elapsed time or a count of steps."""
        if len(self.cells) < 2:
            return []
        index_levels = [column for column in self.sheet.index_columns if column in self.numbers]
        names = {column: self.sheet.names[column] for column in self.numbers}
        counters = [column for column in self.numbers if self._is_counter(column)]
        # `T` may name a temperature, and `response_time` a measurement.
        hinted = [
            column
            for column, name in names.items()
            if name in ("t", "T") or (re.search(TIME_HINT, name) and not is_time_name(name))
        ]
        named = [column for column, name in names.items() if is_time_name(name) and column not in hinted]
        named += [column for column in hinted if names[column] != "T" and self._is_monotonic(column)]
        if named:
            return self._choose_one([column for column in named if column in counters] or named)
        if index_levels or (counters[:1] == list(self.cells)[:1] and counters[0] not in hinted):
            return index_levels[-1:] or counters[:1]
        doubtful = [column for column in counters if not self._is_uniform(column)]
        doubtful += [column for column in hinted if column not in counters and self._fills_grid(column)]
        if doubtful:
            name = self.sheet.names[doubtful[0]]
            raise InputError(
                f"{name!r} may be the time. If it is, add ",
                Option("time", name),
                ". If the rows are consecutive steps, add ",
                Option("time", NO_COLUMN),
                ".",
            )
        return []

    def _holds_timestamps(self, column: int) -> bool:
        if holds_datetimes(self.cells[column]):
            return True
        if column not in self.numbers or np.isnan(self.numbers[column]).all():
            cells = self.cells[column]  # 18.00.00 has the form of a date, but is none
            is_text = cells.dtype.kind == "O" and bool(np.isnan(convert_to_numbers(cells)).all())
            return is_text and holds_times_of_day(cells)
        if (times := parse_compact(self.cells[column])) is not None:
            return bool(np.fmin.reduce(self.numbers[column]) > 1e7) or (
                self._is_valid(times, MAX_SPARSITY) and times.nunique() > 2
            )
        is_plausible = is_time_name(self.sheet.names[column]) or self._is_counter(column)
        return find_epoch_unit(self.numbers[column]) is not None and is_plausible

    def _choose_one(self, columns: list[int]) -> list[int]:
        """Return one of `columns`, if all give the same intervals but for daylight saving."""
        if len(columns) > 1:
            times = [self._parse([column]) for column in columns]
            columns = [
                column for column, values in zip(columns, times, strict=True) if values.nunique() > 1
            ] or columns[:1]
            first, *others = (self._parse([column]) for column in columns)
            offset_limit = pd.Timedelta(hours=1) if first.dtype.kind == "M" else 0
            if any(
                other.dtype.kind != first.dtype.kind or np.ptp((other - first).dropna()) > offset_limit
                for other in others
            ):
                named = [column for column in columns if self.sheet.names[column].lower() in TIME_NAMES]
                if len(named) != 1:
                    names = ", ".join(self.sheet.names[column] for column in columns)
                    raise InputError(f"The time may be any of: {names}. Name it with ", Option("time"), ".")
                return named
            columns = sorted(columns, key=lambda column: self._count_duplicates(self._parse([column])))
        return columns[:1]

    def _parse(self, columns: Iterable[int]) -> pd.Series:
        columns = list(columns)
        names = [self.sheet.names[column] for column in columns]
        readings = parse_times([self.cells[column] for column in columns], names, self.options)
        return max(readings.values(), key=lambda times: times.count())

    def _is_date_only(self, column: int) -> bool:
        times = self._parse([column]).dropna()
        return times.dtype.kind == "M" and bool((times == times.dt.normalize()).all())

    def _holds_hours(self, column: int) -> bool:
        """Return whether the column is named as hours are, or divides a whole day evenly."""
        offsets = cast(pd.Series, parse_time_of_day([self.cells[column]]))
        if offsets.count() < np.count_nonzero(~np.isnan(self.numbers[column])):
            return False
        name = self.sheet.names[column]
        intervals = np.diff(np.unique(offsets.dropna())) / np.timedelta64(1, "s")
        divides_day = len(intervals) > 1 and np.ptp(intervals) < 2 and round(DAY / intervals[0]) == len(intervals) + 1
        return get_calendar_part(name) == "hour" or (is_time_name(name) and len(name) > 1) or bool(divides_day)

    def _is_valid(self, times: pd.Series, max_sparsity: float) -> bool:
        has_time = times.notna().to_numpy()
        if has_time.mean() < 0.9:
            return False
        _, series_indices = np.unique(self.series_indices[has_time], return_inverse=True)
        grid = infer_time_grid(times[has_time], series_indices, None)
        return bool(pd.Series(grid.ticks).groupby(series_indices).max().sum() <= max_sparsity * len(times))

    def _count_duplicates(self, times: pd.Series) -> int:
        return int(pd.DataFrame({"time": times, "series": self.series_indices}).dropna().duplicated().sum())

    def _get_intervals(self, column: int) -> Floats:
        intervals = pd.Series(self.numbers[column]).dropna()
        return intervals.groupby(self.series_indices[intervals.index]).diff().dropna().to_numpy().astype(np.float64)

    def _is_monotonic(self, column: int) -> bool:
        intervals = self._get_intervals(column)
        return bool((intervals > 0).all() or (intervals < 0).all())

    def _fills_grid(self, column: int) -> bool:
        """Return whether the column, once sorted, would be a time without duplicates and with few absent steps."""
        values = pd.Series(self.numbers[column])
        return (
            not self._count_duplicates(values)
            and self._is_valid(values, MAX_SPARSITY)
            and _are_regular(np.diff(np.sort(values.dropna())))
        )

    def _is_uniform(self, column: int) -> bool:
        intervals = self._get_intervals(column)
        return bool(np.ptp(intervals) <= JITTER * np.abs(intervals).min())

    def _is_counter(self, column: int) -> bool:
        """Return whether the column is monotonic and mostly advances by one step, and otherwise by several."""
        intervals = np.abs(self._get_intervals(column))
        is_unnamed = self.sheet.names[column] == "column 1" or self.sheet.names[column].startswith("Unnamed: ")
        if len(intervals) < (1 if is_unnamed and self.sheet.has_header else MIN_UNNAMED_ROWS) or not self._is_monotonic(
            column
        ):
            return False
        if is_unnamed and self.sheet.has_header:
            return True
        return _are_regular(intervals) and not np.isnan(convert_to_numbers(self.sheet.columns[column])).any()


def _are_regular(intervals: Floats) -> bool:
    if not len(intervals) or not intervals.all():
        return False
    counts = intervals / infer_step(intervals)
    return bool(np.mean(counts.round() == 1) >= MIN_REGULAR_FRACTION and not find_irregular_intervals(counts).any())
