"""Sentinel values that mark a gap, and values that no imputer could use."""

import re
from itertools import takewhile

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.errors import InputError, Option
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.markers import NO_SENTINELS, Markers
from tfdbench.tables.numbers import NumericColumn, parse_marker

MAX_MAGNITUDE = 1e100  # squares and their sums must stay finite, and above 0
MIN_DISTINCT_VALUES = 4  # a column with fewer is a flag or a code
TAIL_LENGTH = 10
HUGE = 1e19
_INTEGER_LIMITS = [
    sign * (2**bits - offset) for bits in (7, 8, 15, 16, 31, 32) for sign in (1, -1) for offset in (0, 1)
]


def mask_sentinels(sheet: Sheet, column: int, numbers: NumericColumn, markers: Markers) -> NumericColumn:
    """Set the declared sentinels to NaN, and reject a value that looks like an undeclared one."""
    values, name = numbers.values, sheet.names[column]
    marker_counts = dict(numbers.marker_counts)
    for text in sorted(markers.gaps):
        number = parse_marker(text, numbers.number_format.mark)
        with np.errstate(over="ignore"):
            is_marker = (values == number) | (values == float(np.float32(number)))
        if is_marker.any():
            marker_counts[text] = marker_counts.get(text, 0) + int(is_marker.sum())
            values[is_marker] = np.nan
    observed = values[~np.isnan(values)]
    magnitude = np.abs(observed).max(initial=0)
    if magnitude > MAX_MAGNITUDE or 0 < magnitude < 1 / MAX_MAGNITUDE:
        row = int(np.nanargmax(np.abs(values)))
        raise InputError(
            f"{sheet.format_cell(column, row)} is outside the magnitudes that can be imputed, "
            f"{1 / MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}. If it marks a gap, add ",
            Option("missing", f"{name}={_format_value(values[row], numbers)}"),
            ".",
        )
    if markers.checks_sentinels and (value := _find_suspect_value(observed)) is not None:
        row_numbers = sheet.row_numbers[values == value]
        raise InputError(
            f"{value:.15g} lies far from the other values of {name!r}, and fills {len(row_numbers):,} of its cells "
            f"from row {row_numbers[0]}. If it marks a gap, add ",
            Option("missing", f"{name}={_format_value(value, numbers)}"),
            ". If it is a measurement, add ",
            Option("missing", f"{name}={NO_SENTINELS}"),
            ".",
        )
    return numbers._replace(marker_counts=marker_counts)


def _format_value(value: float, numbers: NumericColumn) -> str:
    return repr(float(value)).removesuffix(".0").replace(".", numbers.number_format.mark)


def _is_code(value: float) -> bool:
    return (
        bool(re.fullmatch(r"-?(99+(\.9+)?|9\.99+|8888+|7777+)", f"{value:.7g}"))
        or value in _INTEGER_LIMITS
        or abs(value) >= HUGE
    )


def _find_suspect_value(observed: Floats) -> float | None:
    distinct, counts = np.unique(observed, return_counts=True)
    for sign in (-1, 1):  # with sign 1, the values ascend towards the end that is examined
        values, value_counts = (sign * distinct)[::sign], counts[::sign]
        code_count = sum(1 for _ in takewhile(_is_code, sign * values[:-TAIL_LENGTH:-1]))
        for suspect_count in range(1, max(code_count, 1) + 1):  # one code may hide behind another
            others = values[:-suspect_count]
            if len(others) < MIN_DISTINCT_VALUES:
                break
            value, count = sign * values[-suspect_count], value_counts[-suspect_count]
            distance, spread = values[-suspect_count] - others[-1], others[-1] - others[0]
            tail_spread = others[-1] - others[-min(TAIL_LENGTH, len(others))]
            is_only_negative = value < 0 and others[-1] <= 0
            is_isolated = distance > min(spread, max(10 * tail_spread, spread / 20)) or (
                is_only_negative and value <= -99
            )
            is_frequent_negative = value < 0 and value == round(value) and count >= max(3, len(observed) / 100)
            if code_count and is_isolated and not (abs(value) >= HUGE and distance < 1e3 * spread):
                return float(value)
            if is_frequent_negative and (
                distance > spread / 2 or (is_only_negative and (count > len(observed) / 4 or value <= -99))
            ):
                return float(value)
    # A code inside the range of the values shows only by how often it occurs.
    is_repeated = (counts >= max(3, 20 * np.median(counts) if counts.size else 0)) & (distinct <= -999)
    return next((float(value) for value in distinct[is_repeated] if _is_code(value)), None)
