"""Fit and apply any imputer, validating its output. Both `run` and `impute` go through these functions."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfdbench.arrays import Floats
from tfdbench.imputers.contract import Imputation, Imputer, TrainingData, ValidationData
from tfdbench.windows import SeriesSet

INTERVAL_QUANTILES = (0.05, 0.95)
LENGTH_BUCKET_RATIO = 1.25
ImputeFunction = Callable[[Floats], Imputation]


def fit_imputer(imputer: Imputer[Any], train: TrainingData, validation: ValidationData) -> None:
    """Fit `imputer`, and raise unless it can then fill a window, so that a broken fit is never saved."""
    imputer.fit(train, validation)
    impute_checked(imputer.impute, validation.windows[:1].copy())


def impute_checked(impute: ImputeFunction, windows: Floats) -> Imputation:
    imputation = impute(windows)
    imputation.validate(windows)
    return imputation


def impute_in_batches(
    impute_batch: Callable[[slice], Imputation],
    batch_starts: range,
    on_progress: Callable[[float], None],
) -> Iterator[tuple[slice, Imputation]]:
    """Yield each batch's slice of the windows, and its imputation. The step of `batch_starts` is the batch size."""
    for start in batch_starts:
        batch = slice(start, start + batch_starts.step)
        yield batch, impute_batch(batch)
        on_progress(min(1.0, batch.stop / batch_starts.stop))


def compute_interval(samples: Floats) -> Floats:
    """Return the central 90% interval along axis 0, as `[2, ...]`.

    Hazen's rule takes each sample as the middle of its slice of probability, which is exact for stratified draws.
    """
    return np.quantile(samples, INTERVAL_QUANTILES, axis=0, method="hazen")


def impute_whole_series(impute: ImputeFunction, series: SeriesSet, cell_indices: NDArray[np.int32]) -> Floats:
    """Return the point estimate, then any samples, of the cells that `cell_indices` numbers; -1 skips a cell."""
    spans = series.spans.filter_by_mask(cell_indices >= 0)
    estimates = np.zeros((1, cell_indices.max(initial=-1) + 1))
    buckets = np.ceil(np.log(spans.lengths) / np.log(LENGTH_BUCKET_RATIO))
    for bucket in np.unique(buckets):  # series of similar length are padded into one array
        members = spans.select(buckets == bucket)
        length = int(members.lengths.max())
        if members.size == 1:  # a view, since one series may be the whole table
            steps = slice(members.starts[0], members.ends[0])
            windows, indices = series.values[None, steps], cell_indices[None, steps]
        else:
            step_indices, is_inside = members.get_step_indices(length)
            windows = series.extract_windows(members, length)
            indices = np.where(is_inside[..., None], cell_indices[step_indices], -1)
        imputation = impute_checked(impute, windows)
        grids = [imputation.point, *([] if imputation.samples is None else imputation.samples)]
        if len(grids) > len(estimates):
            estimates = np.zeros((len(grids), estimates.shape[1]))
        is_requested = indices >= 0
        estimates[:, indices[is_requested]] = [grid[is_requested] for grid in grids]
    return estimates
