"""Excel workbooks. Only the filled cells' XML changes, and every other part of the file is copied."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, cast
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries

from tfdbench.arrays import Indices
from tfdbench.errors import InputError, Option, make_unknown_name_error
from tfdbench.options import TableOptions
from tfdbench.tables.formats.sheet import Fill
from tfdbench.tables.formats.text import TextSheet
from tfdbench.tables.limits import require_cell_limit
from tfdbench.tables.number_format import TEXT_DTYPE


class ExcelSheet(TextSheet):
    format_name = "xlsx"

    def __init__(self, path: Path, options: TableOptions) -> None:
        self._content = path.read_bytes()
        try:
            rows = self._read_rows(options.sheet)
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(f"The file is not a readable xlsx file ({error}).") from error
        width = max(map(len, rows), default=0)
        require_cell_limit(len(rows), width)
        grid = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=TEXT_DTYPE)
        has_content = np.array([any(map(str.strip, row)) for row in rows], dtype=bool)
        self.locate_table(grid, has_content, np.ones_like(has_content), np.arange(len(grid)) + 1, options)
        self._occupied_width = width
        if self.layout.header is not None:  # what lies beside the table has no heading
            width = len(rows[self.layout.header])
            del self.columns[width:], self.names[width:]

    def require_fillable(self, column: int, rows: Indices) -> None:
        for row_number in self.row_numbers[rows].tolist():
            if (row_number, column + 1) in self._locked_cells:
                message = f"The gap at {get_column_letter(column + 1)}{row_number} is a formula or is merged."
                raise InputError(f"{message} Clear it, or add ", Option("ignore", self.names[column]), ".")

    def serialise(self, fills: Mapping[int, Fill], new_columns: Mapping[str, Fill]) -> bytes:
        worksheet = self._parse_part(self._worksheet_path)
        values: dict[int, dict[int, str | float]] = defaultdict(dict)  # by row and column number
        for column, fill in [*fills.items(), *enumerate(new_columns.values(), self._occupied_width)]:
            numbers = fill.number_format.round_values(fill.values.astype(float)).tolist()
            for row_number, number in zip(self.row_numbers[fill.rows].tolist(), numbers, strict=True):
                values[row_number][column + 1] = number
        if self.header_number:
            values[self.header_number] |= dict(enumerate(new_columns, self._occupied_width + 1))
        _write_cells(worksheet, values)
        workbook = self._parse_part(self._workbook_path)
        parts = {self._worksheet_path: worksheet}
        if (calculation := workbook.find("{*}calcPr")) is not None and self._has_formulas:
            calculation.set("fullCalcOnLoad", "1")  # a formula's stored value may depend on a filled cell
            parts[self._workbook_path] = workbook
        content = io.BytesIO()
        with ZipFile(io.BytesIO(self._content)) as source, ZipFile(content, "w") as target:
            for member in source.infolist():
                part = parts.get(member.filename)
                data = (
                    source.read(member)
                    if part is None
                    else etree.tostring(part, xml_declaration=True, encoding="UTF-8", standalone=True)
                )
                target.writestr(member, data)
        return content.getvalue()

    def _read_rows(self, title: str | None) -> list[list[str]]:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not know
            workbook = openpyxl.load_workbook(io.BytesIO(self._content), read_only=True, data_only=True)
        for worksheet in workbook.worksheets:
            worksheet.reset_dimensions()  # some programs write wrong ones
        titles = [sheet.title for sheet in workbook.worksheets if any(map(any, sheet.iter_rows(values_only=True)))]
        if title is None and len(titles) > 1:
            raise InputError(f"The workbook has the sheets {', '.join(titles)}. Name one with ", Option("sheet"), ".")
        if title is not None and title not in workbook.sheetnames:
            raise make_unknown_name_error("sheet", title, workbook.sheetnames)
        self.title = title or [*titles, workbook.sheetnames[0]][0]
        rows = []
        for row in workbook[self.title].iter_rows(values_only=True):
            cells = list(row)
            while cells and cells[-1] is None:  # a cell may have a style and nothing else
                cells.pop()
            rows.append(list(map(_format_value, cells)))
            require_cell_limit(len(rows), len(cells))
        return rows

    @cached_property
    def _workbook_path(self) -> str:
        relationships = self._parse_part("_rels/.rels")
        return next(
            item.get("Target") for item in relationships if item.get("Type").endswith("/officeDocument")
        ).lstrip("/")

    @cached_property
    def _worksheet_path(self) -> str:
        workbook_path = PurePosixPath(self._workbook_path)
        sheet = next(
            item for item in self._parse_part(str(workbook_path)).iter("{*}sheet") if item.get("name") == self.title
        )
        relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        relationships = self._parse_part(str(workbook_path.parent / "_rels" / f"{workbook_path.name}.rels"))
        target = next(item.get("Target") for item in relationships if item.get("Id") == relationship_id)
        return str(workbook_path.parent / target).lstrip("/")

    @cached_property
    def _locked_cells(self) -> set[tuple[int, int]]:
        worksheet = self._parse_part(self._worksheet_path)
        cells = {
            (row_number, column_number)
            for row_number, row in _number_rows(worksheet).items()
            for column_number, cell in _number_cells(row).items()
            if cell.find("{*}f") is not None
        }
        for element in (*worksheet.iter("{*}mergeCell"), *worksheet.iterfind(".//{*}f[@t='array']")):
            left, top, right, bottom = cast(tuple[int, int, int, int], range_boundaries(element.get("ref")))
            rows = range(top, min(bottom, int(self.row_numbers[-1])) + 1)
            cells.update(product(rows, range(left, min(right, self._occupied_width) + 1)))
        return cells

    @property
    def _has_formulas(self) -> bool:
        with ZipFile(io.BytesIO(self._content)) as archive:
            paths = [path for path in archive.namelist() if "worksheets/" in path and path.endswith(".xml")]
            return any(re.search(rb"<(\w+:)?f[ >]", archive.read(path)) for path in paths)

    def _parse_part(self, path: str) -> Any:
        with ZipFile(io.BytesIO(self._content)) as archive:
            return etree.fromstring(archive.read(path), etree.XMLParser(resolve_entities=False))


def _number_children(parent: Any, tag: str, parse_reference: Callable[[str], int]) -> dict[int, Any]:
    """Return the children by their position. One without a reference follows the previous one."""
    children = {}
    number = 0
    for child in parent.iterchildren(tag):
        number = parse_reference(child.get("r")) if child.get("r") else number + 1
        children[number] = child
    return children


def _number_rows(worksheet: Any) -> dict[int, Any]:
    return _number_children(worksheet.find("{*}sheetData"), "{*}row", int)


def _number_cells(row: Any) -> dict[int, Any]:
    return _number_children(row, "{*}c", lambda reference: coordinate_to_tuple(reference)[1])


def _write_cells(worksheet: Any, values: Mapping[int, Mapping[int, str | float]]) -> None:
    namespace = etree.QName(worksheet).namespace

    def add_child(parent: Any, name: str) -> Any:
        return etree.SubElement(parent, etree.QName(namespace, name))

    sheet_data, rows = worksheet.find("{*}sheetData"), _number_rows(worksheet)
    for row_number, row_values in values.items():
        row = rows[row_number] = rows[row_number] if row_number in rows else add_child(sheet_data, "row")
        row.attrib.pop("spans", None)
        cells = _number_cells(row)
        for column_number, value in row_values.items():
            cell = cells[column_number] = cells[column_number] if column_number in cells else add_child(row, "c")
            del cell[:]
            cell.attrib.pop("t", None)
            if isinstance(value, str):
                cell.set("t", "inlineStr")  # never a formula
                add_child(add_child(cell, "is"), "t").text = value
            else:
                add_child(cell, "v").text = repr(value).removesuffix(".0")
        for column_number, cell in cells.items():
            cell.set("r", f"{get_column_letter(column_number)}{row_number}")
        row[:] = [cells[column_number] for column_number in sorted(cells)]
    for row_number, row in rows.items():
        row.set("r", str(row_number))
    sheet_data[:] = [rows[row_number] for row_number in sorted(rows)]
    for dimension in worksheet.findall("{*}dimension"):  # it is optional, and new columns would lie outside it
        worksheet.remove(dimension)


def _format_value(value: object) -> str:
    if isinstance(value, datetime | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
