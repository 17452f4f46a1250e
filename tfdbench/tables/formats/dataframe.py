"""pandas data frames, on which the other typed formats build."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tfdbench.arrays import Floats
from tfdbench.errors import InputError
from tfdbench.tables.formats.sheet import Fill, Sheet, make_column_names, sort_with_new_rows
from tfdbench.tables.limits import require_cell_limit


class FrameSheet(Sheet):
    """The levels of the index count as columns, after the others, unless it only numbers the rows."""

    format_name = "data frame"

    def __init__(self, frame: pd.DataFrame) -> None:
        require_cell_limit(*frame.shape)
        if frame.empty:
            raise InputError("There are no rows of data.")
        self.frame = frame
        self.row_numbers = np.arange(len(frame)) + 1
        index = frame.index
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
            levels = []
            self.has_uneven_index = is_uneven(index.to_numpy())
        level_names = [
            level.name if level.name is not None else f"index {number}" if number else "index"
            for number, level in enumerate(levels)
        ]
        self.names = make_column_names([*frame.columns, *level_names])
        self.columns = [
            _normalise_cells(cells) for cells in (*(cells for _, cells in frame.items()), *map(pd.Series, levels))
        ]
        self.index_columns = range(frame.shape[1], len(self.names))

    def fill_frame(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> pd.DataFrame:
        frame = self.frame.copy()
        for column, fill in fills.items():
            if len(fill.rows):
                frame.isetitem(column, _fill_cells(frame.iloc[:, column], fill))  # type: ignore[arg-type]
        added = {name: make_new_column(len(frame), fill) for name, fill in new_columns.items()}
        return pd.concat([frame, pd.DataFrame(added, index=frame.index)], axis=1) if added else frame

    def serialise(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> bytes:
        raise NotImplementedError("a data frame has no file")

    def insert_rows(self, positions: Floats, cells: Mapping[int, pd.Series]) -> Sheet:
        order = sort_with_new_rows(len(self.frame), positions)
        index = self.frame.index
        originals = [values for _, values in self.frame.items()]
        originals += [pd.Series(index.get_level_values(level)) for level in range(len(self.index_columns))]
        columns = []
        for column, original in enumerate(originals):
            values = original.reset_index(drop=True)
            if column in cells:
                new = cells[column]
                values = pd.concat(
                    [
                        values,
                        new.dt.to_period(values.dt.freq)
                        if isinstance(values.dtype, pd.PeriodDtype)
                        else new.astype(values.dtype),
                    ],
                    ignore_index=True,
                )
            elif values.dtype.kind in "iub":
                values = values.convert_dtypes()  # so that it can hold a gap
            columns.append(values.reindex(order).reset_index(drop=True))
        frame = pd.concat(columns[: self.frame.shape[1]], axis=1).set_axis(self.frame.columns, axis=1)
        if levels := columns[self.frame.shape[1] :]:
            frame.index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
            frame.index.names = index.names
        return FrameSheet(frame)


def is_uneven(index: NDArray[Any]) -> bool:
    intervals = np.unique(np.diff(index))
    return len(intervals) > 1 or 0 in intervals


def make_new_column(row_count: int, fill: Fill) -> NDArray[Any]:
    is_flag = fill.values.dtype == bool
    values = np.zeros(row_count, dtype=bool) if is_flag else np.full(row_count, np.nan)
    values[fill.rows] = fill.values if is_flag else fill.number_format.round_values(fill.values)
    return values


def _normalise_cells(cells: pd.Series) -> pd.Series:
    """Return `cells` in a type that the parsers know. One that cannot hold numbers or times becomes boolean."""
    cells, dtype = cells.reset_index(drop=True), cells.dtype
    if isinstance(dtype, pd.SparseDtype):
        return cells.astype(dtype.subtype)
    if isinstance(dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if isinstance(dtype, pd.IntervalDtype):
        return pd.Series(cast(Any, cells.array).left)
    if isinstance(dtype, pd.ArrowDtype):
        return _normalise_cells(pa.array(cells).to_pandas(date_as_object=False)) if dtype.kind not in "fiu" else cells
    first = cells[cells.first_valid_index()] if cells.dtype == object and cells.count() else None
    if isinstance(first, Decimal):
        return cells.map(lambda value: format(value, "f"), na_action="ignore")
    return cells.notna() if isinstance(first, bytes | list | dict | np.ndarray) else cells


def _fill_cells(cells: pd.Series, fill: Fill) -> pd.Series:
    if isinstance(cells.dtype, pd.SparseDtype):
        return _fill_cells(cells.astype(cells.dtype.subtype), fill).astype(cells.dtype)
    values = fill.number_format.round_values(fill.values)
    filled = cells.copy() if cells.count() or cells.dtype.kind in "fiu" else pd.Series(np.nan, cells.index)
    if filled.dtype.kind in "fiu":
        dtype: Any = getattr(filled.dtype, "numpy_dtype", filled.dtype)
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        filled.iloc[fill.rows] = (
            (values if dtype.kind == "f" else values.round()).clip(limits.min, limits.max).astype(dtype)
        )
        return filled
    example = cells.dropna().iloc[0]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        filled = filled.astype(object)
    new_cells: list[Any] = values.tolist()
    if isinstance(example, str):
        new_cells = fill.number_format.format_values(values)
    elif isinstance(example, Decimal):
        new_cells = [Decimal(f"{value:.{fill.number_format.decimals or 0}f}") for value in new_cells]
    filled.iloc[fill.rows] = np.array(new_cells, dtype=object)
    return filled
