"""Which series each row belongs to, and the check that a table without an id holds only one."""

from collections.abc import Iterable
from functools import reduce
from itertools import chain, combinations

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats, Indices
from tfdbench.errors import InputError, Option
from tfdbench.options import TableOptions
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.markers import find_column
from tfdbench.tables.numbers import convert_to_text
from tfdbench.tables.time_columns import NO_COLUMN
from tfdbench.tables.time_values import get_calendar_part, holds_datetimes

MIN_ROWS_PER_SERIES = 3
MAX_WITHIN_CHANGE_RATIO = 0.3
CALENDAR_CYCLES = (7, 12, 24)


def find_id_columns(sheet: Sheet, options: TableOptions) -> list[int]:
    """Return the named columns, or else the levels of a multi-level index other than its time."""
    if [name.lower() for name in options.id] == [NO_COLUMN] and NO_COLUMN not in sheet.names:
        return []
    if options.id:
        return [find_column(sheet.names, name) for name in options.id]
    if sheet.default_id:
        return [find_column(sheet.names, sheet.default_id)]
    levels = list(sheet.index_columns)
    if len(levels) < 2 or {get_calendar_part(sheet.names[level]) for level in levels} >= {"year", "month"}:
        return []
    time_levels = [
        level for level in levels if sheet.names[level] in options.time or holds_datetimes(sheet.columns[level])
    ]
    has_time_column = any(holds_datetimes(sheet.columns[column]) for column in range(len(sheet.names))) or options.time
    last = [] if has_time_column else levels[-1:]
    return [level for level in levels if level not in time_levels + last]


def number_series(sheet: Sheet, id_columns: list[int]) -> tuple[Indices, list[str]]:
    """Return each row's series and the series' names, numbered independently of the order of the rows."""
    if not id_columns:
        return np.zeros(len(sheet.row_numbers), dtype=np.int64), [""]
    first, *others = (convert_to_text(sheet.columns[column]) for column in id_columns)
    codes, keys = pd.factorize(reduce(lambda joined, text: joined + "\0" + text, others, first))
    order = sorted(range(len(keys)), key=lambda code: (len(keys[code]), keys[code]))
    return np.argsort(order)[codes], [keys[code].replace("\0", ", ") for code in order]


def require_one_series(sheet: Sheet, columns: list[int], steps: Indices, values: Floats, has_time: bool) -> None:
    """Reject a table in which one of `columns` seems to tell series apart. `steps` ranks its rows by time."""
    order = np.argsort(steps, kind="stable")
    for column in columns:
        cells = sheet.columns[column]
        if cells.dtype.kind in "bMm":
            continue
        labels, names = pd.factorize(convert_to_text(cells))
        if 2 <= len(names) <= len(labels) / MIN_ROWS_PER_SERIES and "" not in names:
            labels = labels[order]
            if _is_interleaved(labels, values[order]) or _is_stacked(labels, values[order], has_time):
                has_repeats = steps.max() + 1 < len(steps)
                id_columns = (has_repeats and find_separating_columns(sheet, columns, steps)) or [column]
                id_names = [sheet.names[id_column] for id_column in id_columns]
                raise InputError(
                    f"The table seems to hold several series, told apart by {' and '.join(map(repr, id_names))}. "
                    "If so, add ",
                    Option("id", id_names),
                    ". If it is one series, add ",
                    Option("id", NO_COLUMN),
                    ".",
                )


def find_separating_columns(sheet: Sheet, columns: Iterable[int], steps: Indices) -> list[int]:
    """Return the fewest of `columns`, at most two, that give rows of the same step different labels."""
    labels = {column: pd.factorize(convert_to_text(sheet.columns[column]))[0] for column in columns}
    labels = {column: codes for column, codes in labels.items() if 0 < codes.max() < len(steps) / 2}
    for candidates in chain(combinations(labels, 1), combinations(list(labels)[:10], 2)):
        if not pd.DataFrame(np.column_stack([steps, *(labels[column] for column in candidates)])).duplicated().any():
            return list(candidates)
    return []


def _is_interleaved(labels: Indices, values: Floats) -> bool:
    """Return whether the labels take turns, or alternate while each one's values are far closer to each other."""
    if np.mean(np.diff(labels) != 0) < 0.5:
        return False
    count = labels.max() + 1
    if count not in CALENDAR_CYCLES and np.mean(labels[count:] == labels[:-count]) > 0.9:
        return True
    frame = pd.DataFrame(values)
    ratios = frame.groupby(labels).diff().abs().mean() / frame.diff().abs().mean()
    return count not in CALENDAR_CYCLES and bool((ratios < MAX_WITHIN_CHANGE_RATIO).mean() >= 0.5)


def _is_stacked(labels: Indices, values: Floats, has_time: bool) -> bool:
    """Return whether each label is one block of rows, and a fill would cross a boundary or a counter restarts."""
    boundaries = np.flatnonzero(np.diff(labels))
    if len(boundaries) != labels.max():
        return False
    changes = np.diff(values, axis=0)
    is_counter = (np.delete(changes, boundaries, axis=0) > 0).all(axis=0) & (changes[boundaries] < 0).all(axis=0)
    return bool(np.isnan(changes[boundaries]).any() or (is_counter.any() and not has_time))
