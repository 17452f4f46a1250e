"""TSI-Bench's hourly series: ETTh1 (Zhou et al. 2021) and Beijing multi-site air quality (Zhang et al. 2017)."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from tfdbench.datasets.download import DamagedFileError, DataSource, verify_values

ETTH1_FILE = "ETTh1.csv"
ETTH1_SOURCE = DataSource(
    "tables", f"https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small/{ETTH1_FILE}", (ETTH1_FILE,)
)
ETTH1_HOURS = pd.date_range("2016-07-01", "2018-06-26 19:00", freq="h")
ETTH1_VARIABLES = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]

BEIJING_ARCHIVE = "PRSA2017_Data_20130301-20170228.zip"
BEIJING_SOURCE = DataSource(
    "beijing", f"https://archive.ics.uci.edu/ml/machine-learning-databases/00501/{BEIJING_ARCHIVE}", (BEIJING_ARCHIVE,)
)
BEIJING_HOURS = pd.date_range("2013-03-01", "2017-02-28 23:00", freq="h")
BEIJING_VARIABLES = ["PM2.5", "PM10", "SO2", "NO2", "CO", "O3", "TEMP", "PRES", "DEWP", "RAIN", "WSPM"]
# The count and the sum of each station's values.
BEIJING_STATIONS = {
    "Aotizhongxin": (378_514, 89_244_727.7836),
    "Changping": (380_678, 84_269_743.9672),
    "Dingling": (378_829, 74_594_010.9763),
    "Dongsi": (378_182, 89_669_345.2030),
    "Guanyuan": (380_506, 89_579_436.9637),
    "Gucheng": (381_135, 91_960_465.7271),
    "Huairou": (378_521, 79_292_064.5362),
    "Nongzhanguan": (381_692, 92_317_847.2806),
    "Shunyi": (377_664, 85_042_711.0846),
    "Tiantan": (380_505, 90_897_414.0128),
    "Wanliu": (379_380, 91_140_613.0044),
    "Wanshouxigong": (380_637, 93_572_820.1546),
}


def load_etth1() -> pd.DataFrame:
    return ETTH1_SOURCE.read(lambda directory: _parse_etth1(directory / ETTH1_FILE))


def load_beijing() -> pd.DataFrame:
    return BEIJING_SOURCE.read(lambda directory: _parse_beijing(directory / BEIJING_ARCHIVE))


def _parse_etth1(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path)
        frame = _index_by_hour(table[ETTH1_VARIABLES], pd.to_datetime(table["date"], format="ISO8601"), ETTH1_HOURS)
    except (ValueError, KeyError) as error:
        raise DamagedFileError(path, error) from error
    verify_values(path, frame.to_numpy(), frame.shape, frame.size, 558_256.2370)
    return frame


def _parse_beijing(path: Path) -> pd.DataFrame:
    frames = []
    try:
        with zipfile.ZipFile(path) as archive:
            for station, (cell_count, total) in BEIJING_STATIONS.items():
                with archive.open(f"PRSA_Data_20130301-20170228/PRSA_Data_{station}_20130301-20170228.csv") as file:
                    table = pd.read_csv(file)
                times = pd.to_datetime(table[["year", "month", "day", "hour"]])
                frame = _index_by_hour(table[BEIJING_VARIABLES], times, BEIJING_HOURS)
                verify_values(path, frame.to_numpy(), frame.shape, cell_count, total)
                frames.append(frame.add_prefix(f"{station} "))
    except (ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedFileError(path, error) from error
    return pd.concat(frames, axis=1)


def _index_by_hour(table: pd.DataFrame, times: pd.Series, hours: pd.DatetimeIndex) -> pd.DataFrame:
    if not np.array_equal(times, hours):  # the totals cannot see rows that were sorted or moved
        raise ValueError(f"its rows are not the hours from {hours[0]} to {hours[-1]}, in order")
    values = table.to_numpy(np.float64)
    return pd.DataFrame(np.where(np.isnan(values), np.nan, values), hours, table.columns)  # one NaN bit pattern
