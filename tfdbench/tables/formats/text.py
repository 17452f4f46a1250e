"""What CSV and xlsx share: a grid of text, in which the table has to be located."""

import numpy as np
import pandas as pd

from tfdbench.arrays import Indices, Mask
from tfdbench.errors import InputError, Option
from tfdbench.options import TableOptions
from tfdbench.tables.formats.layout import Layout, find_layout
from tfdbench.tables.formats.sheet import Sheet, make_column_names
from tfdbench.tables.markers import list_marker_texts


class TextSheet(Sheet):
    layout: Layout
    header_number: int | None
    skipped_row_count: int

    def locate_table(
        self, grid: pd.DataFrame, has_content: Mask, is_row: Mask, row_numbers: Indices, options: TableOptions
    ) -> None:
        header = None
        if options.header_row is not None:
            header = int(np.searchsorted(row_numbers, options.header_row))
            if header == len(row_numbers) or not has_content[header]:
                raise InputError(Option("header_row", options.header_row), " names a row that is empty or absent.")
        header, rows = find_layout(grid, has_content, list_marker_texts(options), header)
        rows = rows[is_row[rows]]
        self.layout = Layout(header, rows)
        self.row_numbers = row_numbers[rows]
        self.has_header = header is not None
        self.header_number = None if header is None else int(row_numbers[header])
        self.skipped_row_count = int(has_content.sum() - has_content[rows].sum()) - self.has_header
        self.names = make_column_names([""] * grid.shape[1] if header is None else grid.iloc[header].tolist())
        self.names[0] = self.names[0].removeprefix("#").strip() or "#"  # a header may be written as a comment
        is_contiguous = rows[-1] - rows[0] + 1 == len(rows)  # then a slice needs no copy
        data = grid.iloc[rows[0] : rows[-1] + 1] if is_contiguous else grid.take(rows)
        self.columns = [cells for _, cells in data.reset_index(drop=True).items()]
