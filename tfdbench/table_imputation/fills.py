"""Turn the estimates of grid cells into new values for the table's own cells and columns."""

from typing import Any, NamedTuple

import numpy as np

from tfdbench.errors import InputError, Option
from tfdbench.options import ImputeOptions
from tfdbench.table_imputation.arrangement import Arrangement
from tfdbench.table_imputation.cells import Cells
from tfdbench.table_imputation.result import TableImputation
from tfdbench.table_imputation.table_model import TableModel
from tfdbench.tables.formats.sheet import Fill
from tfdbench.tables.number_format import NumberFormat
from tfdbench.tables.reader import UserTable

BOUND_SUFFIXES = ("p05", "p95")
FLAG_SUFFIX = "filled"


class TableEdits(NamedTuple):
    fills: dict[int, Fill]  # by column index in the sheet
    new_columns: dict[str, Fill]


def require_unused_column_names(table: UserTable, arrangement: Arrangement, options: ImputeOptions) -> None:
    names = set(table.sheet.names)
    suffixes = {
        "intervals": BOUND_SUFFIXES if options.intervals else (),
        "flags": [FLAG_SUFFIX] if options.flags else (),
    }
    for column in arrangement.row_columns:
        for option, option_suffixes in suffixes.items():
            for name in (f"{table.sheet.names[column]}_{suffix}" for suffix in option_suffixes):
                if name in names:
                    raise InputError(Option(option), f" would give {table.name} a second column named {name!r}.")
                names.add(name)


def require_fillable(table: UserTable, arrangement: Arrangement, cells: Cells) -> None:
    is_requested = cells.to_mask(arrangement.series.values.shape)
    for column, row_columns in arrangement.row_columns.items():
        rows = is_requested[arrangement.row_steps, row_columns] & (row_columns >= 0)
        table.sheet.require_fillable(column, table.rows[rows])


def make_edits(
    table: UserTable, result: TableImputation, options: ImputeOptions, draw: int | None = None
) -> TableEdits:
    """Return the edits that write the point estimates or, for a multiple imputation, one `draw`."""
    arrangement, cells = result.arrangement, result.cells
    point = result.estimates[0] if draw is None else result.draws[draw]
    cell_indices = np.full(arrangement.series.values.shape, -1, dtype=np.int32)
    cell_indices[cells.step, cells.column] = np.arange(len(cells))
    is_gap = dict(zip(table.number_formats, table.is_gap.T, strict=True))
    edits = TableEdits({}, {})
    for column, row_columns in sorted(arrangement.row_columns.items()):
        name = table.sheet.names[column]
        rows = np.flatnonzero(is_gap.get(column, True) & (row_columns >= 0))
        location = arrangement.row_steps[rows], row_columns[rows]
        # A gap that shares its step with a value takes that value.
        values = np.tile(arrangement.series.values[location], (3, 1))
        indices = cell_indices[location]
        is_estimated = indices >= 0
        values[:, is_estimated] = [row[indices[is_estimated]] for row in (point, *result.estimates[1:])]
        is_filled = ~np.isnan(values[0])
        sheet_rows = table.rows[rows[is_filled]]
        number_format = _get_number_format(table, column, result.model)
        edits.fills[column] = Fill(sheet_rows, values[0, is_filled], number_format)
        if options.intervals:
            for suffix, bound in zip(BOUND_SUFFIXES, values[1:, is_filled], strict=True):
                edits.new_columns[f"{name}_{suffix}"] = Fill(sheet_rows, bound, number_format)
        if options.flags:
            flags: Any = np.isin(table.rows, sheet_rows)
            edits.new_columns[f"{name}_{FLAG_SUFFIX}"] = Fill(table.rows, flags, NumberFormat(decimals=0))
    return edits


def _get_number_format(table: UserTable, column: int, model: TableModel) -> NumberFormat:
    if column in table.number_formats:
        return table.number_formats[column]
    marks = [number_format.mark for number_format in table.number_formats.values() if number_format.decimals]
    return NumberFormat(model.description.decimals.get(table.sheet.names[column]), marks[0] if marks else ".")
