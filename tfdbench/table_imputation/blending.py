"""Impute the cells of series with any imputer: whole, or through overlapping windows that are blended."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.imputers.contract import Imputation, Imputer
from tfdbench.imputers.inference import impute_checked, impute_in_batches, impute_whole_series
from tfdbench.windows import SeriesSet

BATCH_CELLS = 2**16
SMALL_TABLE_CELLS = 2**21  # up to this size, each step is in four windows, not two


def impute_series(
    imputer: Imputer[Any], series: SeriesSet, requested: Mask, window: int, on_progress: Callable[[float], None]
) -> Floats:
    """Return `[draw, cell]` estimates of the `requested` cells, by variable and then step. Row 0 is the point."""
    cell_indices = np.full(requested.shape, -1, dtype=np.int32)
    cell_indices.T[requested.T] = np.arange(requested.sum())
    if imputer.fills_any_length:
        return impute_whole_series(imputer.impute, series, cell_indices)
    stride = max(1, window // (4 if requested.size <= SMALL_TABLE_CELLS else 2))
    windows = series.spans.make_sliding_windows(window, stride).filter_by_mask(requested)
    # A window has the least context at its edges.
    weights = np.minimum(np.arange(window) + 1.0, window - np.arange(window)) ** 2
    weight_sums, point_sums = np.zeros((2, requested.sum()))

    def impute_batch(batch: slice) -> Imputation:
        return impute_checked(imputer.impute, series.extract_windows(windows.select(batch), window))

    batch_starts = range(0, windows.size, max(1, BATCH_CELLS // (window * requested.shape[1])))
    for batch, imputation in impute_in_batches(impute_batch, batch_starts, on_progress):
        steps, is_inside = windows.select(batch).get_step_indices(window)
        is_used = requested[steps] & is_inside[..., None]
        cell_weights = weights[is_used.nonzero()[1]]
        np.add.at(weight_sums, cell_indices[steps][is_used], cell_weights)
        np.add.at(point_sums, cell_indices[steps][is_used], imputation.point[is_used] * cell_weights)
    return (point_sums / weight_sums)[None]
