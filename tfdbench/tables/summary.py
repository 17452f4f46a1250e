"""The text that tells a user how a table was read."""

from collections.abc import Iterable

import numpy as np

from tfdbench.tables.formats.excel import ExcelSheet
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.formats.text import TextSheet
from tfdbench.tables.reader import UserTable

MAX_LISTED_COLUMNS = 20
DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


def format_table_summary(table: UserTable) -> str:
    def format_columns(columns: Iterable[int]) -> str:
        names = [table.sheet.names[column] for column in columns]
        omitted_count = len(names) - MAX_LISTED_COLUMNS
        return ", ".join(names[:MAX_LISTED_COLUMNS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")

    series, times, is_gap = table.series, table.timeline.times, table.is_gap
    time_text = "no time column"
    if table.time_columns:
        time_text = f"{format_columns(table.time_columns)}, from {times.min()} to {times.max()}"
    time_text += f", in steps of {table.frequency}"
    if absent_count := len(series.values) - len(np.unique(table.steps)):
        time_text += f"; {absent_count:,} steps have no row"
    series_text = f"{series.spans.size:,}, by {format_columns(table.id_columns)}, of up to {series.max_length:,} steps"
    lines = {
        f"Read {table.name}": f"{len(table.rows):,} rows ({_format_layout(table.sheet)})",
        "  Time": time_text,
        "  Series": series_text if table.id_columns else "",
        "  Variables": format_columns(table.number_formats),
        "  Gaps": f"{is_gap.sum():,} of {is_gap.size:,} cells ({is_gap.mean():.1%})",
        "  Taken as gaps": ", ".join(f"{text!r} ({count:,})" for text, count in table.marker_counts.most_common()),
        "  Rows without a time, which are unchanged": f"{table.timeless_row_count:,}"
        if table.timeless_row_count
        else "",
        "  Columns without values": format_columns(table.empty_columns),
        "  Non-numeric columns, which are unchanged": format_columns(table.text_columns),
    }
    return "\n".join(f"{label}: {text}" for label, text in lines.items() if text)


def _format_layout(sheet: Sheet) -> str:
    parts = [sheet.format_name]
    if isinstance(sheet, ExcelSheet):
        parts.append(f"sheet {sheet.title!r}")
    if sheet.delimiter:
        parts.append(f"separated by {DELIMITER_NAMES[sheet.delimiter]}")
    if isinstance(sheet, TextSheet):
        parts.append("no header" if sheet.header_number is None else f"the header in row {sheet.header_number}")
        if sheet.skipped_row_count > 0:
            parts.append(f"{sheet.skipped_row_count} other rows unchanged")
    return ", ".join(parts)
