"""The holdout: observed cells withheld from the fit, in copies of the table's gaps.

It has two disjoint parts. One selects imputers and calibrates intervals; the other only measures the result.
"""

from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Indices, Mask
from tfdbench.gaps import enumerate_groups, rank_mixed_gaps
from tfdbench.table_imputation.cells import Cells
from tfdbench.windows import SeriesSet, Spans

PART_FRACTION = 0.06  # of the values in the columns that have gaps
MAX_COLUMN_FRACTION = 0.15  # of one column's values, in each part
MAX_OUTAGES = 1000  # in each part
MIN_CLASS_OUTAGES = 4
POSITION_COUNT = 8
MAX_EXCERPT_CELLS = 2**20
EXCERPT_TILE_COUNT = 4
MIN_EXCERPT_TILE_STEPS = 512


class Holdout(NamedTuple):
    selection: Mask
    evaluation: Mask
    excerpt: Spans  # the steps that both parts lie in, so that measuring does not grow with a large table


class _Outage(NamedTuple):
    """Gaps of one or more columns that begin and end together."""

    columns: Indices
    start: int
    length: int


def sample_holdout(series: SeriesSet, gaps: Cells, seed: int) -> Holdout:
    generator = np.random.default_rng(seed)
    if not len(gaps):  # a model for later tables must expect gaps of any length
        ranks = rank_mixed_gaps(series.values.shape[1], len(series.values), np.random.RandomState(seed)).T
        template = ranks <= np.quantile(ranks, PART_FRACTION)
        gaps = Cells.locate(series.hide_cells(template), template)
    excerpt = _select_excerpt(series, int(gaps.gap_length.max()))
    span_index, offset = enumerate_groups(excerpt.lengths)
    is_free = np.zeros_like(series.observed)
    excerpt_steps = excerpt.starts[span_index] + offset
    is_free[excerpt_steps] = series.observed[excerpt_steps]
    value_counts = is_free.sum(axis=0)
    outages = _sample_outages(gaps, PART_FRACTION * value_counts[np.unique(gaps.column)].sum(), generator)
    density = value_counts / len(excerpt_steps)
    parts = np.zeros((2, *is_free.shape), dtype=bool)
    quotas = np.tile((MAX_COLUMN_FRACTION * value_counts).astype(np.int64), (2, 1))
    anchor_steps = [np.flatnonzero(column) for column in is_free.T]
    for index, outage in enumerate(outages):
        part, quota = parts[index % 2], quotas[index % 2]
        length = min(outage.length, int(0.8 * MAX_COLUMN_FRACTION * value_counts[outage.columns].max()))
        columns = outage.columns[quota[outage.columns] >= np.maximum(1, length * density[outage.columns])]
        if length and len(columns):
            anchors = generator.choice(anchor_steps[generator.choice(columns)], POSITION_COUNT)
            steps_slice = _select_position(
                series, is_free, excerpt, outage._replace(columns=columns, length=length), anchors
            )
            quota[columns] -= is_free[steps_slice, columns].sum(axis=0)
            part[steps_slice, columns] |= is_free[steps_slice, columns]
            is_free[steps_slice, columns] = False
    return Holdout(parts[0], parts[1], excerpt)


def _select_excerpt(series: SeriesSet, max_gap_length: int) -> Spans:
    column_count = series.values.shape[1]
    tile_length = max(
        MAX_EXCERPT_CELLS // (EXCERPT_TILE_COUNT * column_count), MIN_EXCERPT_TILE_STEPS, 4 * max_gap_length
    )
    if len(series.values) <= 2 * EXCERPT_TILE_COUNT * tile_length:
        return series.spans
    tiles = series.spans.make_tiles(tile_length).filter_by_mask(series.observed)
    return tiles.subsample(int(EXCERPT_TILE_COUNT * tile_length / tiles.lengths.mean()))


def _sample_outages(gaps: Cells, part_cell_count: float, generator: np.random.Generator) -> list[_Outage]:
    """Return outages for the two parts in turn, longest first. Each length class has its fraction of the gap cells."""
    gaps = gaps.select(np.unique(gaps.gap_index, return_index=True)[1])
    octave = np.log2(gaps.gap_length).astype(int)
    _, outage_index = np.unique(gaps.start // np.maximum(2**octave // 4, 1) * 64 + octave, return_inverse=True)
    order = np.argsort(outage_index, kind="stable")
    ends = np.bincount(outage_index).cumsum()
    starts = np.concatenate([[0], ends[:-1]])
    length_classes = gaps.length_class[order[starts]]
    copies_per_outage = min(part_cell_count / gaps.gap_length.sum(), MAX_OUTAGES / len(ends))
    outages = []
    for length_class in np.unique(length_classes)[::-1]:
        members = np.flatnonzero(length_classes == length_class)
        count = max(round(copies_per_outage * len(members)), MIN_CLASS_OUTAGES)
        for index in np.column_stack([np.resize(generator.permutation(members), count) for _ in range(2)]).flat:
            outage = gaps.select(order[starts[index] : ends[index]])
            outages.append(_Outage(np.unique(outage.column), int(outage.start[0]), int(outage.gap_length[0])))
    return outages


def _select_position(series: SeriesSet, is_free: Mask, spans: Spans, outage: _Outage, anchors: Indices) -> slice:
    """Return the steps around one of `anchors` where the copy touches no gap, and other columns are as in `outage`."""
    span_starts, span_ends = spans.select(np.searchsorted(spans.ends, anchors, side="right"))
    starts = np.maximum(span_starts, np.minimum(anchors - outage.length // 2, span_ends - outage.length))
    ends = np.minimum(starts + outage.length, span_ends)
    target_availability = series.observed[outage.start : outage.start + outage.length].mean(axis=0)

    def compute_mismatch(start: int, end: int) -> float:
        availability_errors = np.abs(series.observed[start:end].mean(axis=0) - target_availability)
        availability_errors[outage.columns] = 0
        is_blocked = ~is_free[max(start - 1, 0) : end + 1, outage.columns]
        return availability_errors.mean() + is_blocked.mean() + is_blocked[[0, -1]].mean()

    best = int(np.argmin(list(map(compute_mismatch, starts, ends, strict=False))))
    return slice(starts[best], ends[best])
