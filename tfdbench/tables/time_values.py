"""The times that one or several columns give. NaT or NaN marks a row that cannot be read."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats
from tfdbench.options import TableOptions
from tfdbench.tables.datetimes import PLACEHOLDER_DATE, looks_like_times, parse_datetimes
from tfdbench.tables.frequency import HOUR
from tfdbench.tables.numbers import convert_to_numbers, convert_to_text

FIRST_EPOCH_SECOND = 6e8  # 1989
LAST_EPOCH_SECOND = 4e9  # 2096
EPOCH_UNITS = (1, 10**3, 10**6, 10**9)  # per second
_COMPACT = r"(19|20)\d\d[01]\d([0-3]\d([0-2]\d([0-5]\d){0,2})?)?"
CALENDAR_PARTS = ("year", "month", "day", "hour", "minute", "second")
_TIME_OF_DAY = r"(?i)(\d+(:\d\d){1,2}([.,]\d+)?|\d\d?[.h]\d\d(\.\d\d)?|\d\d?)\s*([ap]\.?m\.?)?"
_PART_NAMES = {
    "year": r"y+|yr|year", "month": r"mo|mon|mnth|month", "day": r"d+|dy|day", "hour": r"h+|hr|hour",
    "minute": r"mi|mn|min|minute", "second": r"s+|sec|second",
}  # fmt: skip


def parse_times(columns: Sequence[pd.Series], names: Sequence[str], options: TableOptions) -> dict[str, pd.Series]:
    """Return the times under each order of day and month that the first column may have."""
    first, *others = columns
    if not others:
        return _parse_column(first, options)
    if holds_datetimes(first) or parse_compact(first) is not None:
        offsets = parse_time_of_day(others)
        return {order: dates + offsets for order, dates in _parse_column(first, options).items()}
    return {"": parse_calendar(list(map(convert_to_numbers, columns)), names)}


def holds_datetimes(cells: pd.Series) -> bool:
    return cells.dtype.kind in "Mm" or (
        cells.dtype.kind not in "fiub" and looks_like_times(convert_to_text(cells[:1000]))
    )


def holds_times_of_day(cells: pd.Series) -> bool:
    text = convert_to_text(cells[:1000])
    text = text[text != ""]
    has_zeros = text.str.startswith("00").any() or text.str.endswith("00").any()
    is_date = text.str.fullmatch(r"\d\d?\.\d\d\.\d\d") & (not has_zeros)
    return cells.dtype.kind == "m" or bool(len(text) and (text.str.fullmatch(_TIME_OF_DAY) & ~is_date).mean() > 0.5)


def parse_compact(cells: pd.Series) -> pd.Series | None:
    """Return times written as 20240131 or 202401310930, if all are."""
    for text in (convert_to_text(part).str.removesuffix(".0") for part in (cells[:100], cells)):
        if not text[text != ""].str.fullmatch(_COMPACT).all() or not text.str.len().max():
            return None
    times = pd.to_datetime(text, format="%Y%m%d%H%M%S"[: text.str.len().max() - 2], errors="coerce")
    return times if times.count() == (text != "").sum() else None


def find_epoch_unit(values: Floats) -> int | None:
    """Return the units per second in which all `values` are recent Unix times, if there is one."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return next(
        (unit for unit in EPOCH_UNITS if FIRST_EPOCH_SECOND <= low / unit <= high / unit <= LAST_EPOCH_SECOND), None
    )


def get_calendar_part(name: str) -> str | None:
    return next(
        (part for part, pattern in _PART_NAMES.items() if re.fullmatch(pattern, name.lower().strip("# "))), None
    )


def parse_calendar(parts: Sequence[Floats], names: Sequence[str]) -> pd.Series:
    """Read a year and what follows it: month and day, or day of the year, and then the time of day.

    Of the readings that are valid, the one that spans the least time is right, since a wrong one leaves holes.
    """
    year, second, *rest = parts
    january = pd.to_datetime(pd.DataFrame({"year": year, "month": 1, "day": 1}), errors="coerce")
    readings = []
    if not re.search("doy|day|jul|week", names[1].lower()):
        month = 3 * second - 2 if re.fullmatch("q|qtr|quarter", names[1].lower()) else second
        dates = pd.to_datetime(
            pd.DataFrame({"year": year, "month": month, "day": rest[0] if rest else 1}), errors="coerce"
        )
        readings.append(dates + parse_time_of_day(list(map(pd.Series, rest[1:]))))
    if "week" in names[1].lower():
        monday = january + pd.to_timedelta((3 - january.dt.day_of_week) % 7 - 3, unit="D")
        readings.append(
            monday + pd.to_timedelta(np.where((second >= 1) & (second <= 53), 7 * (second - 1), np.nan), unit="D")
        )
    elif get_calendar_part(names[1]) != "month":
        days = pd.to_timedelta(np.where((second >= 1) & (second < 367), second - 1, np.nan), unit="D")
        readings.append(january + days + parse_time_of_day(list(map(pd.Series, rest))))
    return min(readings, key=lambda times: (times.isna().sum(), _measure_sparsity(times)))


def parse_time_of_day(columns: Sequence[pd.Series]) -> pd.Series | pd.Timedelta:
    """Read 09:30, or 930, or hours followed by columns of minutes and seconds."""
    if not columns:
        return pd.Timedelta(0)
    first = columns[0]
    if first.dtype.kind == "m":
        return first
    hours, *smaller = map(convert_to_numbers, columns)
    fractions = hours % 1
    is_decimal_clock = (
        first.dtype.kind not in "fiu"
        and np.fmax.reduce(fractions) < 0.6
        and np.isin((fractions * 100).round(), (15, 30, 45)).any()
    )
    if holds_datetimes(first) or is_decimal_clock or np.isnan(hours).all():
        text = convert_to_text(first).str.replace(r"^(\d+)$", r"\1:00", regex=True)
        text = text.str.replace(r"^(\d+)\.(\d\d)\.", r"\1:\2:", regex=True)  # or 18.00.00 would be read as a date
        return next(iter(parse_datetimes(text, "ymd").values())) - PLACEHOLDER_DATE
    if np.fmax.reduce(hours) >= 100 and not smaller:
        hours, *smaller = np.divmod(hours, 100)
    seconds = np.where((hours >= 0) & (hours <= 24), hours * HOUR, np.nan)
    for values, unit in zip(smaller, (60, 1), strict=False):
        seconds = seconds + np.where((values >= 0) & (values < 60), values * unit, np.nan)
    return pd.Series(pd.to_timedelta(seconds.round(3), unit="s"))


def _measure_sparsity(times: pd.Series) -> float:
    intervals = np.diff(np.unique(times.dropna())) / np.timedelta64(1, "s")
    return round(intervals.mean() / intervals.min(), 0) if len(intervals) else 0


def _parse_column(cells: pd.Series, options: TableOptions) -> dict[str, pd.Series]:
    if cells.dtype.kind == "M":
        local = cells.dt.tz_localize(None)  # days and months are regular in local time, and shorter steps in UTC
        is_subdaily = cells.dt.tz and (local - local.dt.normalize()).nunique() > 1
        return {"": cells.dt.tz_convert(None) if is_subdaily else local}
    if cells.dtype.kind == "m":
        return {"": PLACEHOLDER_DATE + cells}
    if (compact := parse_compact(cells)) is not None:
        return {"": compact}
    if holds_datetimes(cells):
        return parse_datetimes(convert_to_text(cells), options.date_order)
    values = convert_to_numbers(cells)
    has_numeric_freq = options.freq and options.freq.replace(".", "").isdigit()
    if (unit := find_epoch_unit(values)) and not has_numeric_freq:
        return {"": pd.Series(pd.to_datetime((values * (1e6 / unit)).round(), unit="us"))}
    return {"": pd.Series(values).where(np.abs(values) < 1e30)}
