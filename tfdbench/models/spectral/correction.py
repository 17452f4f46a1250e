"""A learned correction of the conditional mean: linear in the other estimates, then boosted."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tfdbench.arrays import Floats, Mask, NamedArrays
from tfdbench.gaps import GapCells, rank_mixed_gaps
from tfdbench.imputers.contract import Runtime
from tfdbench.models.spectral.features import GROUP_COUNT, CellFeatures, compute_features
from tfdbench.models.spectral.regression import Regressions
from tfdbench.models.spectral.settings import BoostSettings
from tfdbench.models.spectral.trees import Trees
from tfdbench.models.spectral.view import SeriesView

MAX_COPY_COUNT = 40
MAX_COPY_FRACTION = 0.15  # of the cells, hidden in one copy
MIN_NATIVE_FRACTION = 0.02
THINNING_BLOCK_COUNT = 20
LINEAR_ITERATIONS = 8
LINEAR_RIDGE = 30.0
MIN_TREE_CELLS = 2000
HUBER_THRESHOLD = 0.2


@dataclass(frozen=True)
class Correction:
    regressions: Regressions
    coefficients: Floats  # [group, estimate]
    trees: Trees | None

    @classmethod
    def fit(cls, view: SeriesView, settings: BoostSettings, runtime: Runtime) -> Correction:
        regressions = Regressions.fit(view, settings.regression_trees, runtime.seed)
        runtime.on_progress(0.3)
        features, targets, weights = _collect_training_cells(view, regressions, settings.training_cells, runtime)
        coefficients = np.array(
            [
                _fit_least_absolute(features.differences[is_member], targets[is_member], weights[is_member])
                for is_member in features.group == np.arange(GROUP_COUNT)[:, None]
            ]
        )
        linear = cls(regressions, coefficients, None)
        if len(targets) < MIN_TREE_CELLS or not settings.trees:
            return linear
        shift, inputs = linear._apply_linear(features)
        trees = Trees.fit(
            inputs,
            targets - shift,
            settings.trees,
            weights,
            objective="huber",
            alpha=HUBER_THRESHOLD,
            learning_rate=settings.shrinkage,
            num_leaves=settings.leaves,
            min_data_in_leaf=100,
            feature_fraction=0.5,
            max_bin=63,
            seed=runtime.seed,
        )
        return cls(regressions, coefficients, trees)

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Correction:
        regression_trees = {
            (int(match[1]), int(match[2])): Trees.from_array(array)
            for name, array in arrays.items()
            if (match := re.fullmatch(r"regression\.trees\.(\d+)\.(\d)", name))
        }
        regressions = Regressions(arrays["regression.predictors"], arrays["regression.coefficients"], regression_trees)
        trees = Trees.from_array(arrays["correction.trees"]) if "correction.trees" in arrays else None
        return cls(regressions, arrays["correction.coefficients"], trees)

    def to_arrays(self) -> NamedArrays:
        arrays: NamedArrays = {
            "regression.predictors": self.regressions.predictors,
            "regression.coefficients": self.regressions.coefficients,
            "correction.coefficients": self.coefficients,
        }
        for (variable, fold), trees in self.regressions.trees.items():
            arrays[f"regression.trees.{variable}.{fold}"] = trees.to_array()
        return arrays | ({"correction.trees": self.trees.to_array()} if self.trees else {})

    def fill_gaps(self, view: SeriesView) -> Floats:
        """Return the view's raw values with corrected estimates in the gaps."""
        cells = GapCells.find(np.isnan(view.values))
        features = compute_features(view, self.regressions, cells)
        shift, inputs = self._apply_linear(features)
        if self.trees and len(shift):
            shift += self.trees.predict(inputs)
        corrected = view.conditional.copy()
        corrected.reshape(-1)[cells.flat_index] += features.scale * shift
        return view.transform.invert(corrected)

    def _apply_linear(self, features: CellFeatures) -> tuple[Floats, NDArray[np.float32]]:
        """Return the linear correction, and the trees' inputs relative to it."""
        shift = np.einsum("ce,ce->c", features.differences, self.coefficients[features.group])
        differences = (features.differences - shift[:, None]).astype(np.float32)
        return shift, np.column_stack([differences, shift.astype(np.float32), features.context])


def _collect_training_cells(
    view: SeriesView, regressions: Regressions, cell_count: int, runtime: Runtime
) -> tuple[CellFeatures, Floats, Floats]:
    """Hide cells in copies of the series. Return their features, their errors and the weights of the raw MAE."""
    generator = np.random.RandomState(runtime.seed)
    is_gap = np.isnan(view.values)
    parts = []
    remaining_count = cell_count
    for copy_index in range(MAX_COPY_COUNT):
        hidden = _sample_copy_mask(is_gap, generator, use_native=copy_index % 3 != 2) & ~is_gap
        copy = replace(view, raw_values=np.where(hidden, np.nan, view.raw_values))
        cells = GapCells.find(is_gap | hidden)
        cells = cells.select(cells.take(hidden))
        features = compute_features(copy, regressions, cells)
        slope = cells.take(view.transform.invert(copy.conditional + 0.05) - view.transform.invert(copy.conditional))
        parts.append((*features, (cells.take(view.values) - features.base) / features.scale, slope * features.scale))
        remaining_count -= len(cells.time)
        runtime.on_progress(0.3 + 0.4 * min(1, 1 - remaining_count / cell_count))
        if remaining_count <= 0:
            break
    *feature_arrays, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    weights = np.minimum(weights / max(weights.mean(), 1e-12), 10) if len(weights) else weights
    return CellFeatures(*feature_arrays), targets, weights


def _sample_copy_mask(is_gap: Mask, generator: np.random.RandomState, use_native: bool) -> Mask:
    """Return the series' own gaps shifted in time and permuted across variables, or else synthetic ones."""
    series_count, variable_count, length = is_gap.shape
    if not (use_native and MIN_NATIVE_FRACTION <= is_gap.mean() < 0.5):
        ranks = rank_mixed_gaps(variable_count, series_count * length, generator)
        mask = ranks <= np.quantile(ranks, MAX_COPY_FRACTION)
        return mask.reshape(variable_count, series_count, length).transpose(1, 0, 2)
    shuffled = is_gap[generator.permutation(series_count)][:, generator.permutation(variable_count)]
    is_kept = generator.random_sample((series_count, 1, THINNING_BLOCK_COUNT)) < MAX_COPY_FRACTION / is_gap.mean()
    mask = shuffled & is_kept[..., np.arange(length) * THINNING_BLOCK_COUNT // length]
    return np.roll(mask, generator.randint(length), axis=-1)


def _fit_least_absolute(design: Floats, targets: Floats, weights: Floats) -> Floats:
    """Minimise the weighted absolute error by iteratively reweighted least squares."""
    coefficients = np.zeros(design.shape[1])
    ridge = (LINEAR_RIDGE + 0.01 * len(targets)) * np.eye(len(coefficients))
    for _ in range(LINEAR_ITERATIONS):
        weighted = design.T * (weights / np.maximum(np.abs(targets - design @ coefficients), 0.05))
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ targets)
    return coefficients
