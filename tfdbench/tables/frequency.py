"""Infer the frequency of a table, and place the rows of each series on a regular time grid."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.errors import InputError, Option

JITTER = 0.02  # of a step
HOUR = 3600.0
DAY = 24 * HOUR
MONTH = 365.25 * DAY / 12
MAX_DAY_OF_MONTH_SHIFT = 5  # a business month starts or ends within a few days of the calendar's
_ROUND_SECONDS = np.outer([1e-3, 1, 60], [1, 2, 5, 10, 15, 20, 30]).ravel().tolist()
_ROUND_SECONDS += [0.05, 0.1, 0.2, 0.5, *(hours * HOUR for hours in (1, 2, 3, 4, 6, 12, 24, 168))]


class TimeGrid(NamedTuple):
    ticks: Floats  # each row's whole number of steps since its series began
    step: float
    unit: str  # "s", "month", "row", or "" for numbers
    origins: Floats  # the time of each series' first row, in steps
    irregular_row: int | None = None  # the first row that lies between two steps

    @property
    def step_seconds(self) -> float | None:
        return {"s": self.step, "month": self.step * MONTH}.get(self.unit)

    def count_steps(self, limit: str) -> float:
        """Return the steps in `limit`, the `max_gap` option: a number of steps, or a duration."""
        if limit.isdigit() and int(limit):
            return int(limit)
        if self.step_seconds and (seconds := parse_seconds(limit)):
            return seconds / self.step_seconds + 1e-6
        alternative = ", or a duration such as 6h" if self.step_seconds else ""
        raise InputError(Option("max_gap", limit), f" is not a number of steps above 0{alternative}.")

    def list_periods(self) -> list[int]:
        """Return the two shortest of a day, a week and a year that have several steps, in steps."""
        lengths = [length / (self.step_seconds or np.inf) for length in (DAY, 7 * DAY, 12 * MONTH)]
        return [round(steps) for steps in lengths if steps > 2.5 and abs(steps / round(steps) - 1) < 0.005][:2]

    def format_step(self) -> str:
        if self.unit != "s":
            return f"{self.step:g} {self.unit}".strip()
        sizes = {"D": DAY, "h": HOUR, "min": 60, "s": 1}
        unit = next((name for name, size in sizes.items() if self.step % size == 0), "s")
        return f"{self.step / sizes[unit]:g}{unit}"

    def format_freq(self) -> str:
        """Return the step as a value of the `freq` option."""
        return f"{self.step:g}MS" if self.unit == "month" else self.format_step()


def parse_seconds(text: str) -> float | None:
    """Return the seconds in a duration such as `15min`, or None if `text` is not a positive one with a unit."""
    with suppress(ValueError):
        seconds = pd.Timedelta(text if text[:1].isdigit() else "1" + text).total_seconds()
        if seconds > 0 and re.search("[a-zA-Z:]", text):
            return seconds
    return None


def convert_to_seconds(times: pd.Series) -> Floats:
    return times.to_numpy("datetime64[us]").astype(np.int64) / 1e6


def infer_time_grid(times: pd.Series, series_indices: Indices, freq: str | None) -> TimeGrid:
    """Return the grid of `times`, which are numbers or timestamps, in any order."""
    values, unit = (convert_to_seconds(times), "s") if times.dtype.kind == "M" else (times.to_numpy(float), "")
    month_count = _parse_months(freq) if freq else None
    if unit and (month_count or (freq is None and _is_monthly(times))):
        values, unit = (12 * times.dt.year + times.dt.month - 1).to_numpy(float), "month"
    if freq is not None:
        step = month_count if month_count and unit else _parse_freq(freq, unit)
        ticks = np.floor(values / step + 1e-6)
        origins = pd.Series(ticks).groupby(series_indices).min().to_numpy()
        return TimeGrid(ticks - origins[series_indices], step, unit, origins)

    order = np.lexsort((values, series_indices))
    is_first = np.diff(series_indices[order], prepend=-1) != 0
    intervals = np.where(is_first, 0, np.diff(values[order], prepend=0))
    whole_days = (intervals / DAY).round() * DAY
    is_daily = np.isin(np.abs(intervals - whole_days), (0, HOUR)).all() and (whole_days[intervals > 0] > 0).all()
    if unit == "s" and is_daily:
        intervals = whole_days  # a day has 23 or 25 hours at a daylight saving transition
    step = infer_step(intervals[intervals > 0])
    counts = intervals / step
    is_irregular = find_irregular_intervals(counts)
    cumulative_counts = counts.round().cumsum()
    ticks = np.empty(len(order))
    ticks[order] = cumulative_counts - cumulative_counts[is_first][is_first.cumsum() - 1]
    irregular_row = int(order[is_irregular.argmax()]) if is_irregular.any() else None
    return TimeGrid(ticks, step, unit, values[order][is_first] / step, irregular_row)


def find_irregular_intervals(step_counts: Floats) -> Mask:
    return np.abs(step_counts - step_counts.round()) > JITTER + 1e-4 * step_counts  # a long one multiplies any rounding


def infer_step(intervals: Floats) -> float:
    """Return the shortest common interval. Longer ones are absent rows, and rare shorter ones are errors."""
    if not len(intervals):
        return 1.0
    intervals = np.sort(intervals)
    similar_counts = np.searchsorted(intervals, intervals * (1 + 2 * JITTER), side="right") - np.arange(len(intervals))
    first = int((similar_counts >= similar_counts.max() / 5).argmax())
    similar = intervals[first : first + similar_counts[first]]
    is_uniform = np.ptp(similar) < 1e-3 * similar[0]
    return float(f"{similar.mean() if is_uniform else np.median(similar):.9g}")


def suggest_freq(times: pd.Series, series_indices: Indices) -> str:
    """Return a round step near the median interval of irregular `times`."""
    is_dated = times.dtype.kind == "M"
    values = pd.Series(convert_to_seconds(times) if is_dated else times.to_numpy(float)).sort_values()
    intervals = values.groupby(series_indices[values.index]).diff()
    interval = float(intervals[intervals > 0].median())
    if not is_dated:
        return f"{interval:.2g}"
    if interval > 0.8 * MONTH:
        return f"{max(1, round(interval / MONTH))}MS"
    step = min(_ROUND_SECONDS, key=lambda seconds: abs(np.log(seconds / interval)))
    return TimeGrid(np.zeros(0), step, "s", np.zeros(0)).format_step()


def _is_monthly(times: pd.Series) -> bool:
    days = times.dt.normalize()
    intervals = np.diff(np.unique(days)) / np.timedelta64(1, "D")
    if not len(intervals) or intervals.min() < 28 - MAX_DAY_OF_MONTH_SHIFT or (times - days).nunique() > 1:
        return False
    shifts = [np.ptp(day) for day in (times.dt.day, times.dt.days_in_month - times.dt.day)]
    return bool(min(shifts) == 0 or (min(shifts) <= MAX_DAY_OF_MONTH_SHIFT and np.ptp(intervals) > 0))


def _parse_months(freq: str) -> int | None:
    match = re.fullmatch(r"([1-9]\d*)? ?(?:(MS|ME|M|months?)|(Q[SE]?)|Y[SE]?|years?)", freq)
    return int(match[1] or 1) * (1 if match[2] else 3 if match[3] else 12) if match else None


def _parse_freq(freq: str, unit: str) -> float:
    with suppress(ValueError):
        step = parse_seconds(freq) if unit else float(freq)
        if step and 0 < step < np.inf:
            return step
    example = "a duration such as 15min, 1h or 1D, or MS for months" if unit else "a number above 0"
    raise InputError(Option("freq", freq), f" is not {example}.")
