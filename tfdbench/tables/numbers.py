"""Which columns hold numbers, and what they are. A cell that could be misread is an error."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.errors import InputError, Option
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.markers import AMBIGUOUS_WORDS, GAP_WORDS, Markers
from tfdbench.tables.number_format import TEXT_DTYPE, NumberFormat

MARKS = ".,"
MAX_EXACT_INTEGER = 2**53
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GROUP_SEPARATORS = f"{_SPACES}'\N{RIGHT SINGLE QUOTATION MARK}"
_AFFIXES = re.compile(rf"([$€£¥][{_SPACES}]?)?.*?([{_SPACES}]?(?:[%€$£]|°[CF]?))?", re.DOTALL)


class NumericColumn(NamedTuple):
    values: Floats
    number_format: NumberFormat
    marker_counts: Mapping[str, int] = {}  # of the cells that were taken as gaps, other than empty ones


class _Parse(NamedTuple):
    """A column parsed with one decimal mark."""

    column: NumericColumn
    is_invalid: Mask


def parse_numeric_columns(
    sheet: Sheet, columns: Sequence[int], markers: Sequence[Markers], mark: str | None
) -> dict[int, NumericColumn]:
    """Parse those of `columns` in which most non-empty cells are numbers."""
    candidates = {}
    for column in columns:
        cells = sheet.columns[column]
        if cells.dtype.kind in "fiu":
            values = cells.to_numpy(np.float64, na_value=np.nan, copy=True)
            candidates[column] = [NumericColumn(values, NumberFormat(None if cells.dtype.kind == "f" else 0))]
        elif cells.dtype.kind not in "bMm" and (
            parses := _parse_text_column(sheet, column, markers[column], mark or MARKS)
        ):
            candidates[column] = parses
    formats = [parses[0].number_format for parses in candidates.values() if len(parses) == 1]
    certain_marks = {number_format.mark for number_format in formats if number_format.decimals}
    parsed = {column: _choose_parse(sheet, column, parses, certain_marks) for column, parses in candidates.items()}
    return {column: numbers for column, numbers in parsed.items() if not _is_identifier(numbers)}


def parse_marker(text: str, mark: str) -> float:
    """Return the number that `text` is in a column with this decimal `mark`, or else with the other one; or NaN."""
    cells = pd.Series([text], dtype=TEXT_DTYPE)
    parses = (_parse_with_mark(cells, candidate) for candidate in (mark, MARKS.replace(mark, "")))
    return next((float(parse.column.values[0]) for parse in parses if not parse.is_invalid[0]), np.nan)


def convert_to_text(cells: pd.Series) -> pd.Series:
    return cells.astype(TEXT_DTYPE).fillna("").str.strip()


def convert_to_numbers(cells: pd.Series) -> Floats:
    """Return plain numbers, with either decimal mark, and NaN for any other cell."""
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(np.float64, na_value=np.nan)
    text = convert_to_text(cells).str.replace(",", ".")
    is_number = text.str.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
    return pa.array(text.where(is_number)).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _is_identifier(numbers: NumericColumn) -> bool:
    """Return whether the column holds integers that are too long for a float to keep their digits."""
    return numbers.number_format.decimals == 0 and bool(np.fmin.reduce(np.abs(numbers.values)) > MAX_EXACT_INTEGER)


def _parse_text_column(sheet: Sheet, column: int, markers: Markers, marks: str) -> list[NumericColumn]:
    text = convert_to_text(sheet.columns[column])
    lower_case = text.str.lower()
    is_marker = lower_case.isin(GAP_WORDS | AMBIGUOUS_WORDS | markers.gaps | markers.zeros).to_numpy(bool)
    numbers = text.mask(is_marker)
    parses = [_parse_with_mark(numbers, marks[0])]
    if marks[1:] and (parses[0].is_invalid.any() or _may_parse_with_mark(numbers, marks[1])):
        parses.append(_parse_with_mark(numbers, marks[1]))
    best = min(parses, key=lambda parse: parse.is_invalid.sum())
    if best.is_invalid.sum() > numbers.count() / 2:
        return []
    name = sheet.names[column]
    if best.is_invalid.any():
        row = int(best.is_invalid.argmax())
        raise InputError(
            f"{sheet.format_cell(column, row)} is not a number like the others. If it marks a gap, add ",
            Option("missing", f"{name}={text.iloc[row]}"),
            ". To skip the column, add ",
            Option("ignore", name),
            ".",
        )
    marker_rows = np.flatnonzero(is_marker & (text != "").to_numpy(bool))
    words = lower_case.iloc[marker_rows]
    is_zero = words.isin(markers.zeros).to_numpy(bool)
    if numbers.count():
        _require_clear_markers(sheet, column, marker_rows[~is_zero & ~words.isin(markers.gaps).to_numpy(bool)], numbers)
    marker_counts = {str(word): int(count) for word, count in text.iloc[marker_rows[~is_zero]].value_counts().items()}
    valid = [parse.column._replace(marker_counts=marker_counts) for parse in parses if not parse.is_invalid.any()]
    for parse in valid:
        parse.values[marker_rows[is_zero]] = 0
    return valid


def _require_clear_markers(sheet: Sheet, column: int, rows: Indices, numbers: pd.Series) -> None:
    """Reject an undeclared word in `rows` that may mean zero. Python writes a missing value as `None`."""
    cells = sheet.columns[column].iloc[rows].astype(TEXT_DTYPE)
    words = cells.str.strip()
    is_ambiguous = words.str.lower().isin(AMBIGUOUS_WORDS) & (words != "None")
    if (words == "-").any():  # accounting formats write zero as a padded dash
        is_ambiguous |= (words == "-") & (cells.str.endswith(" ") | bool(numbers.str.contains(r"[$€£¥(]").any()))
    if is_ambiguous.any():
        index = int(is_ambiguous.argmax())
        entry = f"{sheet.names[column]}={words.iloc[index]}"
        message = f"{sheet.format_cell(column, rows[index])} may mean zero or a gap. For zero, add "
        raise InputError(message, Option("zero", entry), ". For a gap, add ", Option("missing", entry), ".")


def _may_parse_with_mark(text: pd.Series, mark: str) -> bool:
    """Return whether `text` may also parse with `mark`. This spares most columns a second parse."""
    return not _parse_with_mark(text[:1000], mark).is_invalid.any() and bool(text.str.contains(r"[.,]").any())


def _parse_with_mark(text: pd.Series, mark: str) -> _Parse:
    is_present = text.notna().to_numpy()
    number_format = NumberFormat(mark=mark)
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # most columns need no cleaning
            return _Parse(_cast_to_float(text, number_format), np.zeros_like(is_present))
    if is_present.any() and (affixes := _AFFIXES.fullmatch(text.iloc[is_present.argmax()].lstrip("-"))):
        number_format = replace(number_format, prefix=affixes[1] or "", suffix=affixes[2] or "")
    text = text.str.replace("\N{MINUS SIGN}", "-")
    for negative in (r"^\((.*)\)$", r"^(.*)-$"):  # accounting notation
        text = text.str.replace(negative, r"-\1", regex=True)
    for affix in filter(None, (number_format.prefix.strip(), number_format.suffix.strip())):
        text = text.str.replace(affix, "", n=1).str.strip()
    separator = f"[{MARKS.replace(mark, '')}{_GROUP_SEPARATORS}]"
    digits = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+"
    is_number = text.str.fullmatch(rf"[+-]?(({digits})([eE][+-]?\d+)?|(?i:inf|infinity))").fillna(False)
    plain = text.where(is_number).str.replace(separator, "", regex=True).str.replace(mark, ".")
    return _Parse(_cast_to_float(plain, number_format), is_present & ~is_number.to_numpy(bool))


def _cast_to_float(text: pd.Series, number_format: NumberFormat) -> NumericColumn:
    strings = pa.array(text)
    values = strings.cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
    if any(pc.any(pc.match_substring(strings, letter)).as_py() for letter in "eE"):
        return NumericColumn(values, number_format)
    fraction_length = pc.max(pc.binary_length(pc.ascii_ltrim(strings, "+-0123456789"))).as_py() or 1  # with the point
    sample = text[:1000]
    padded = sample[sample.str.match(r"0\d").fillna(False)]
    width = len(padded.iloc[0]) if len(padded) else 1
    return NumericColumn(values, replace(number_format, decimals=fraction_length - 1, width=width))


def _choose_parse(sheet: Sheet, column: int, parses: list[NumericColumn], certain_marks: set[str]) -> NumericColumn:
    """Choose between the parses of a number such as `1,234`: by the other columns, or else by the delimiter."""
    if len(parses) == 1:
        return parses[0]
    if len(certain_marks) == 1:
        return parses[MARKS.index(min(certain_marks))]
    differs = ~np.isclose(parses[0].values, parses[1].values, equal_nan=True)
    has_commas = convert_to_text(sheet.columns[column]).str.contains(",").any()
    if not differs.any() or not (has_commas or sheet.delimiter == ";"):
        return parses[0]
    message = (
        f"{sheet.format_cell(column, int(differs.argmax()))} may have a decimal mark or a thousands separator. Add "
    )
    raise InputError(message, Option("decimal", "."), " or ", Option("decimal", ","))
