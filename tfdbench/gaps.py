"""The geometry of gaps, and interpolation across them. Time is the last axis of every array here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfdbench.arrays import Floats, Indices, Mask

MAX_MIXED_GAP_LENGTH = 400
BLACKOUT_RATIO = 1 / 3  # of blackout cells to cells in gaps of one variable


class Runs(NamedTuple):
    """Maximal runs of true cells, in row-major order of the leading axes."""

    series: Indices  # the flat index of the leading axes
    start: Indices
    length: Indices


def find_runs(mask: Mask) -> Runs:
    edges = np.diff(mask.reshape(-1, mask.shape[-1]), axis=1, prepend=False, append=False)
    series, time = edges.nonzero()
    return Runs(series[::2], time[::2], time[1::2] - time[::2])


@dataclass(frozen=True)
class GapCells:
    """The NaN cells of an array in row-major order, each with the observed cells on either side of its gap."""

    series: Indices
    time: Indices
    before: Indices  # the time of the previous observed cell, or -1
    after: Indices  # the time of the next one, or `length`
    length: int

    @classmethod
    def find(cls, is_gap: Mask) -> GapCells:
        runs = find_runs(is_gap)
        run_index, offset = enumerate_groups(runs.length)
        start = runs.start[run_index]
        return cls(runs.series[run_index], start + offset, start - 1, start + runs.length[run_index], is_gap.shape[-1])

    def select(self, index: Indices | Mask | slice) -> GapCells:
        return GapCells(self.series[index], self.time[index], self.before[index], self.after[index], self.length)

    @cached_property
    def flat_index(self) -> Indices:
        return self.series * self.length + self.time

    @cached_property
    def edge_indices(self) -> tuple[Indices, Indices]:
        """The flat indices of both neighbours. One replaces an absent other; with neither, it is the cell itself."""
        has_before = self.before >= 0
        has_after = self.after < self.length
        before = np.where(has_before, self.before, np.where(has_after, self.after, self.time))
        after = np.where(has_after, self.after, before)
        return self.series * self.length + before, self.series * self.length + after

    def take[Scalar: np.generic](self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        return values.reshape(-1)[self.flat_index]

    def take_edges(self, values: Floats) -> tuple[Floats, Floats]:
        before, after = self.edge_indices
        flat = values.reshape(-1)
        return flat[before], flat[after]

    def interpolate(self, values: Floats) -> Floats:
        """Return the line between each cell's neighbours in `values`, held constant at the ends of a series."""
        before, after = self.edge_indices
        left, right = self.take_edges(values)
        return left + (right - left) * (self.flat_index - before) / np.maximum(after - before, 1)


def interpolate_gaps(values: Floats) -> Floats:
    """Return `values` with NaN linearly interpolated. A series without any value stays NaN."""
    filled = np.array(values, order="C")
    cells = GapCells.find(np.isnan(filled))
    filled.reshape(-1)[cells.flat_index] = cells.interpolate(filled)
    return filled


def enumerate_groups(counts: Indices) -> tuple[Indices, Indices]:
    """For groups of sizes `counts`, return each member's group and its index within that group."""
    group_index = np.arange(len(counts)).repeat(counts)
    return group_index, np.arange(len(group_index)) - (counts.cumsum() - counts)[group_index]


def rank_mixed_gaps(variable_count: int, length: int, generator: np.random.RandomState) -> Floats:
    """Return `[variable, time]` ranks. Cells below any threshold form gaps of mixed lengths, some in all variables."""
    max_length = int(np.clip(length // 20, 4, MAX_MIXED_GAP_LENGTH))
    block_lengths = np.unique(np.geomspace(1, max_length, 20).round().astype(int))
    probabilities = 1 / block_lengths / np.sum(1 / block_lengths)  # each length then has an equal number of cells

    def rank_blocks() -> Floats:
        lengths = np.zeros(0, dtype=np.int64)
        while lengths.sum() < length:
            lengths = np.append(lengths, generator.choice(block_lengths, length // 4 + 1, p=probabilities))
        return generator.random_sample(len(lengths)).repeat(lengths)[:length]

    return np.minimum([rank_blocks() for _ in range(variable_count)], rank_blocks() / BLACKOUT_RATIO)
