"""Add a row for every step that has none, with its time written as the table writes its own."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tfdbench.arrays import Indices
from tfdbench.errors import InputError, Option
from tfdbench.options import TableOptions
from tfdbench.tables.number_format import NumberFormat
from tfdbench.tables.numbers import convert_to_numbers, convert_to_text
from tfdbench.tables.reader import UserTable, read_table
from tfdbench.tables.time_values import find_epoch_unit, parse_compact

_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d)$"
_PART_FORMATS = (
    "%Y",
    "%m",
    "%d",
    "%j",
    "%H",
    "%M",
    "%S",
    "%H%M",
    "%Y%m",
    "%Y%m%d",
    "%Y%m%d%H",
    "%Y%m%d%H%M",
    "%Y%m%d%H%M%S",
)
_TIME_OF_DAY_FORMATS = ("%H:%M", "%H:%M:%S", "%H.%M.%S")


def add_missing_rows(table: UserTable, options: TableOptions) -> UserTable:
    """Return `table` with an empty row at each absent step."""
    steps, first_rows = np.unique(table.steps, return_index=True)
    new_steps = np.setdiff1d(np.arange(len(table.series.values)), steps)
    if not len(new_steps):
        return table
    previous = first_rows[np.searchsorted(steps, new_steps) - 1]  # the data row before each new one, in time
    step_counts = new_steps - table.steps[previous]
    sheet = table.sheet.select_rows(table.rows)
    cells = {column: sheet.columns[column].iloc[previous].reset_index(drop=True) for column in table.id_columns}
    for column in table.time_columns:
        times = _extend_column(sheet.columns[column], table, previous, step_counts)
        if times is None:
            raise InputError(
                Option("add_rows"), f" cannot write new times as {sheet.format_cell(column, 0)} is written."
            )
        cells[column] = times
    is_descending = np.mean(np.diff(table.steps) < 0) > 0.5
    positions = table.rows[previous] + (-1 if is_descending else 1) * step_counts / (step_counts.max() + 1) / 2
    return read_table(table.sheet.insert_rows(positions, cells), options, table.name)


def _extend_column(cells: pd.Series, table: UserTable, previous: Indices, step_counts: Indices) -> pd.Series | None:
    """Return the cells that lie `step_counts` after the `previous` rows, or None if their form is not understood."""
    grid, times = table.timeline.grid, table.timeline.times

    def advance(values: pd.Series) -> pd.Series:
        starts = values.iloc[previous].reset_index(drop=True)
        if grid.unit == "s":
            return starts + pd.to_timedelta(step_counts * grid.step, unit="s")
        offset = pd.offsets.MonthEnd if values.dt.is_month_end.all() else lambda count: pd.DateOffset(months=count)
        return pd.Series(
            [start + offset(int(count * grid.step)) for start, count in zip(starts, step_counts, strict=True)]
        )

    if cells.dtype.kind in "Mm" and len(table.time_columns) == 1:
        return advance(cells).astype(cells.dtype)
    text, numbers = convert_to_text(cells), convert_to_numbers(cells)
    if len(table.time_columns) == 1 and not np.isnan(numbers).any() and parse_compact(cells) is None:
        step = grid.step * (find_epoch_unit(numbers) or 1 if grid.unit == "s" else 1)
        values = numbers[previous] + step_counts * step
        decimals = int(text.str.extract(r"[.,](\d*)", expand=False).fillna("").str.len().max())
        number_format = NumberFormat(decimals, "," if text.str.contains(",").any() else ".")
        return pd.Series(values if cells.dtype.kind in "fiu" else number_format.format_values(values))

    zones = text.str.extract(f"(:\\d\\d)({_ZONE})")[1].fillna("")
    local_text = text.str.replace(f"(:\\d\\d){_ZONE}", r"\1", regex=True)
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(local_text.iloc[0], dayfirst=day_first) for day_first in (False, True)]
    for time_format in filter(None, [*guesses, *_TIME_OF_DAY_FORMATS, *_PART_FORMATS]):
        local = pd.to_datetime(local_text, format=time_format, errors="coerce") if (zones != "").any() else times
        is_padded = (local.dt.strftime(time_format) == local_text).all()
        if is_padded or (
            time_format in _PART_FORMATS and (convert_to_numbers(local.dt.strftime(time_format)) == numbers).all()
        ):
            new_text = advance(local).dt.strftime(time_format) + zones.iloc[previous].to_numpy()
            if cells.dtype.kind in "fiu":
                return pd.Series(convert_to_numbers(new_text))
            return new_text if is_padded else new_text.str.replace(r"^0+(\d)", r"\1", regex=True)
    return None
