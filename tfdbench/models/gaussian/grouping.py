"""The order of the variables, which decides which of them share a tile of the Gaussian conditional."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from tfdbench.arrays import Floats, Indices, NamedArrays
from tfdbench.imputers.contract import Imputation, TrainingData, ValidationData
from tfdbench.imputers.network import NetworkImputer
from tfdbench.models.gaussian.conditional import get_group_sizes
from tfdbench.training.settings import TrainingSettings

MAX_CORRELATION_CELLS = 2**22
MIN_PAIR_COUNT = 10
ORDER_KEY = "variable_order"


class GroupedImputer[SettingsType: TrainingSettings](NetworkImputer[SettingsType]):
    """If the variables need several tiles, its network sees them with correlated ones adjacent."""

    _order: Indices | None = None

    def fit(self, train: TrainingData, validation: ValidationData) -> None:
        self._order = None  # validation during the fit calls `impute` on windows that are already reordered
        if len(get_group_sizes(train.windows.shape[2])) == 1:
            super().fit(train, validation)
            return
        order = order_by_correlation(train.windows)
        gap_patterns = None if train.gap_patterns is None else train.gap_patterns[..., order]
        super().fit(
            replace(train, windows=train.windows[..., order], gap_patterns=gap_patterns),
            ValidationData(validation.windows[..., order], validation.truth[..., order]),
        )
        self._order = order

    def impute(self, windows: Floats) -> Imputation:
        if self._order is None or windows.shape[1:] != self.window_shape:
            return super().impute(windows)
        imputation, inverse = super().impute(windows[..., self._order]), np.argsort(self._order)
        samples = None if imputation.samples is None else imputation.samples[..., inverse]
        return Imputation(imputation.point[..., inverse], samples)

    def state(self) -> NamedArrays:
        return super().state() | ({} if self._order is None else {ORDER_KEY: self._order})

    def restore(self, state: NamedArrays) -> None:
        self._order = state.get(ORDER_KEY)
        super().restore(state)


def order_by_correlation(windows: Floats) -> Indices:
    """Return the leaves of a hierarchical clustering of the variables by their absolute correlation."""
    sample = windows[:: windows.size // MAX_CORRELATION_CELLS + 1].reshape(-1, windows.shape[2])
    correlations = pd.DataFrame(sample).rank().corr(min_periods=MIN_PAIR_COUNT).fillna(0).to_numpy()
    distances = squareform((1 - np.abs(correlations)).clip(min=0), checks=False)
    return hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True)).astype(np.int64)
