"""The inputs of the boosted correction, for each cell of a gap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tfdbench.arrays import Floats, Indices
from tfdbench.gaps import GapCells
from tfdbench.models.spectral.regression import Regressions
from tfdbench.models.spectral.seasonal import compute_local_mean
from tfdbench.models.spectral.view import SeriesView

LEVEL_SCALES = (6.0, 40.0, 300.0)
EDGE_STEPS = 3  # observed steps on each side of a gap at which the regression's residual is measured
NEIGHBOUR_COUNT = 3
SCALE_FLOOR = 1e-3


class CellFeatures(NamedTuple):
    base: Floats  # the conditional mean
    scale: Floats  # how far the other estimates are from it; the correction is in this unit
    differences: Floats  # [cell, estimate], in that unit
    context: NDArray[np.float32]  # [cell, feature]
    group: Indices  # the class of gap, each of which has its own linear correction


GROUP_COUNT = 8


def compute_features(view: SeriesView, regressions: Regressions, cells: GapCells) -> CellFeatures:
    values, conditional = view.values, view.conditional
    is_gap = np.isnan(values)
    base = cells.take(conditional)

    def anchor_to_edges(grid: Floats) -> Floats:
        """Return `grid` plus its interpolated residual."""
        return cells.take(grid) + cells.interpolate(values) - cells.interpolate(grid)

    is_requested = np.zeros(values.shape, dtype=bool)
    is_requested.reshape(-1)[cells.flat_index] = True
    is_requested = ndimage.maximum_filter1d(is_requested, 2 * EDGE_STEPS + 1)
    linear = regressions.predict_linear(view)
    trees = regressions.predict_trees(view, is_requested, linear)
    levels = [cells.take(compute_local_mean(values - view.seasonal, scale) + view.seasonal) for scale in LEVEL_SCALES]
    estimates = [
        cells.interpolate(values),
        anchor_to_edges(view.seasonal),
        anchor_to_edges(linear),
        anchor_to_edges(trees),
        cells.take(trees),
        cells.take(linear + compute_local_mean(values - linear, LEVEL_SCALES[1])),
        cells.take(trees + compute_local_mean(values - trees, LEVEL_SCALES[1])),
        *levels,
        *cells.take_edges(values),
    ]
    for period, profile in zip(view.process.periods, view.profiles, strict=True):
        estimates += [
            cells.take(profile),
            anchor_to_edges(profile),
            *_estimate_from_adjacent_cycles(view, cells, period),
        ]
    differences = np.nan_to_num(np.column_stack(estimates) - base[:, None])
    scale = np.abs(differences[:, :7]).mean(axis=1) + SCALE_FLOOR

    series, variable = np.divmod(cells.series, values.shape[1])
    distance = np.minimum(*(np.abs(edge - cells.flat_index) for edge in cells.edge_indices))
    visible_fraction = 1 - is_gap.mean(axis=1)[series, cells.time]
    roughness = compute_local_mean(np.abs(np.diff(values, prepend=np.nan)), LEVEL_SCALES[0])
    neighbours = series[:, None], regressions.predictors[variable, :NEIGHBOUR_COUNT], cells.time[:, None]
    context = [
        variable,
        base,
        scale,
        distance,
        cells.after - cells.before,
        (cells.time - cells.before) / (cells.after - cells.before),
        visible_fraction,
        cells.take(roughness) / scale,
        cells.take(view.seasonal),
        *(cells.take(profile) for profile in view.profiles),
        *(cells.take(compute_local_mean(np.abs(values - grid), LEVEL_SCALES[1])) / scale for grid in (linear, trees)),
        *values[neighbours].T,
    ]
    group = 2 * np.digitize(distance, [2, 7, 30]) + (visible_fraction == 0)
    return CellFeatures(base, scale, differences / scale[:, None], np.array(context, dtype=np.float32).T, group)


def _estimate_from_adjacent_cycles(view: SeriesView, cells: GapCells, period: int) -> list[Floats]:
    """Return the median over the nearest cycles at the same phase, as it is and anchored to the gap's edges."""
    flat = view.conditional.reshape(-1)

    def compute_median(flat_index: Indices) -> Floats:
        time = flat_index[:, None] % cells.length
        shifts = period * np.array([-3, -2, -1, 1, 2, 3])
        shifts = np.where((time + shifts < 0) | (time + shifts >= cells.length), -shifts, shifts)
        shifted = flat[flat_index[:, None] - time + (time + shifts).clip(0, cells.length - 1)]
        return np.sort(shifted, axis=1)[:, 2:4].mean(axis=1)

    medians = np.full(flat.shape, np.nan)
    needed = np.unique(np.concatenate([cells.flat_index, *cells.edge_indices]))
    medians[needed] = compute_median(needed)
    return [cells.take(medians), cells.take(medians) + cells.interpolate(view.values) - cells.interpolate(medians)]
