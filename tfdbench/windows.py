"""Series on a regular time grid, and the windows extracted from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.gaps import enumerate_groups

MAX_TRAINING_CELLS = 2**24  # in overlapping windows, so that memory does not grow with the data
MAX_GAP_PATTERN_CELLS = 2**22


class Spans(NamedTuple):
    """Half-open ranges of steps. Whole series and windows are both spans."""

    starts: Indices
    ends: Indices

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Indices:
        return self.ends - self.starts

    def select(self, index: Indices | Mask | slice) -> Spans:
        return Spans(self.starts[index], self.ends[index])

    def make_tiles(self, length: int) -> Spans:
        """Return windows that cover these spans without overlap. The last window of a span may be short."""
        span_index, window_index = enumerate_groups(-(-self.lengths // length))
        starts = self.starts[span_index] + window_index * length
        return Spans(starts, np.minimum(starts + length, self.ends[span_index]))

    def make_sliding_windows(self, length: int, stride: int) -> Spans:
        """Return windows `stride` apart. The last of a span is aligned with its end, and a short span has one."""
        max_offsets = np.maximum(self.lengths - length, 0)
        span_index, window_index = enumerate_groups(1 - (-max_offsets // stride))
        starts = self.starts[span_index] + np.minimum(window_index * stride, max_offsets[span_index])
        return Spans(starts, np.minimum(starts + length, self.ends[span_index]))

    def filter_by_mask(self, mask: Mask) -> Spans:
        """Return the spans that contain a true cell of `mask`, which is `[step, variable]`."""
        cumulative_counts = np.concatenate([[0], np.cumsum(mask.any(axis=1))])
        return self.select(cumulative_counts[self.ends] > cumulative_counts[self.starts])

    def get_step_indices(self, length: int) -> tuple[Indices, Mask]:
        """Return `[window, time]` step indices, and which of them lie inside their window."""
        steps = self.starts[:, None] + np.arange(length)
        return np.minimum(steps, self.ends[:, None] - 1), steps < self.ends[:, None]

    def subsample(self, max_count: int) -> Spans:
        return self.select(np.sort(np.random.RandomState(0).permutation(self.size)[: max(1, max_count)]))


@dataclass(frozen=True)
class SeriesSet:
    """One or more multivariate series, concatenated along time."""

    values: Floats  # [step, variable]
    spans: Spans  # one for each series

    @cached_property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def max_length(self) -> int:
        return int(self.spans.lengths.max())

    def hide_cells(self, hidden: Mask) -> SeriesSet:
        return replace(self, values=np.where(hidden, np.nan, self.values))

    def extract_windows(self, windows: Spans, length: int) -> Floats:
        """Return `[window, time, variable]` values. Short windows are padded with NaN."""
        steps, is_inside = windows.get_step_indices(length)
        values = self.values[steps]
        values[~is_inside] = np.nan
        return values

    def extract_whole_series(self, spans: Spans) -> Floats:
        """Return `spans` as one array, at the length that holds half their steps. Much shorter ones are left out."""
        lengths = np.sort(spans.lengths)
        length = int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])
        if spans.size == 1:
            return self.values[None, spans.starts[0] : spans.ends[0]]
        tiles = spans.make_tiles(length)
        return self.extract_windows(tiles.select(tiles.lengths >= length / 4), length)

    def extract_training_windows(self, spans: Spans, length: int) -> Floats:
        windows = spans.make_sliding_windows(length, 1).filter_by_mask(self.observed)
        max_count = MAX_TRAINING_CELLS // (length * self.values.shape[1])
        return self.extract_windows(windows.subsample(max_count), length)


def extract_gap_patterns(gaps: Mask, spans: Spans, length: int) -> Mask | None:
    """Return the windows of `gaps`, which is `[step, variable]`, that are neither all true nor all false."""
    windows = spans.make_sliding_windows(length, 1).filter_by_mask(gaps).filter_by_mask(~gaps)
    steps, is_inside = windows.subsample(MAX_GAP_PATTERN_CELLS // (length * gaps.shape[1])).get_step_indices(length)
    return gaps[steps] & is_inside[..., None] if len(steps) else None
