"""Find a public data set's files, or download them, and verify their content."""

import io
import shutil
import ssl
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

import certifi
import numpy as np
from filelock import FileLock
from tqdm import tqdm

from tfdbench.arrays import Floats
from tfdbench.errors import InputError
from tfdbench.storage import get_cache_directory, get_data_directory, write_atomically

DOWNLOAD_TIMEOUT = 60  # seconds without data


class DamagedFileError(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged, or is not the published file: {str(cause).strip()}.")


@dataclass(frozen=True)
class DataSource:
    name: str
    url: str
    files: tuple[str, ...]
    zip_directory: str | None = None  # None if the URL is the one file itself

    def read[Parsed](self, parse: Callable[[Path], Parsed]) -> Parsed:
        """Call `parse` on the directory that holds the files: the user's, or else a copy downloaded once."""
        user_directory = get_data_directory() / self.name
        if self._has_all_files(user_directory):
            try:
                return parse(user_directory)
            except DamagedFileError as error:
                raise InputError(f"{error} {self._format_instructions()}") from error
        directory = get_cache_directory() / "downloads" / self.name
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / "lock"):
            try:
                if not self._has_all_files(directory):
                    self._download_files(directory)
                return parse(directory)
            except DamagedFileError as error:
                # Otherwise one bad download would fail every later run.
                for file_name in self.files:
                    (directory / file_name).unlink(missing_ok=True)
                raise InputError(f"{error} The download was discarded. {self._format_instructions()}") from error

    def _has_all_files(self, directory: Path) -> bool:
        return all((directory / file_name).is_file() for file_name in self.files)

    def _download_files(self, directory: Path) -> None:
        path = directory / PurePosixPath(self.url).name
        try:
            content = _fetch_url(self.url)
        except (OSError, HTTPException) as error:
            message = f"Could not download {self.name} ({type(error).__name__}). {self._format_instructions()}"
            raise InputError(message) from error
        if self.zip_directory is None:
            write_atomically(path, content)
            return
        try:
            with ZipFile(io.BytesIO(content)) as archive:
                for file_name in self.files:
                    write_atomically(directory / file_name, archive.read(f"{self.zip_directory}/{file_name}"))
        except (BadZipFile, KeyError) as error:
            raise DamagedFileError(path, error) from error

    def _format_instructions(self) -> str:
        location = f" (under {self.zip_directory}/)" if self.zip_directory else ""
        return (
            f"Get {' and '.join(self.files)} from {self.url}{location}, "
            f"and put {'them' if self.files[1:] else 'it'} in {get_data_directory() / self.name}. "
            "TFDBENCH_DATA sets the parent of that directory."
        )


def verify_values(path: Path, values: Floats, shape: tuple[int, ...], cell_count: int, total: float) -> None:
    """Identify a data set by its parsed content, since mirrors repack the archives."""
    actual_count = int(np.count_nonzero(~np.isnan(values)))
    actual_total = float(np.nansum(values))
    if values.shape != shape or actual_count != cell_count or not abs(actual_total - total) < 1e-3:
        raise DamagedFileError(
            path,
            f"it holds {actual_count:,} values summing to {actual_total:,.3f} in shape {values.shape}, "
            f"not {cell_count:,} summing to {total:,.3f} in shape {shape}",
        )


def _fetch_url(url: str) -> bytes:
    # The air-quality host is reported to serve its archive to urllib, but not to `requests`.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # python.org's macOS build has no certificates of its own
    content = io.BytesIO()
    with (
        urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT, context=context) as response,
        tqdm.wrapattr(response, "read", total=response.length) as stream,
    ):
        shutil.copyfileobj(stream, content)
    return content.getvalue()
