"""A task on a user's table, for an imputer that reads whole series as `impute` would give them to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfdbench.imputers.contract import Imputation
from tfdbench.imputers.inference import ImputeFunction, impute_whole_series
from tfdbench.protocol.task import Task
from tfdbench.windows import SeriesSet, Spans


@dataclass(frozen=True, kw_only=True)
class SeriesTask(Task):
    """It scores the same cells as the windowed task, but everything else in the table is visible."""

    series: SeriesSet
    test_windows: Spans
    windowed_fingerprints: dict[str, str]

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return self.windowed_fingerprints

    def get_test_imputer(self, impute: ImputeFunction) -> Callable[[slice], Imputation]:
        length = self.test.values.shape[1]
        steps, is_inside = self.test_windows.get_step_indices(length)
        hidden = np.zeros(self.series.values.shape, dtype=bool)
        hidden[steps[is_inside]] = self.test.hidden[is_inside]
        cell_indices = np.full(hidden.shape, -1, dtype=np.int32)
        cell_indices[hidden] = np.arange(hidden.sum())
        estimates = impute_whole_series(impute, self.series.hide_cells(hidden), cell_indices)

        def get_imputation(batch: slice) -> Imputation:
            grids = np.where(self.test.hidden[batch], estimates[:, cell_indices[steps[batch]]], self.test.values[batch])
            point, *samples = np.nan_to_num(grids)  # the table's own gaps are not scored
            return Imputation(point, np.array(samples) if samples else None)

        return get_imputation
