"""Arrow tables and Parquet files."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tfdbench.arrays import Floats
from tfdbench.errors import InputError
from tfdbench.tables.formats.dataframe import FrameSheet, is_uneven, make_new_column
from tfdbench.tables.formats.sheet import Fill, Sheet, sort_with_new_rows
from tfdbench.tables.limits import require_cell_limit


class ArrowSheet(FrameSheet):
    format_name = "Arrow"

    def __init__(self, table: Any, codecs: Mapping[str, str] = {}) -> None:
        self._table = table
        self._codecs = codecs  # of a Parquet file's columns
        integer_types = {dtype: pd.ArrowDtype(dtype) for dtype in table.schema.types if pa.types.is_integer(dtype)}
        super().__init__(table.to_pandas(ignore_metadata=True, types_mapper=integer_types.get, date_as_object=False))
        # pandas stores its index as columns, and says which in the metadata.
        index_names = (table.schema.pandas_metadata or {}).get("index_columns", [])
        self.index_columns = [index for index, name in enumerate(table.column_names) if name in index_names]
        if [self.names[column] for column in self.index_columns] == ["__index_level_0__"]:
            (column,) = self.index_columns
            if self.columns[column].dtype.kind in "iu":
                self.has_uneven_index = is_uneven(self.columns[column].to_numpy())
                self.columns[column] = self.columns[column].notna()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                require_cell_limit(file.metadata.num_rows, file.metadata.num_columns)
                table = file.read()
                chunks = (
                    map(file.metadata.row_group(0).column, range(file.metadata.num_columns)) if table.num_rows else []
                )
                codecs = {chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks}
        except pa.ArrowException as error:
            raise InputError(f"The file is not a readable Parquet file ({error}).") from error
        return cls(table, codecs)

    def fill_table(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> Any:
        table, frame = self._table, self.fill_frame(fills, {})
        for column, fill in fills.items():
            if len(fill.rows):
                field, cells = table.field(column), pa.array(frame.iloc[:, column])
                field = field.with_type(cells.type) if pa.types.is_null(field.type) else field
                table = table.set_column(column, field, cells.cast(field.type))
        for name, fill in new_columns.items():
            table = table.append_column(name, pa.array(make_new_column(len(frame), fill), from_pandas=True))
        return table

    def serialise(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> bytes:
        content = io.BytesIO()
        codecs = dict.fromkeys(new_columns, next(iter(self._codecs.values()))) | dict(self._codecs)
        pyarrow.parquet.write_table(self.fill_table(fills, new_columns), content, compression=codecs)
        return content.getvalue()

    def insert_rows(self, positions: Floats, cells: Mapping[int, pd.Series]) -> Sheet:
        schema = self._table.schema
        columns = [
            pa.array(cells[column]).cast(field.type) if column in cells else pa.nulls(len(positions), field.type)
            for column, field in enumerate(schema)
        ]
        table = pa.concat_tables([self._table, pa.table(columns, schema=schema)])
        return ArrowSheet(table.take(sort_with_new_rows(self._table.num_rows, positions)), self._codecs)
