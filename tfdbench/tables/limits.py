"""The supported file types and sizes. Importing this loads neither NumPy nor pandas."""

from pathlib import Path

from tfdbench.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".xlsx", ".npy")
STANDARD_STREAM = Path("-")
MAX_BYTES = 10**9
MAX_CELLS = 50_000_000
MAX_VARIABLES = 1000


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def get_format_suffix(path: Path) -> str:
    """Return the suffix that names the file's format. A pipe holds text, whatever its name."""
    if path == STANDARD_STREAM or path.is_fifo():
        return ".txt"
    inner_suffix = Path(path.stem).suffix.lower()
    return inner_suffix if is_compressed(path) and inner_suffix in TEXT_SUFFIXES else path.suffix.lower()


def require_cell_limit(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        raise InputError(f"{row_count:,} rows of {column_count:,} columns exceed the limit of {MAX_CELLS:,} cells.")
