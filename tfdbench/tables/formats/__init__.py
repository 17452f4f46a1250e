"""The file formats. Each reads its cells unchanged, and writes them back with some replaced."""

import gzip
import sys
import zlib
from functools import partial
from itertools import islice
from pathlib import Path

from tfdbench.errors import InputError
from tfdbench.options import TableOptions
from tfdbench.tables.formats.arrow import ArrowSheet
from tfdbench.tables.formats.csv import CsvSheet
from tfdbench.tables.formats.excel import ExcelSheet
from tfdbench.tables.formats.npy import ArraySheet
from tfdbench.tables.formats.sheet import Sheet
from tfdbench.tables.limits import MAX_BYTES, STANDARD_STREAM, SUFFIXES, get_format_suffix, is_compressed


def open_sheet(path: Path, options: TableOptions) -> Sheet:
    suffix = get_format_suffix(path)
    if path != STANDARD_STREAM and not path.exists():
        raise InputError(f"There is no file at {path}.")
    if suffix not in SUFFIXES:
        raise InputError(f"The file name must end in one of: {', '.join(SUFFIXES)}. A text file may add .gz.")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_BYTES / 1e9:g} GB.")
    if suffix == ".parquet":
        return ArrowSheet.load(path)
    if suffix == ".npy":
        return ArraySheet.load(path)
    return ExcelSheet(path, options) if suffix == ".xlsx" else CsvSheet(_read_text_bytes(path), options)


def _read_text_bytes(path: Path) -> bytes:
    try:
        if path == STANDARD_STREAM:
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with gzip.open(path) if is_compressed(path) else path.open("rb") as file:
                content = b"".join(islice(iter(partial(file.read, 2**24), b""), MAX_BYTES // 2**24 + 1))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The file is not valid gzip ({error}).") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"The text is larger than the limit of {MAX_BYTES / 1e9:g} GB.")
    return content
