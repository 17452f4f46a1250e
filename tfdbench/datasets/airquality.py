"""Hourly PM2.5 at 36 Beijing stations, May 2014 to April 2015 (Yi et al. 2016)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.datasets.download import DamagedFileError, DataSource, verify_values

GROUND, MISSING = "pm25_ground.txt", "pm25_missing.txt"
SOURCE = DataSource(
    "airquality",
    "https://www.microsoft.com/en-us/research/wp-content/uploads/2016/06/STMVL-Release.zip",
    (GROUND, MISSING),
    zip_directory="Code/STMVL/SampleData",
)
HOURS = pd.date_range("2014-05-01 01:00", "2015-04-30 23:00", freq="h")
STATIONS = [f"{number:06d}" for number in range(1001, 1037)]


@dataclass(frozen=True)
class AirQuality:
    values: Floats  # [hour, station], in µg/m³
    hidden: Mask  # the cells that the data set's authors removed
    months: Indices  # [hour], 1 to 12


def load_data() -> AirQuality:
    return SOURCE.read(_parse_files)


def _parse_files(directory: Path) -> AirQuality:
    ground = _read_table(directory / GROUND, cell_count=273_553, total=22_704_904)
    missing = _read_table(directory / MISSING, cell_count=237_816, total=20_160_774)
    return AirQuality(ground, ~np.isnan(ground) & np.isnan(missing), HOURS.month.to_numpy(np.int64))


def _read_table(path: Path, cell_count: int, total: float) -> Floats:
    try:
        table = pd.read_csv(path, index_col=0).dropna(how="all", axis="columns")
        table = table[table.index.notna()]
        values = np.ascontiguousarray(table, dtype=np.float64)
        if list(table.columns) != STATIONS:
            raise ValueError(f"its first line is not datetime,{STATIONS[0]},...,{STATIONS[-1]}")
        # The totals cannot see rows that were sorted or moved.
        if not pd.to_datetime(table.index, format="ISO8601", errors="coerce").equals(HOURS):
            raise ValueError(f"its rows are not the hours from {HOURS[0]} to {HOURS[-1]}, in order, year first")
    except ValueError as error:
        raise DamagedFileError(path, error) from error
    verify_values(path, values, (len(HOURS), len(STATIONS)), cell_count, total)
    return np.where(np.isnan(values), np.nan, values)  # one NaN bit pattern, so fingerprints agree across machines
