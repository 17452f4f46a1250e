"""Directories, atomic writes and content hashes."""

import hashlib
import json
import os
import stat
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from tfdbench.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_MODE = 0o666  # before the umask
OWNER_READ_WRITE = 0o600


def get_data_directory() -> Path:
    """Return the directory of user-provided data sets. It may be read-only, so nothing is written to it."""
    return Path(os.environ.get("TFDBENCH_DATA") or platformdirs.user_data_dir("tfdbench")).expanduser()


def get_cache_directory() -> Path:
    return Path(os.environ.get("TFDBENCH_CACHE") or platformdirs.user_cache_dir("tfdbench")).expanduser()


def write_atomically(path: Path, content: bytes, max_mode: int = DEFAULT_MODE) -> None:
    """Replace `path`, or the file that it links to, so that a reader sees either the old file or all of `content`.

    The new file has no permission that `max_mode` or the old file lacks.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = max_mode & get_file_mode(target)
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # a failed write names no file
    finally:
        temporary_path.unlink(missing_ok=True)


def get_file_mode(path: Path) -> int:
    return path.stat().st_mode & DEFAULT_MODE if path.is_file() else DEFAULT_MODE


def require_replaceable(path: Path) -> None:
    """Raise unless a user's output may be written to `path`."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. To write to stdout, give - as the output.")
    if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only.")
    require_writable(Path(os.path.realpath(path)).parent)


def write_arrays(
    path: Path, arrays: Mapping[str, Any], metadata: dict[str, str] | None = None, max_mode: int = DEFAULT_MODE
) -> None:
    """Write `arrays` atomically, as a safetensors file."""
    write_atomically(path, serialise_arrays(arrays, metadata), max_mode)


def serialise_arrays(arrays: Mapping[str, Any], metadata: dict[str, str] | None = None) -> bytes:
    import numpy as np
    import safetensors.numpy

    return safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()}, metadata)


def require_writable(directory: Path) -> None:
    """Create `directory` and write to it, so that a failure comes before training."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"Cannot write to the directory {directory}: {error.strerror}.") from error


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def hash_arrays(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]
