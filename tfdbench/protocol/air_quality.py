"""The air-quality protocol: a split by month, with the cells that the data set's authors removed."""

from collections.abc import Sequence

import numpy as np

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.datasets.airquality import STATIONS, AirQuality
from tfdbench.imputers.contract import TrainingData
from tfdbench.imputers.scaling import Scaler
from tfdbench.protocol.split_data import SplitData, find_native_gaps
from tfdbench.protocol.splits import Fold
from tfdbench.protocol.task import FitData, HeldOutData, Task
from tfdbench.windows import Spans

WINDOW_LENGTH = 36
MONTHS = Fold[Sequence[int]](train=(2, 4, 5, 7, 8, 10, 11), validation=(1,), test=(3, 6, 9, 12))
PATTERN_MONTHS = (2, 5, 8, 11)  # the test masks are copies of the other months' gaps
UNITS = Scaler(np.zeros(len(STATIONS)), np.ones(len(STATIONS)))  # errors stay in µg/m³


def make_given_gaps_task(
    data: AirQuality, months: Fold[Sequence[int]] = MONTHS, pattern_months: Sequence[int] = PATTERN_MONTHS
) -> Task:
    gap_patterns = np.isnan(_extract_all_windows(data, pattern_months))
    train = TrainingData(_extract_all_windows(data, months.train), gap_patterns)
    return Task(
        dataset="airquality",
        pattern="given",
        rate=None,
        fold=0,
        fit_data=FitData(train, _make_held_out_data(data, months.validation).to_validation_data()),
        test=_make_held_out_data(data, months.test),
        units=UNITS,
        variables=tuple(STATIONS),
        is_consecutive=True,
    )


def split_by_month(data: AirQuality) -> SplitData:
    """Return the same split, for the patterns that are not the data set's own."""
    train = _extract_all_windows(data, MONTHS.train)
    return SplitData(
        dataset="airquality",
        fold=0,
        windows=Fold(train, _extract_tiles(data, MONTHS.validation), _extract_tiles(data, MONTHS.test)),
        native_gaps=find_native_gaps(train),
        units=UNITS,
        variables=tuple(STATIONS),
        is_consecutive=True,
    )


def get_window_steps(data: AirQuality, months: Sequence[int], stride: int) -> tuple[Indices, Mask]:
    """Return the `[window, time]` steps of windows within `months`, and which of them no earlier window has."""
    month_steps = [np.flatnonzero(data.months == month) for month in months]
    spans = Spans(np.array([steps[0] for steps in month_steps]), np.array([steps[-1] + 1 for steps in month_steps]))
    steps, _ = spans.make_sliding_windows(WINDOW_LENGTH, stride).get_step_indices(WINDOW_LENGTH)
    is_new = np.zeros(steps.shape, dtype=bool)
    is_new.flat[np.unique(steps, return_index=True)[1]] = True
    return steps, is_new


def _extract_all_windows(data: AirQuality, months: Sequence[int]) -> Floats:
    return data.values[get_window_steps(data, months, stride=1)[0]]


def _extract_tiles(data: AirQuality, months: Sequence[int]) -> Floats:
    steps, is_new = get_window_steps(data, months, stride=WINDOW_LENGTH)
    return np.where(is_new[..., None], data.values[steps], np.nan)


def _make_held_out_data(data: AirQuality, months: Sequence[int]) -> HeldOutData:
    steps, is_new = get_window_steps(data, months, stride=WINDOW_LENGTH)
    return HeldOutData(data.values[steps], data.hidden[steps], data.hidden[steps] & is_new[..., None])
