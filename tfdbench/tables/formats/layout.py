"""Find the table among rows of text: the main block of rows with one shape, and the row that names its fields."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tfdbench.arrays import Indices, Mask
from tfdbench.errors import InputError
from tfdbench.tables.datetimes import MONTH_NAMES, is_time_name, looks_like_times
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.markers import GAP_WORDS
from tfdbench.tables.number_format import TEXT_DTYPE

HEAD_ROWS = 500  # in which the table must begin
HEADING_ROWS = 5
MIN_TIME_HEADINGS = 3
TAIL_ROWS = 100  # in which it must end
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[-+]?([\d.,'’\s]*\d[\d.,]*(e[-+]?\d+)?|inf(inity)?)\s?([%€$£]|°[cf]?)?[-)]?")  # noqa: RUF001
_MONTH_NAME = re.compile(rf"({MONTH_NAMES})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?")
_LETTERS_OF_TIMES = re.compile(
    rf"\b({MONTH_NAMES}|mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(t|z|h|st|nd|rd|th)(?![a-z])|[wq](?=\d)|[ap]\.?m\b|utc|gmt|\bto\b"
)


class Kind(IntEnum):
    EMPTY = 0  # or a marker of a gap
    NUMBER = 1
    TIME = 2
    WORD = 3


class Layout(NamedTuple):
    header: int | None
    rows: Indices  # of data


def find_layout(grid: pd.DataFrame, has_content: Mask, markers: frozenset[str], header: int | None = None) -> Layout:
    """Find the header, unless it is given. Empty rows within the data are kept, since they may be gaps."""
    content_rows = np.flatnonzero(has_content)
    if not len(content_rows):
        raise InputError("The file is empty.")
    rows = content_rows if header is None else content_rows[content_rows >= header]
    rows = np.union1d(rows[:HEAD_ROWS], rows[-TAIL_ROWS:])
    cells = grid.take(rows).to_numpy()
    kinds = np.array([[_classify_cell(cell.strip().lower(), markers) for cell in row] for row in cells])
    column_kinds = _find_column_kinds(kinds if header is None else kinds[1:])
    is_value_column = np.isin(column_kinds, (Kind.NUMBER, Kind.TIME))
    if not is_value_column.any():
        raise InputError("There are no rows of data with numbers.")
    value_kinds = kinds[:, is_value_column]
    matches = value_kinds == column_kinds[is_value_column]
    conflicts = ~matches & (value_kinds != Kind.EMPTY)
    # A label in place of the time marks a heading or a total, whatever the rest of its row holds.
    has_label = (conflicts & (value_kinds == Kind.WORD))[:, column_kinds[is_value_column] == Kind.TIME].any(axis=1)
    is_other = has_label | (conflicts.sum(axis=1) > matches.sum(axis=1))
    is_other |= (
        conflicts[:, 0]
        & (value_kinds[:, 0] == Kind.WORD)
        & is_value_column[0]
        & np.isin(np.arange(len(rows)), (0, len(rows) - 1))
    )
    is_note = ~matches.any(axis=1) & (kinds[:, 0] == Kind.WORD) & (kinds[:, 1:] == Kind.EMPTY).all(axis=1)
    is_data = ~is_other & ~(is_note & (kinds.shape[1] > 1))
    if header is not None or _is_default_header(cells[0].tolist()):
        header_index: int | None = 0
    else:
        header_index = _find_header(cells, kinds, rows, is_data & matches.any(axis=1), is_value_column)

    is_data[: 0 if header_index is None else header_index + 1] = False
    # Under the header, a row of units may have markers only, such as "-".
    is_blank = (
        ~matches.any(axis=1) & (kinds[:, ~is_value_column] == Kind.WORD).any(axis=1) & (column_kinds == Kind.TIME).any()
    )
    data_indices = np.flatnonzero(is_data & ~is_blank)
    if not len(data_indices):
        raise InputError("There are no rows of data.")
    data_rows = np.arange(rows[data_indices[0]], rows[data_indices[-1]] + 1)
    if header_index is None:
        return Layout(None, data_rows)
    names = grid.iloc[int(rows[header_index])]
    key_column = int(is_value_column.argmax())
    similar = grid[grid[key_column].eq(names[key_column]).to_numpy(bool)]
    repeated_headers = similar.index[(similar == names).all(axis=1) & bool(is_other[header_index])]
    return Layout(int(rows[header_index]), data_rows[~np.isin(data_rows, repeated_headers)])


def require_time_along_rows(sheet: Sheet) -> None:
    """Reject a table whose columns are headed by consecutive years, by months or by dates."""
    times = [name for name in sheet.names if _classify_cell(name.lower(), GAP_WORDS) == Kind.TIME]
    has_dates = len(times) >= MIN_TIME_HEADINGS and looks_like_times(pd.Series(times, dtype=TEXT_DTYPE))
    # A row of years has the shape of the data, so it may have been taken for one of the first rows.
    first_rows = (
        zip(*(cells[:HEADING_ROWS].tolist() for cells in sheet.columns), strict=True)
        if all(cells.dtype == TEXT_DTYPE for cells in sheet.columns)
        else ()
    )
    if has_dates or any(map(_holds_consecutive_years, [sheet.names, *first_rows])):
        raise InputError("The time runs across the columns. Reshape the table to have one row for each time step.")


def _holds_consecutive_years(cells: Sequence[str]) -> bool:
    years = [
        int(match[1]) for cell in cells if (match := re.fullmatch(r"[Yy]?(1[89]\d\d|20\d\d)( \[.*)?", cell.strip()))
    ]
    return len(years) >= max(MIN_TIME_HEADINGS, len(cells) / 3) and set(np.abs(np.diff(years))) in ({1}, {5}, {10})


def _classify_cell(cell: str, markers: frozenset[str]) -> Kind:
    if cell in markers:
        return Kind.EMPTY
    if _NUMBER.fullmatch(cell) and not re.fullmatch(r"\d+\.\d+\.\d{2}(\d\d)?\.?", cell):
        return Kind.NUMBER
    is_time = any(map(str.isdigit, cell)) and not any(map(str.isalpha, _LETTERS_OF_TIMES.sub("", cell)))
    return Kind.TIME if is_time or _MONTH_NAME.fullmatch(cell) else Kind.WORD


def _find_column_kinds(kinds: Indices) -> Indices:
    """Return each column's usual kind in the rows that are compatible with the shape that holds the most values."""
    value_counts = np.isin(kinds, (Kind.NUMBER, Kind.TIME)).sum(axis=1)
    if not value_counts.any():
        return np.zeros(kinds.shape[1], dtype=np.int64)
    shapes, shape_indices = np.unique(kinds, axis=0, return_inverse=True)
    shapes = shapes[np.argsort(-np.bincount(shape_indices, value_counts), kind="stable")[:20]]
    is_compatible = ((kinds == shapes[:, None]) | (kinds == Kind.EMPTY) | (shapes[:, None] == Kind.EMPTY)).all(axis=2)
    is_compatible &= value_counts > 0
    block = kinds[is_compatible[np.argmax(is_compatible @ value_counts)]]
    counts = np.array([np.count_nonzero(block == kind, axis=0) for kind in Kind])
    counts[Kind.EMPTY] = 0
    return counts.argmax(axis=0)


def _find_header(
    cells: NDArray[Any], kinds: Indices, rows: Indices, is_data: Mask, is_value_column: Mask
) -> int | None:
    """Return the index of the row that names the fields, in the run of other rows that precedes the most data."""
    is_filled = (kinds != Kind.EMPTY) & is_data[:, None]
    is_used_below = np.logical_or.accumulate(is_filled[::-1])[::-1]

    def score_row(index: int) -> tuple[float, int, bool, bool]:
        names = [cell.strip() for cell in cells[index]]
        data_width = np.flatnonzero(is_used_below[index]).max(initial=0)
        value_names = [names[column] for column in np.flatnonzero(is_value_column[: data_width + 1])]
        is_distinct = len(set(value_names)) > 1 or len(value_names) == 1
        has_words = (kinds[index] >= Kind.TIME).any()
        named_fraction = np.mean([bool(name) for name in value_names]) if is_distinct and has_words else 0
        # A title or a legend may have more fields than the data, and a blank row sets it apart from the table.
        fits_width = not any(names[data_width + 1 :]) or (
            all(names[: data_width + 1]) and Kind.NUMBER not in kinds[index]
        )
        return (
            named_fraction * (1 if fits_width else 0.9),
            int(paragraphs[index]),
            any(map(is_time_name, names)),
            not names[0].startswith("#"),
        )

    paragraphs = np.cumsum(np.diff(rows, prepend=0) > 1)
    starts = np.flatnonzero(np.diff(~is_data, prepend=False) & ~is_data)
    headers: list[int] = []
    for start in starts[starts < HEAD_ROWS]:
        end = start + int(np.argmax(is_data[start:]))
        best = max(range(start, end), key=score_row, default=None)  # the first of equals, since units follow names
        is_new = best is not None and not (headers and (cells[best] == cells[headers[-1]]).all())
        if best is not None and is_new and score_row(best)[0] >= (1 if headers or start else 0.5):
            headers.append(best)
    if not headers:
        return None
    sizes = np.diff([0, *rows[headers], rows[-1] + 1])  # the rows above the first header, and under each
    return None if sizes[1:].max() < is_data[: headers[0]].sum() else headers[int(sizes[1:].argmax())]


def _is_default_header(row: list[str]) -> bool:
    """Return whether `row` is 0, 1, 2..., the header that pandas writes for unnamed columns."""
    numbers = row[1:] if row[0] == "" else row
    return len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]
