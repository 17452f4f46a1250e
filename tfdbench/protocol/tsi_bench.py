"""TSI-Bench's protocol (Du et al. 2024): a split by months, whose three parts are all masked once."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats, Mask
from tfdbench.datasets.tsi_bench import load_beijing, load_etth1
from tfdbench.errors import InputError
from tfdbench.imputers.contract import TrainingData
from tfdbench.imputers.scaling import Scaler
from tfdbench.options import Grid
from tfdbench.protocol.masks import SQUARE_SIDE, MaskRequest, get_subsequence_length, rank_rectangles
from tfdbench.protocol.split_data import make_gap_patterns
from tfdbench.protocol.splits import Fold
from tfdbench.protocol.task import FitData, HeldOutData, Task
from tfdbench.windows import SeriesSet, Spans

TSI_PATTERNS = ("point", "subsequence", "square")
STRUCTURED_RATE = 0.5  # the only rate of `subsequence` and `square`
MASK_STREAMS = Fold(train=3, validation=2, test=0)
TRAINING_RATES = (0.1, 0.2, 0.3, 0.5)  # hidden on top of the training part's own mask


class Protocol(NamedTuple):
    dataset: str
    load_frame: Callable[[], pd.DataFrame]
    window: int
    month_counts: Fold[int]
    square_factor: float  # with which squares hide about half of the cells


ETTH1 = Protocol("tsi-etth1", load_etth1, 48, Fold(14, 5, 5), 0.36)
BEIJING = Protocol("tsi-beijing", load_beijing, 24, Fold(28, 10, 10), 0.0055)


def build_etth1_tasks(pattern: str, grid: Grid) -> list[Task]:
    return _build_tasks(ETTH1, pattern, grid)


def build_beijing_tasks(pattern: str, grid: Grid) -> list[Task]:
    return _build_tasks(BEIJING, pattern, grid)


def split_frame(frame: pd.DataFrame, protocol: Protocol) -> tuple[Fold[Floats], Scaler]:
    """Return each part's disjoint windows, without an incomplete last one, and the scaler of the training months."""
    months = pd.factorize(pd.DatetimeIndex(frame.index).to_period("M"))[0]
    parts = np.split(frame.to_numpy(), np.searchsorted(months, np.cumsum(protocol.month_counts[:2])))
    shape = (-1, protocol.window, frame.shape[1])
    windows = (part[: len(part) - len(part) % protocol.window].reshape(shape) for part in parts)
    return Fold(*windows), Scaler.fit(parts[0][None])


def sample_mask(protocol: Protocol, pattern: str, rate: float, windows: Floats, stream: int) -> Mask:
    """Draw a mask from the distribution of PyGrinder's `mcar`, `seq_missing` or `block_missing`."""
    generator = MaskRequest(windows, [rate], stream=stream).make_generator()
    window_count, length, variable_count = windows.shape
    if pattern == "point":
        hidden = generator.random_sample(windows.shape) < rate
    else:
        if pattern == "subsequence":
            size = get_subsequence_length(length), 1
            hit_rate = rate * length / size[0]
        else:
            size = SQUARE_SIDE, SQUARE_SIDE
            hit_rate = protocol.square_factor * length * variable_count / SQUARE_SIDE**2
        count = math.ceil(window_count * (variable_count - size[1] + 1) * hit_rate)
        hidden = np.isfinite(rank_rectangles(windows.shape, size, count, generator))
    return hidden & ~np.isnan(windows)


def _build_tasks(protocol: Protocol, pattern: str, grid: Grid) -> list[Task]:
    if pattern not in TSI_PATTERNS:
        raise InputError(f"{protocol.dataset} has the patterns {', '.join(TSI_PATTERNS)}, not {pattern}.")
    frame = protocol.load_frame()
    windows, units = split_frame(frame, protocol)
    gap_patterns = make_gap_patterns(pattern, windows.train, TRAINING_RATES)

    def make_task(rate: float) -> Task:
        masks = (sample_mask(protocol, pattern, rate, *part) for part in zip(windows, MASK_STREAMS, strict=True))
        train, validation, test = (HeldOutData(part, mask, mask) for part, mask in zip(windows, masks, strict=True))
        rows = train.get_visible_windows().reshape(-1, frame.shape[1])
        series = SeriesSet(rows, Spans(np.array([0]), np.array([len(rows)])))
        training_data = TrainingData(series.extract_training_windows(series.spans, protocol.window), gap_patterns)
        return Task(
            dataset=protocol.dataset,
            pattern=pattern,
            rate=rate,
            fold=0,
            fit_data=FitData(training_data, validation.to_validation_data()),
            test=test,
            units=units,
            variables=tuple(frame.columns),
            is_consecutive=True,
        )

    return list(map(make_task, grid.rates if pattern == "point" else [STRUCTURED_RATE]))
