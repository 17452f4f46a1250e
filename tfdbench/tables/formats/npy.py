"""NumPy arrays and .npy files."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tfdbench.errors import InputError
from tfdbench.tables.formats.dataframe import FrameSheet
from tfdbench.tables.formats.sheet import Fill
from tfdbench.tables.limits import require_cell_limit


class ArraySheet(FrameSheet):
    """`[window, time, variable]`, or `[time, variable]` for one series."""

    format_name = "array"
    default_id = "window"
    may_have_time = False

    def __init__(self, array: NDArray[Any]) -> None:
        if array.ndim not in (2, 3) or array.dtype.kind not in "fiu" or not array.size:
            raise InputError(
                f"The array holds {array.dtype} of shape {array.shape}, not numbers as [window, time, variable]."
            )
        self.shape = array.shape
        require_cell_limit(array.size // array.shape[-1], array.shape[-1])
        rows = array.reshape(-1, array.shape[-1]).astype(array.dtype.newbyteorder("="))
        index = pd.Index(np.arange(len(rows)) // array.shape[-2], name=self.default_id)
        super().__init__(pd.DataFrame(rows, index, [str(column_index + 1) for column_index in range(rows.shape[1])]))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            array = np.lib.format.open_memmap(path, mode="r")  # which never unpickles
        except (ValueError, EOFError) as error:
            raise InputError(f"The file is not a readable array of numbers ({error}).") from error
        return cls(array)

    def fill_array(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> NDArray[Any]:
        """Append `new_columns` as further variables."""
        frame = self.fill_frame(fills, new_columns)
        return frame.to_numpy(float if new_columns else None, copy=True).reshape(*self.shape[:-1], -1)

    def serialise(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> bytes:
        content = io.BytesIO()
        np.save(content, self.fill_array(fills, new_columns))
        return content.getvalue()
