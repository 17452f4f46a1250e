"""The reader and writer of saved models. Both formats are safetensors files, described in docs/records.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.numpy
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from tfdbench.arrays import NamedArrays
from tfdbench.errors import InputError, format_validation_error
from tfdbench.storage import DEFAULT_MODE, require_replaceable, write_arrays

IMPUTER_FORMAT = "1"
TABLE_FORMAT = "table-2"
_MIGRATED_FORMATS = {"table-1": TABLE_FORMAT}  # the newer one only adds optional keys to the description


def write_model_file(
    path: Path,
    file_format: str,
    settings: BaseModel,
    version: int,
    arrays: NamedArrays,
    max_mode: int = DEFAULT_MODE,
    **metadata: str,
) -> None:
    metadata |= {"format": file_format, "settings": settings.model_dump_json(), "imputer_version": str(version)}
    write_arrays(path, arrays, metadata, max_mode)


def require_model_path(path: Path) -> None:
    """Raise unless a model may be saved at `path`. Only a model is replaced."""
    require_replaceable(path)
    if path.exists() and path.stat().st_size:
        try:
            with safe_open(path, framework="numpy") as file:
                is_model = "format" in (file.metadata() or {})
        except SafetensorError:
            is_model = False
        if not is_model:
            raise InputError(f"{path} exists and is not a saved model, so it is not replaced.")


@contextmanager
def open_model_file(path: Path, expected_format: str) -> Iterator[tuple[dict[str, str], NamedArrays]]:
    """Yield the metadata and the arrays. If the block finds one absent or malformed, raise `InputError`."""
    if not Path(path).is_file():
        raise InputError(f"The model file {path} does not exist.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = _migrate_metadata(file.metadata() or {})
        if metadata.get("format") != expected_format:
            raise InputError(f"{path} has model format {metadata.get('format')}; expected {expected_format}.")
        yield metadata, safetensors.numpy.load_file(path)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        cause = format_validation_error(error) if isinstance(error, ValueError) else repr(error)
        raise InputError(f"{path} is not a valid saved model: {cause[:200]}.") from error


def _migrate_metadata(metadata: dict[str, str]) -> dict[str, str]:
    file_format = metadata.get("format", "none")
    # Release 0.2.0 stored no version, and all its imputers had version 1.
    return {"imputer_version": "1"} | metadata | {"format": _MIGRATED_FORMATS.get(file_format, file_format)}
