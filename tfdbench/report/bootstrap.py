"""A paired bootstrap over the test windows. It takes the fitted models as given, so it says nothing about seeds."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.records import Record

RESAMPLE_COUNT = 1000


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def contains_zero(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(frozen=True)
class BootstrapScores:
    """A score on each resample. All runs of one fold get the same resamples, so differences are paired."""

    scores: Floats

    def __sub__(self, other: BootstrapScores) -> BootstrapScores:
        return BootstrapScores(self.scores - other.scores)

    def get_interval(self) -> Interval:
        """Return the central 95% interval."""
        sorted_scores, tail = np.sort(self.scores), RESAMPLE_COUNT // 40
        return Interval(float(sorted_scores[tail - 1]), float(sorted_scores[-tail]))


def bootstrap_errors(records: list[Record]) -> dict[str, BootstrapScores]:
    """Return the mean MAE and RMSE of these runs of one task, or nothing if any lacks its sums by window."""
    by_fold: dict[tuple[int, int, bool], list[object]] = defaultdict(list)
    for record in records:
        if (sums := record.by_window) is None:
            return {}
        by_fold[len(sums.cells), record.fold, record.consecutive] += [
            sums.cells,
            sums.absolute,
            sums.squared,
        ]
    totals = np.concatenate(
        [np.array(rows, dtype=float) @ get_resample_counts(*fold) for fold, rows in by_fold.items()]
    )
    cells, absolute, squared = totals[::3].clip(min=1), totals[1::3], totals[2::3]
    return {
        "mae": BootstrapScores((absolute / cells).mean(axis=0)),
        "rmse": BootstrapScores(np.sqrt(squared / cells).mean(axis=0)),
    }


@lru_cache(maxsize=16)
def get_resample_counts(window_count: int, fold: int, is_consecutive: bool) -> Floats:
    """Return how often each window is drawn, as `[window, resample]`. Consecutive windows are drawn in blocks."""
    block_length = round(window_count ** (1 / 3)) if is_consecutive else 1
    starts = np.random.default_rng(fold).integers(
        window_count, size=(RESAMPLE_COUNT, -(-window_count // block_length), 1)
    )
    drawn = (starts + np.arange(block_length)).reshape(RESAMPLE_COUNT, -1)[:, :window_count] % window_count
    return np.array([np.bincount(indices, minlength=window_count) for indices in drawn], dtype=float).T
