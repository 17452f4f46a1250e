"""The in-memory types that the Python API accepts. A filled table is returned in the type that it was given in."""

from collections.abc import Mapping
from typing import Any, cast

import narwhals
import numpy as np
import pandas as pd

from tfdbench.errors import InputError, Option
from tfdbench.tables.formats.arrow import ArrowSheet
from tfdbench.tables.formats.dataframe import FrameSheet
from tfdbench.tables.formats.npy import ArraySheet
from tfdbench.tables.formats.sheet import Fill, Sheet

SERIES_NAME = "value"  # of a series without one


class NativeTable:
    def __init__(self, data: Any) -> None:
        self._data = data
        self.sheet: Sheet
        if isinstance(data, pd.DataFrame):
            self.sheet = FrameSheet(data)
        elif isinstance(data, pd.Series):
            self.sheet = FrameSheet(data.to_frame(SERIES_NAME if data.name is None else data.name))
        elif isinstance(data, np.ndarray):
            self.sheet = ArraySheet(data[:, None] if data.ndim == 1 else data)
        else:
            wrapped = narwhals.from_native(data, eager_only=True, allow_series=True, pass_through=True)
            if isinstance(wrapped, narwhals.Series):
                wrapped = wrapped.alias(wrapped.name or SERIES_NAME).to_frame()
            if not isinstance(wrapped, narwhals.DataFrame):
                expected = "a NumPy array, or a series or an eager frame of pandas, polars or Arrow"
                raise InputError(Option("frame"), f" must be {expected}, not {type(data).__name__}.")
            self._backend = wrapped.implementation
            self.sheet = ArrowSheet(wrapped.to_arrow())

    def apply_edits(self, sheet: Sheet, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> Any:
        """Return `sheet` with its edits, in the original type. A series that gains columns becomes a frame."""
        data = self._data
        if isinstance(sheet, ArraySheet):
            array = sheet.fill_array(fills, new_columns)
            return array[:, 0] if data.ndim == 1 and not new_columns else array
        if isinstance(sheet, ArrowSheet):
            frame = narwhals.from_arrow(sheet.fill_table(fills, new_columns), backend=self._backend)
            if narwhals.dependencies.is_into_series(data) and not new_columns:
                return frame[:, 0].alias(getattr(data, "name", "")).to_native()
            return frame.to_native()
        assert isinstance(sheet, FrameSheet)
        filled = sheet.fill_frame(fills, new_columns)
        return (
            filled.iloc[:, 0].rename(cast(str, data.name))
            if isinstance(data, pd.Series) and not new_columns
            else filled
        )
