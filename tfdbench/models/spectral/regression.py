"""Regressions of each variable on the others at the same step: linear for exact sums, and trees for curves."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tfdbench.arrays import Floats, Indices, Mask
from tfdbench.models.spectral.trees import Trees
from tfdbench.models.spectral.view import SeriesView

MAX_PREDICTORS = 10
RIDGE = 1e-5
FOLD_BLOCK_COUNT = 24
MAX_TREE_ROWS = 6000
TOTAL_TREE_ROWS = 150_000  # over all variables
MIN_TREE_ROWS = 100


@dataclass(frozen=True)
class Regressions:
    predictors: Indices  # [variable, rank]: the other variables, most correlated first
    coefficients: Floats  # [variable, variable + 1], with the intercept last
    trees: dict[tuple[int, int], Trees]  # by variable and fold

    @classmethod
    def fit(cls, view: SeriesView, tree_count: int, seed: int) -> Regressions:
        """Each fold's trees are fitted on the other fold, so that their errors on the training data are honest."""
        variable_count = view.values.shape[1]
        correlations = np.abs(np.nan_to_num(_correlate_variables(view.conditional))) - 2 * np.eye(variable_count)
        predictors = np.argsort(-correlations, axis=1, kind="stable")[:, : min(MAX_PREDICTORS, variable_count - 1)]
        regressions = cls(predictors, _fit_linear(view, predictors), {})
        generator = np.random.default_rng(seed)
        max_rows = min(MAX_TREE_ROWS, TOTAL_TREE_ROWS // (2 * variable_count))
        for variable, fold in product(range(variable_count), range(2)):
            series, time = (~np.isnan(view.values[:, variable])).nonzero()
            rows = generator.permutation(np.flatnonzero(_get_folds(view, time) != fold))[:max_rows]
            if tree_count and len(rows) >= MIN_TREE_ROWS and max_rows >= 10 * MIN_TREE_ROWS:
                series, time = series[rows], time[rows]
                regressions.trees[variable, fold] = Trees.fit(
                    regressions._get_tree_features(view, variable, series, time),
                    view.conditional[series, variable, time],
                    tree_count,
                    learning_rate=6 / tree_count,
                    num_leaves=24,
                    min_data_in_leaf=10,
                    max_bin=127,
                    seed=seed,
                )
        return regressions

    def predict_linear(self, view: SeriesView) -> Floats:
        return view.transform.apply(self.coefficients[:, :-1] @ view.filled + self.coefficients[:, -1:])

    def predict_trees(self, view: SeriesView, requested: Mask, fallback: Floats) -> Floats:
        """Return predictions at the `requested` cells and NaN elsewhere. A variable without trees takes `fallback`."""
        predictions = np.where(requested, fallback, np.nan)
        for (variable, fold), trees in self.trees.items():
            series, time = requested[:, variable].nonzero()
            in_fold = _get_folds(view, time) == fold
            series, time = series[in_fold], time[in_fold]
            if len(time):
                predictions[series, variable, time] = trees.predict(
                    self._get_tree_features(view, variable, series, time)
                )
        return predictions

    def _get_tree_features(self, view: SeriesView, variable: int, series: Indices, time: Indices) -> Floats:
        others = view.conditional[series[:, None], self.predictors[variable], time[:, None]]
        seasonal = [grid[series, variable, time] for grid in (view.seasonal, *view.profiles)]
        linear = view.filled[series[:, None], self.predictors[variable], time[:, None]]
        return np.column_stack([others, linear @ self.coefficients[variable, self.predictors[variable]], *seasonal])


def _get_folds(view: SeriesView, time: Indices) -> Indices:
    return time * FOLD_BLOCK_COUNT // view.values.shape[-1] % 2


def _correlate_variables(values: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.atleast_2d(np.corrcoef(values.transpose(1, 0, 2).reshape(values.shape[1], -1)))


def _fit_linear(view: SeriesView, predictors: Indices) -> Floats:
    variable_count = len(predictors)
    rows = np.asfortranarray(view.filled.mT.reshape(-1, variable_count))  # the loop gathers columns
    observed = np.asfortranarray(~np.isnan(view.values).mT.reshape(-1, variable_count))
    coefficients = np.zeros((variable_count, variable_count + 1))
    for variable, others in enumerate(predictors):
        # Filled predictors would blur an exact relation, so they are used only if complete rows are scarce.
        is_used = observed[:, variable] & observed[:, others].all(axis=1)
        if is_used.sum() < 20 * len(others):
            is_used = observed[:, variable]
        design = np.column_stack([rows[:, others][is_used], np.ones(is_used.sum())])
        gram = design.T @ design + (RIDGE * len(design) + 0.01) * np.eye(len(others) + 1)
        coefficients[variable, [*others, -1]] = np.linalg.solve(gram, design.T @ rows[is_used, variable])
    return coefficients
