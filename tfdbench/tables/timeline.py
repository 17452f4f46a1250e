"""Parse a table's time columns into a time grid."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tfdbench.arrays import Indices
from tfdbench.errors import InputError, Option
from tfdbench.options import TableOptions
from tfdbench.tables.datetimes import PLACEHOLDER_DATE
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.frequency import DAY, HOUR, JITTER, TimeGrid, convert_to_seconds, infer_time_grid, suggest_freq
from tfdbench.tables.time_columns import NO_COLUMN
from tfdbench.tables.time_values import parse_times

MIN_SPARSITY_RATIO = 3  # by which a wrong date order must scatter the rows to be ruled out
AUTUMN_MONTHS = (3, 4, 9, 10, 11)  # of either hemisphere


class Timeline(NamedTuple):
    times: pd.Series  # numbers or timestamps
    grid: TimeGrid


def make_row_timeline(series_indices: Indices) -> Timeline:
    positions = pd.Series(series_indices).groupby(series_indices).cumcount()
    return Timeline(
        positions, TimeGrid(np.asarray(positions, dtype=float), 1, "row", np.zeros(series_indices.max() + 1))
    )


def parse_timeline(sheet: Sheet, columns: list[int], series_indices: Indices, options: TableOptions) -> Timeline:
    def format_row(row: int) -> str:
        return " and ".join(sheet.format_cell(column, row) for column in columns)

    cells = [sheet.columns[column] for column in columns]
    readings = parse_times(cells, [sheet.names[column] for column in columns], options)
    best = max(readings.values(), key=lambda times: times.count())
    if best.isna().any():
        raise InputError(f"{format_row(int(best.isna().argmax()))} cannot be read as a time like the others.")
    timelines = {}
    for order, times in readings.items():
        if times.notna().all():
            times = _undo_autumn_repeats(times, series_indices)
            timelines[order] = Timeline(times, infer_time_grid(times, series_indices, options.freq))
    timeline = _select_densest(list(timelines.values()))
    if timeline is None:
        first, *others = (candidate.times for candidate in timelines.values())
        row = int(np.any([times != first for times in others], axis=0).argmax())
        message = f"{format_row(row)} is valid in the date orders {' and '.join(timelines)}. Choose one with "
        raise InputError(message, Option("date_order"), ".")
    times = timeline.times
    if times.dtype.kind == "M" and not series_indices.any() and times.min().normalize() == PLACEHOLDER_DATE:
        is_rollover = np.diff(convert_to_seconds(times)) < -DAY / 2
        if is_rollover.sum() == 1:
            message = f"{format_row(int(is_rollover.argmax()) + 1)} seems to be on the next day. Add a date column to "
            raise InputError(message, Option("time"), ", or number the rows with ", Option("time", NO_COLUMN), ".")
    return timeline


def require_regular(sheet: Sheet, columns: list[int], timeline: Timeline, series_indices: Indices) -> None:
    if (row := timeline.grid.irregular_row) is not None:
        cells = " and ".join(sheet.format_cell(column, row) for column in columns)
        raise InputError(
            f"The time {cells} is not a multiple of the inferred frequency {timeline.grid.format_step()}. "
            "To average the rows within each step, add ",
            Option("freq", suggest_freq(timeline.times, series_indices)),
            ". If the rows are consecutive steps, add ",
            Option("time", NO_COLUMN),
            ".",
        )


def _undo_autumn_repeats(times: pd.Series, series_indices: Indices) -> pd.Series:
    """Where a series' local time goes back by an hour on an autumn weekend night, continue counting forwards."""
    if times.dtype.kind != "M":
        return times
    intervals = pd.Series(convert_to_seconds(times)).groupby(series_indices).diff()
    step = intervals.median()
    if not 0 < abs(step) <= HOUR:
        return times
    is_repeat = (intervals - step + np.sign(step) * HOUR).abs() < JITTER * abs(step)
    is_in_order = (intervals * step > 0) | intervals.isna()
    if not is_repeat.any() or not (is_repeat | is_in_order).all():
        return times
    repeats = times[is_repeat]
    is_autumn_night = repeats.dt.month.isin(AUTUMN_MONTHS) & (repeats.dt.day_of_week == 6) & (repeats.dt.hour <= 4)
    if not is_autumn_night.all():
        return times
    return times + pd.to_timedelta(np.sign(step) * is_repeat.groupby(series_indices).cumsum(), unit="h")


def _select_densest(timelines: list[Timeline]) -> Timeline | None:
    """Return the timeline with far fewer steps, since a wrong date order scatters the rows; None if there is none."""
    regular = [timeline for timeline in timelines if timeline.grid.irregular_row is None] or timelines[:1]
    best, *others = sorted(regular, key=lambda timeline: timeline.grid.ticks.max())
    for _, grid in others:
        is_same = np.array_equal(grid.ticks, best.grid.ticks) and grid.format_step() == best.grid.format_step()
        if not is_same and grid.ticks.max() < MIN_SPARSITY_RATIO * best.grid.ticks.max():
            return None
    return best
