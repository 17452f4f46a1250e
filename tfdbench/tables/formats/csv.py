"""Delimited text. Fields are kept as they were written, so all but the gaps stays character for character."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfdbench.arrays import Floats, Indices
from tfdbench.errors import InputError, Option
from tfdbench.options import TableOptions
from tfdbench.tables.formats.sheet import Fill, Sheet, sort_with_new_rows
from tfdbench.tables.formats.text import TextSheet
from tfdbench.tables.limits import require_cell_limit
from tfdbench.tables.number_format import TEXT_DTYPE

WHITESPACE = " "
DELIMITERS = "\t;|,"
CHUNK_ROWS = 20_000
SAMPLE_LINES = 300
# With the spaces before it. A comment sign joins the first name.
_WHITESPACE_FIELD = re.compile(r'\s*(?:^#\s+)?(?:"[^"]*"|\S+)')


class CsvSheet(TextSheet):
    format_name = "text"

    def __init__(self, content: bytes, options: TableOptions) -> None:
        self._options = options
        encoding = options.encoding
        try:
            lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline="").readlines()
        except (UnicodeError, LookupError) as error:
            message = f"The file is not {encoding} text. Name its encoding, as in "
            raise InputError(message, Option("encoding", "cp1252"), ".") from error
        # utf-8-sig would add a byte order mark that the file did not have.
        self._encoding = "utf-8" if encoding == "utf-8-sig" and not content.startswith(codecs.BOM_UTF8) else encoding
        del content
        if not lines:
            raise InputError("The file is empty.")
        if "\0" in "".join(lines[:SAMPLE_LINES]):
            message = f"The file holds NUL, so it is not {encoding} text. Name its encoding, as in "
            raise InputError(message, Option("encoding", "utf-16-le"), ".")
        middle = len(lines) // 2
        self.delimiter = _detect_delimiter(lines[:SAMPLE_LINES] + lines[max(middle, SAMPLE_LINES) :][:SAMPLE_LINES])
        has_quotes = any('"' in line for line in lines)  # without any, three slow scans are skipped
        records, line_numbers = _split_records(lines, self.delimiter, has_quotes)
        del lines
        bodies = pc.utf8_rtrim(records, "\r\n \t" if self.delimiter == WHITESPACE else "\r\n")
        self._endings = _get_endings(records, bodies)
        has_content = np.asarray(pc.binary_length(pc.utf8_trim(bodies, f'{self.delimiter}" \t'))) > 0
        self._fields, widths = _split_fields(bodies, self.delimiter, has_quotes)
        grid = pd.DataFrame(
            {index: pd.array(_unquote(fields, has_quotes), TEXT_DTYPE) for index, fields in enumerate(self._fields)}
        )
        # A line with nothing on it is no row, but one of bare delimiters may be a gap.
        is_row = has_content | (widths > 1) | (len(self._fields) == 1)
        self.locate_table(grid, has_content, is_row, line_numbers, options)
        self._require_uniform_width(widths)

    def serialise(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> bytes:
        header, rows = self.layout
        width = len(self.names)
        is_changed = np.zeros(len(self._endings), dtype=bool)
        for changed_rows in [rows] if new_columns else (rows[fill.rows] for fill in fills.values()):
            is_changed[changed_rows] = True
        padding = pc.if_else(
            is_changed, _make_text_scalar(self._empty_field), _make_text_scalar(None)
        )  # null: no field
        columns = [pc.coalesce(fields, padding) if fields.null_count else fields for fields in self._fields[:width]]
        for name in new_columns:
            columns.append(padding if header is None else self._replace_fields(padding, np.array([header]), [name]))
        for column, fill in [*fills.items(), *enumerate(new_columns.values(), width)]:
            columns[column] = self._replace_fields(
                columns[column], rows[fill.rows], fill.number_format.format_values(fill.values)
            )
        return self._join_fields(columns + self._fields[width:], self._endings)

    def insert_rows(self, positions: Floats, cells: Mapping[int, pd.Series]) -> Sheet:
        rows, count = self.layout.rows, len(self._endings)
        neighbours = positions.round().astype(np.int64)
        order = sort_with_new_rows(count, rows[neighbours] + positions - neighbours)
        columns = []
        for column, fields in enumerate(self._fields):
            new_fields = pa.repeat(
                _make_text_scalar(self._empty_field if column < len(self.names) else None), len(positions)
            )
            if column in cells:
                new_fields = self._replace_fields(
                    fields.take(rows[neighbours]), np.arange(len(positions)), cells[column].tolist()
                )
            columns.append(pa.concat_arrays([fields, new_fields]).take(order))
        line_ending = self._endings[rows[0]].as_py() or "\n"
        endings = pa.concat_arrays([self._endings, pa.repeat(_make_text_scalar(line_ending), len(positions))]).take(
            order
        )
        return CsvSheet(self._join_fields(columns, endings), self._options)

    @property
    def _empty_field(self) -> str:
        return " NaN" if self.delimiter == WHITESPACE else ""

    def _require_uniform_width(self, widths: Indices) -> None:
        """A row with more fields than the others, or with fewer between spaces, has its values in the wrong columns."""
        header, rows = self.layout
        width = int(widths[header] if header is not None else np.bincount(widths[rows]).argmax())
        is_comment = self.columns[0].str.lstrip().str.startswith("#").to_numpy(bool)
        is_misaligned = (widths[rows] < width) & (self.delimiter == WHITESPACE)
        for cells in self.columns[width:]:
            is_misaligned |= (cells.str.strip() != "").to_numpy(bool)
        if (is_misaligned := is_misaligned & ~is_comment).any():
            row = int(is_misaligned.argmax())
            advice = (
                "Write a marker, such as NaN, in each empty cell"
                if self.delimiter == WHITESPACE
                else "Quote any value that holds the delimiter"
            )
            cause = f"Row {self.row_numbers[row]} has {widths[rows[row]]} fields, not {width}"
            raise InputError(f"{cause}. {advice}, or name the header with ", Option("header_row"), ".")
        del self.columns[width:], self.names[width:]

    def _replace_fields(self, fields: Any, rows: Indices, texts: list[str]) -> Any:
        """Return `fields` with `texts` in `rows`, quoted and right-aligned as the fields that they replace."""
        old, new = fields.take(rows).fill_null(self._empty_field), _make_text_array(texts)
        quote, nothing = _make_text_scalar('"'), _make_text_scalar("")
        needs_quotes = pc.or_(pc.match_substring_regex(new, f'[{self.delimiter}"\r\n]'), pc.starts_with(old, '"'))
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(new, '"', '""'), quote, nothing)
        new = pc.if_else(needs_quotes, quoted, new)
        if pc.any(pc.match_substring_regex(old, r"^\s")).as_py():
            pairs = zip(new.to_pylist(), old.to_pylist(), strict=True)
            new = _make_text_array(
                [field[0] + text.rjust(len(field) - 1) if field[:1].isspace() else text for text, field in pairs]
            )
        sources = np.arange(len(fields))
        sources[rows] = len(fields) + np.arange(len(rows))
        return pa.concat_arrays([fields, new]).take(sources)

    def _join_fields(self, columns: list[Any], endings: Any) -> bytes:
        separator = _make_text_scalar("" if self.delimiter == WHITESPACE else self.delimiter)
        bodies = pc.binary_join_element_wise(*columns, separator, null_handling="skip")
        endings = pc.if_else(pc.equal(endings, ""), _make_text_scalar("\n"), endings)
        text = "".join(pc.binary_join_element_wise(bodies, endings, _make_text_scalar("")).to_pylist())
        has_final_newline = self._endings[-1].as_py()
        return (text if has_final_newline else text.rstrip("\r\n")).encode(self._encoding)


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that gives most rows one width. Commas also mark decimals, so they lose a tie."""
    lines = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")] or lines
    scores = {}
    for delimiter in DELIMITERS:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # the full parse reports it
            widths.update(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        modal_count = max((count for width, count in widths.items() if width > 1), default=0)
        scores[delimiter] = modal_count if 2 * modal_count >= widths[1] else 0  # a title may hold any of them
    best = max(scores, key=scores.__getitem__)
    # Between spaces, a comma can only be a decimal mark, so no field then has a space beside a comma or two commas.
    is_spaced = [len(line.split()) > 1 and not re.search(r"[;|]|\s,|,\s|,\S*,|:\d\d\S*,", line) for line in lines]
    is_grouped = [re.fullmatch(r"\s*-?\d{1,3}( \d{3})+([.,]\d*)?\s*", line) is not None for line in lines]
    if (
        np.mean(is_spaced) > 0.5
        and np.mean(is_grouped) < 0.2
        and (
            not scores[best]
            or (
                best == ","
                and all(re.search(r"\d,\d", line) or "," not in line for line in lines)
                and not any(re.search(r"[a-zA-Z],|,[a-zA-Z]", line) for line in lines)
            )
        )
    ):
        return WHITESPACE
    return best if scores[best] else ","


def _split_records(lines: list[str], delimiter: str, has_quotes: bool) -> tuple[Any, Indices]:
    """Return the text of each row, and its first line number. A quoted field may hold line breaks."""
    texts = _make_text_array(lines)
    if delimiter == WHITESPACE or not has_quotes:
        return texts, np.arange(len(lines)) + 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    ends = [0]
    try:
        for _ in reader:
            ends.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"Row {ends[-1] + 1} has a stray quote or a huge field ({error}).") from error
    return pc.binary_join(pa.LargeListArray.from_arrays(ends, texts), _make_text_scalar("")), np.array(ends[:-1]) + 1


def _get_endings(records: Any, bodies: Any) -> Any:
    """Return what follows each body in its record."""
    tail_lengths = np.asarray(pc.subtract(pc.binary_length(records), pc.binary_length(bodies)))
    endings = pa.repeat(_make_text_scalar(""), len(records))
    for length in np.unique(tail_lengths[tail_lengths > 0]).tolist():
        tails = pc.binary_slice(records.cast(pa.large_binary()), -length)
        endings = pc.if_else(tail_lengths == length, tails, endings.cast(pa.large_binary())).cast(pa.large_string())
    return endings


def _split_fields(bodies: Any, delimiter: str, has_quotes: bool) -> tuple[list[Any], Indices]:
    """Return the columns of still quoted fields, null where a row is short, and each row's field count."""
    escaped = re.escape(delimiter)
    quoted_field = re.compile(rf'( *"(?:[^"]|"")*"|[^{escaped}]*){escaped}')
    chunks = []
    for start in range(0, len(bodies), CHUNK_ROWS):
        chunk = bodies[start : start + CHUNK_ROWS]
        if delimiter == WHITESPACE:
            rows = [_WHITESPACE_FIELD.findall(text) or [""] for text in chunk.to_pylist()]
            chunks.append(pa.array(rows, pa.list_(pa.large_string())))
        elif has_quotes and pc.any(pc.match_substring(chunk, '"')).as_py():
            rows = [quoted_field.findall(text + delimiter) for text in chunk.to_pylist()]
            chunks.append(pa.array(rows, pa.list_(pa.large_string())))
        else:
            chunks.append(pc.split_pattern(chunk, delimiter))
        require_cell_limit(len(bodies), pc.max(pc.list_value_length(chunks[-1])).as_py())
    widths = np.concatenate([pc.list_value_length(chunk) for chunk in chunks]).astype(np.int64)

    def extract_column(chunk: Any, column: int) -> Any:
        offsets = np.asarray(chunk.offsets)
        return chunk.values.take(pa.array(offsets[:-1] + column, mask=np.diff(offsets) <= column))

    columns = [pa.concat_arrays([extract_column(chunk, column) for chunk in chunks]) for column in range(widths.max())]
    return columns, widths


def _unquote(fields: Any, has_quotes: bool) -> Any:
    fields = fields.fill_null("") if fields.null_count else fields
    if not (has_quotes and pc.any(pc.match_substring(fields, '"')).as_py()):
        return fields
    trimmed = pc.utf8_ltrim(fields, " ")
    inner = pc.replace_substring(pc.utf8_slice_codeunits(trimmed, 1, -1), '""', '"')
    return pc.if_else(pc.starts_with(trimmed, '"'), inner, fields)


def _make_text_array(texts: list[str]) -> Any:
    return pa.array(texts, pa.large_string())


def _make_text_scalar(text: str | None) -> Any:
    return pa.scalar(text, pa.large_string())
