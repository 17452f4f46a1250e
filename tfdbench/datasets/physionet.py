"""PhysioNet/CinC Challenge 2012, set A (Silva et al.), as hourly windows: one per ICU stay."""

import contextlib
import csv
import gzip
import io
import re
import tarfile
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from tfdbench.arrays import Floats, Mask
from tfdbench.datasets.download import DamagedFileError, DataSource, verify_values
from tfdbench.storage import get_cache_directory, hash_file, write_arrays

ARCHIVE = "set-a.tar.gz"
SOURCE = DataSource("physionet", f"https://physionet.org/files/challenge-2012/1.0.0/{ARCHIVE}", (ARCHIVE,))
OUTCOMES = "Outcomes-a.txt"
OUTCOMES_SOURCE = DataSource("physionet", SOURCE.url.replace(ARCHIVE, OUTCOMES), (OUTCOMES,))
HOURS = 48
VARIABLES = (
    "DiasABP", "HR", "Na", "Lactate", "NIDiasABP", "PaO2", "WBC", "pH", "Albumin", "ALT", "Glucose", "SaO2",
    "Temp", "AST", "Bilirubin", "HCO3", "BUN", "RespRate", "Mg", "HCT", "SysABP", "FiO2", "K", "GCS",
    "Cholesterol", "NISysABP", "TroponinT", "MAP", "TroponinI", "PaCO2", "Platelets", "Urine", "NIMAP",
    "Creatinine", "ALP",
)  # fmt: skip
_COLUMN_INDICES = {name.encode(): column for column, name in enumerate(VARIABLES)}
_STAY_FILE = re.compile(r"(?:^|/)(\d+)\.txt$")


def load_values() -> Floats:
    return SOURCE.read(_load_verified)


def load_deaths() -> Mask:
    """Return whether each stay of `load_values()` ended in death in hospital."""
    ids = list(SOURCE.read(lambda directory: _parse_stays(directory / ARCHIVE)))
    return OUTCOMES_SOURCE.read(lambda directory: _parse_deaths(directory / OUTCOMES, ids))


def _parse_deaths(path: Path, stay_ids: list[int]) -> Mask:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            deaths = {int(row["RecordID"]): int(row["In-hospital_death"]) for row in csv.DictReader(file)}
        died = np.array([deaths[stay_id] for stay_id in stay_ids], dtype=float)
    except (KeyError, ValueError, TypeError, csv.Error) as error:
        raise DamagedFileError(path, repr(error)) from error
    verify_values(path, died, (3997,), cell_count=3997, total=554)
    return died > 0


def _load_verified(directory: Path) -> Floats:
    archive = directory / ARCHIVE
    cache_path = get_cache_directory() / "parsed" / f"physionet-{hash_file(archive)}.safetensors"
    with contextlib.suppress(FileNotFoundError, SafetensorError, DamagedFileError):
        return _verify_stays(cache_path, safetensors.numpy.load_file(cache_path)["values"])
    values = _verify_stays(archive, parse_archive(archive))
    write_arrays(cache_path, {"values": values})
    return values


def _verify_stays(path: Path, values: Floats) -> Floats:
    verify_values(path, values, (3997, HOURS, len(VARIABLES)), cell_count=1_308_246, total=98_293_165.752)
    return values


def parse_archive(archive: Path) -> Floats:
    return np.array(list(_parse_stays(archive).values()))


def _parse_stays(archive: Path) -> dict[int, Floats]:
    """Return the stays that have any value, in order of record id."""
    stays = {}
    try:
        # Unlike tarfile's own reader, this reads to the end and so checks the checksum.
        with tarfile.open(fileobj=io.BytesIO(gzip.decompress(archive.read_bytes()))) as tar:
            for member in tar:
                if (match := _STAY_FILE.search(member.name)) and (file := tar.extractfile(member)):
                    stays[int(match[1])] = _parse_stay(file.read())
    except (EOFError, ValueError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise DamagedFileError(archive, str(error).splitlines()[0]) from error
    return {stay_id: stay for stay_id, stay in sorted(stays.items()) if not np.isnan(stay).all()}


def _parse_stay(text: bytes) -> Floats:
    stay = np.full((HOURS, len(VARIABLES)), np.nan)
    for line in text.split():
        time, parameter, value = line.split(b",")
        if parameter in _COLUMN_INDICES and (hour := int(time.partition(b":")[0])) < HOURS:
            stay[hour, _COLUMN_INDICES[parameter]] = float(value)  # the last value in an hour wins
    return stay
