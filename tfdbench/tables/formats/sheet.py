"""The interface of every file format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats, Indices
from tfdbench.errors import InputError, Option
from tfdbench.tables.number_format import NumberFormat


class Fill(NamedTuple):
    """New values for some rows of one column."""

    rows: Indices
    values: Floats
    number_format: NumberFormat


class Sheet(ABC):
    """A table's named columns. Text formats give text, and the others give their own types."""

    format_name: str
    names: list[str]
    columns: list[pd.Series]
    row_numbers: Indices  # as the user counts them
    has_header = True
    may_have_time = True
    delimiter = ""
    default_id: str | None = None
    index_columns: Sequence[int] = ()  # the levels of a pandas index, which are never variables
    has_uneven_index = False  # an unnamed index of integers that skips or repeats

    @abstractmethod
    def serialise(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> bytes:
        """Return the file with `fills`, keyed by column index, and with `new_columns`, which are otherwise empty."""

    def require_fillable(self, column: int, rows: Indices) -> None:  # noqa: B027 (most formats can fill any cell)
        """Raise unless these cells can be replaced."""

    def insert_rows(self, positions: Floats, cells: Mapping[int, pd.Series]) -> Sheet:
        """Return a sheet with new rows at fractional `positions`, which are empty but for `cells`, by column."""
        raise InputError(Option("add_rows"), f" does not support the format {self.format_name}. Save the table as CSV.")

    def select_rows(self, rows: Indices) -> Self:
        """Return a view for reading that has only these rows."""
        if len(rows) == len(self.row_numbers):
            return self
        view = copy(self)
        view.columns = [cells.iloc[rows].reset_index(drop=True) for cells in self.columns]
        view.row_numbers = self.row_numbers[rows]
        return view

    def format_cell(self, column: int, row: int | np.integer[Any]) -> str:
        """Return the cell's content and location, for an error message."""
        content = str(self.columns[column].iloc[int(row)])[:60]
        return f"{content!r} in row {self.row_numbers[row]} of {self.names[column]!r}"


def make_column_names(headers: Sequence[object]) -> list[str]:
    return [str(header).strip() or f"column {number}" for number, header in enumerate(headers, start=1)]


def sort_with_new_rows(row_count: int, positions: Floats) -> Indices:
    """Return the order of the existing rows followed by the new ones, once those are at `positions`."""
    return np.argsort(np.concatenate([np.arange(row_count), positions]), kind="stable")
