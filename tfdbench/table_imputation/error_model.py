"""How large the error of a cell is expected to be, from its gap and from the errors on holdout cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.table_imputation.cells import Cells
from tfdbench.table_imputation.constraints import Constraint
from tfdbench.table_imputation.mixture import GAP_TYPE_COUNT
from tfdbench.windows import SeriesSet

COVERAGE = 0.9
NORMAL_INTERVAL_QUANTILE = 1.645
NORMAL_QUANTILE_RATIO = 2.06  # of the 90% quantile of a normal error's magnitude to its mean
ACTIVITY_STEPS = 32
ACTIVITY_PRIOR = 0.3
MAX_VARIOGRAM_PAIRS = 20_000
PRIOR_GAPS = 3
QUANTILE_PRIOR_GAPS = 10
DISTANCE_BIN_STARTS = (2, 4, 12, 48)
FOLD_COUNT = 4
MIN_DEGREES_OF_FREEDOM = 3


def compute_base_scales(
    series: SeriesSet, cells: Cells, constraints: Sequence[Constraint], deviation: Floats
) -> Floats:
    """Return a scale for each cell's error that needs no imputer, in standard deviations.

    It is the column's mean change over the distance to its nearest value, adjusted for the activity around the gap.
    So it widens with the gap, also beyond the lengths that a holdout can test.
    """
    scales = np.ones(len(cells))
    for column, members in cells.get_column_slices():
        values = np.ascontiguousarray(series.values[:, column])
        column_cells = cells.select(members)
        lags = np.unique(np.geomspace(1, column_cells.distance.max(), 24).round().astype(int))
        changes = np.array([_compute_mean_change(values, lag, constraints[column]) for lag in lags]) / deviation[column]
        if np.isfinite(changes).any():
            changes = np.fmax.accumulate(np.where(np.isnan(changes), np.nanmin(changes), changes))
            activity = _compute_activity(values, column_cells, constraints[column])
            scales[members] = np.interp(column_cells.distance, lags, changes) * np.sqrt(activity) + 1e-9
    return scales


@dataclass(frozen=True)
class ErrorModel:
    """The mean absolute error as the base scale times a factor for each grouping of the cells."""

    factors: list[Floats]
    column_count: int

    @classmethod
    def fit(cls, errors: Floats, scales: Floats, cells: Cells, column_count: int) -> ErrorModel:
        factors = []
        predictions = scales.copy()
        for groups, group_count, prior_gaps in _list_groupings(cells, column_count):
            ratios = np.bincount(groups, np.abs(errors), group_count) / (
                np.bincount(groups, predictions, group_count) + 1e-30
            )
            gap_counts = cells.count_gaps(groups, group_count)
            factors.append(ratios.clip(min=1e-3) ** (gap_counts / (gap_counts + prior_gaps + 1e-9)))
            predictions *= factors[-1][groups]
        return cls(factors, column_count)

    def predict(self, scales: Floats, cells: Cells) -> Floats:
        for (groups, _, _), factor in zip(_list_groupings(cells, self.column_count), self.factors, strict=True):
            scales = scales * factor[groups]
        return scales


@dataclass(frozen=True)
class IntervalModel:
    error_model: ErrorModel
    multipliers: Floats  # by gap type: the half-width of an interval, in mean absolute errors

    @classmethod
    def fit(cls, errors: Floats, scales: Floats, cells: Cells, column_count: int) -> IntervalModel:
        """Take quantiles of the errors relative to models that were fitted on other gaps."""
        ratios = np.zeros(len(cells))
        for fold in range(FOLD_COUNT):
            is_held = cells.start % FOLD_COUNT == fold  # the gaps of a blackout stay together
            model = ErrorModel.fit(errors[~is_held], scales[~is_held], cells.select(~is_held), column_count)
            ratios[is_held] = np.abs(errors[is_held]) / model.predict(scales[is_held], cells.select(is_held))

        def shrink_quantile(members: Mask, prior: float) -> float:
            gap_count = len(np.unique(cells.start[members]))
            quantile = np.quantile(ratios[members], COVERAGE) if gap_count else prior
            return (gap_count * quantile + QUANTILE_PRIOR_GAPS * prior) / (gap_count + QUANTILE_PRIOR_GAPS)

        def compute_multiplier(members: Mask, prior: float) -> float:
            # A scale from few gaps is uncertain, so the interval widens from the normal's to Student's.
            degrees = max(len(np.unique(cells.start[members])) - 1, MIN_DEGREES_OF_FREEDOM)
            widening = stdtrit(degrees, (1 + COVERAGE) / 2) / NORMAL_INTERVAL_QUANTILE
            return shrink_quantile(members, prior) * widening

        pooled = shrink_quantile(np.ones(len(cells), dtype=bool), NORMAL_QUANTILE_RATIO)
        multipliers = [compute_multiplier(cells.gap_type == gap_type, pooled) for gap_type in range(GAP_TYPE_COUNT)]
        return cls(ErrorModel.fit(errors, scales, cells, column_count), np.array(multipliers))

    def compute_half_widths(self, scales: Floats, cells: Cells) -> Floats:
        return self.error_model.predict(scales, cells) * self.multipliers[cells.gap_type]


def _list_groupings(cells: Cells, column_count: int) -> list[tuple[Indices, int, int]]:
    """Return each grouping's groups, their number, and the gaps at which a group's own ratio has half weight."""
    everything = np.zeros(len(cells), dtype=np.int64), 1, 0
    distance_groups = 2 * np.digitize(cells.distance, DISTANCE_BIN_STARTS) + cells.is_blackout
    return [
        everything,
        (distance_groups, 2 * (len(DISTANCE_BIN_STARTS) + 1), PRIOR_GAPS),
        (cells.column, column_count, PRIOR_GAPS),
        (cells.column * GAP_TYPE_COUNT + cells.gap_type, column_count * GAP_TYPE_COUNT, PRIOR_GAPS),
        everything,
    ]


def _compute_mean_change(values: Floats, lag: int, constraint: Constraint) -> float:
    stride = len(values) // MAX_VARIOGRAM_PAIRS + 1
    changes = np.abs(constraint.subtract(values[lag::stride], values[:-lag:stride]))
    changes = changes[~np.isnan(changes)]
    return float(changes.mean()) if changes.size else np.nan


def _compute_activity(values: Floats, cells: Cells, constraint: Constraint) -> Floats:
    """Return the mean size of the column's steps on both sides of each gap, relative to its mean everywhere."""
    changes = np.abs(constraint.subtract(values[1:], values[:-1]))
    sums, counts = np.pad([np.nan_to_num(changes), ~np.isnan(changes)], [(0, 0), (1, 0)]).cumsum(axis=1)
    if not sums[-1]:
        return np.ones(len(cells))
    first = np.maximum(cells.start - ACTIVITY_STEPS, 0)
    last = np.minimum(cells.end + ACTIVITY_STEPS, len(changes))
    prior_count = ACTIVITY_PRIOR * 2 * ACTIVITY_STEPS
    return ((sums[last] - sums[first]) * counts[-1] / sums[-1] + prior_count) / (
        counts[last] - counts[first] + prior_count
    )
