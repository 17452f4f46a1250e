"""Cells to estimate, with the geometry of the gap that each is in. They are ordered by column, then by step."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.gaps import GapCells
from tfdbench.windows import SeriesSet

LENGTH_CLASS_STARTS = (1, 3, 9, 33, 129)
LONG_GAP_STEPS = 9
BLACKOUT_FRACTION = 0.25  # of the usual number of observed columns


@dataclass(frozen=True)
class Cells:
    column: Indices
    step: Indices
    start: Indices  # the first step of the gap, which includes steps without a row
    end: Indices
    has_before: Mask  # whether the series has a value before the gap
    has_after: Mask
    is_blackout: Mask  # whether nearly all other columns are unknown too

    @classmethod
    def locate(cls, series: SeriesSet, requested: Mask) -> Cells:
        """`requested` is a subset of the unknown cells of `series`, whose spans cover all its steps."""
        gaps = GapCells.find(~series.observed.T)
        gaps = gaps.select(requested[gaps.time, gaps.series])
        starts, ends = series.spans.select(np.searchsorted(series.spans.ends, gaps.time, side="right"))
        observed_counts = series.observed.sum(axis=1)
        return cls(
            column=gaps.series,
            step=gaps.time,
            start=np.maximum(gaps.before + 1, starts),
            end=np.minimum(gaps.after, ends),
            has_before=gaps.before >= starts,
            has_after=gaps.after < ends,
            is_blackout=observed_counts[gaps.time] <= BLACKOUT_FRACTION * observed_counts.mean(),
        )

    def __len__(self) -> int:
        return len(self.step)

    def select(self, index: Indices | Mask | slice) -> Cells:
        return Cells(*(getattr(self, field.name)[index] for field in fields(self)))

    def get_column_slices(self) -> Iterator[tuple[int, slice]]:
        columns, starts = np.unique(self.column, return_index=True)
        return zip(columns.tolist(), map(slice, starts, [*starts[1:], len(self)], strict=False), strict=False)

    def to_mask(self, shape: tuple[int, ...]) -> Mask:
        mask = np.zeros(shape, dtype=bool)
        mask[self.step, self.column] = True
        return mask

    @property
    def gap_length(self) -> Indices:
        return self.end - self.start

    @property
    def length_class(self) -> Indices:
        return np.searchsorted(LENGTH_CLASS_STARTS, self.gap_length, side="right") - 1

    @property
    def gap_type(self) -> Indices:
        """One of four: short or long, alone or in a blackout."""
        return 2 * (self.gap_length >= LONG_GAP_STEPS) + self.is_blackout

    @cached_property
    def distance(self) -> Indices:
        """The steps to the nearest value of the column; the gap's length if there is none."""
        to_before = np.where(self.has_before, self.step - self.start + 1, self.gap_length)
        return np.minimum(to_before, np.where(self.has_after, self.end - self.step, self.gap_length))

    @cached_property
    def gap_index(self) -> Indices:
        return ((np.diff(self.start, prepend=-1) != 0) | (np.diff(self.column, prepend=-1) != 0)).cumsum() - 1

    def count_gaps(self, groups: Indices, group_count: int) -> Floats:
        """Return the number of distinct gaps in each of `groups`. A gap's errors are far from independent."""
        pairs = np.unique(self.gap_index * group_count + groups)
        return np.bincount(pairs % group_count, minlength=group_count).astype(float)
