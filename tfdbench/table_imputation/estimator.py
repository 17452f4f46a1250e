"""Combine fitted candidates into one estimate with an interval, and measure its error on the holdout."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.errors import InputError, Option
from tfdbench.options import AUTO_IMPUTER
from tfdbench.progress import ProgressCallback
from tfdbench.table_imputation.arrangement import Arrangement
from tfdbench.table_imputation.candidate import Candidate
from tfdbench.table_imputation.cells import Cells
from tfdbench.table_imputation.constraints import FULL_TURN, Constraint
from tfdbench.table_imputation.error_model import (
    NORMAL_INTERVAL_QUANTILE,
    ErrorModel,
    IntervalModel,
    compute_base_scales,
)
from tfdbench.table_imputation.holdout import Holdout
from tfdbench.table_imputation.mixture import select_weights
from tfdbench.table_imputation.selection import LONG_GAP_IMPUTER
from tfdbench.windows import SeriesSet

INTERVAL_SIGNS = np.array([0, -1, 1])[:, None]  # the point, the lower bound and the upper bound


@dataclass(frozen=True)
class Evaluation:
    """Errors are in standard deviations."""

    expected_errors: dict[str, Floats]  # by candidate, and AUTO_IMPUTER for their combination: one for each gap cell
    gaps: Cells  # those of the table or, if it has none, those of the evaluation part
    cells: Cells  # of the evaluation part
    is_covered: Mask


class _Trial(NamedTuple):
    """One part of the holdout."""

    series: SeriesSet  # with its cells hidden
    cells: Cells
    truth: Floats
    estimates: dict[str, Floats]


class Estimator:
    def __init__(
        self, arrangement: Arrangement, constraints: Sequence[Constraint], deviation: Floats, holdout: Holdout
    ) -> None:
        self._arrangement = arrangement
        self._constraints = constraints
        self._deviation = deviation
        self._excerpt = holdout.excerpt
        self._selection, self._evaluation = map(self._make_trial, (holdout.selection, holdout.evaluation))
        self.candidates: dict[str, Candidate] = {}
        self._get_weights: Callable[[Cells], Floats]
        self._interval_model: IntervalModel

    def add_candidate(self, candidate: Candidate, on_progress: Callable[[float], None]) -> None:
        """Run the fitted `candidate` on both parts of the holdout."""
        time_of_day = self._arrangement.time_of_day
        trials = self._selection, self._evaluation
        estimates = [
            candidate.estimate(replace(trial.series, spans=self._excerpt), time_of_day, trial.cells, on_progress)[0]
            for trial in trials
        ]
        for trial, trial_estimates in zip(trials, estimates, strict=True):
            trial.estimates[candidate.name] = trial_estimates
        self.candidates[candidate.name] = candidate

    def select_mixture(self) -> None:
        """Mix the candidates by their errors on the selection part."""
        trial = self._selection
        errors = np.array([self._compute_errors(trial, trial.estimates[name]) for name in self.candidates])
        weights = select_weights(errors, trial.cells, len(self._deviation))
        is_empty = ~self._arrangement.series.observed.any(axis=0)
        weights[is_empty] = np.eye(len(errors))[-1]  # only a saved model, which comes last, knows such a column
        self._calibrate(lambda cells: weights[cells.column, cells.gap_type])

    def select_named(self, name: str) -> None:
        """Use candidate `name`. In a gap longer than its window, a windowed imputer would fall back on the mean."""
        names = list(self.candidates)
        candidate = self.candidates[name]
        has_fallback = LONG_GAP_IMPUTER in names and not candidate.imputer.fills_any_length

        def get_weights(cells: Cells) -> Floats:
            indices = np.full(len(cells), names.index(name))
            if has_fallback:
                indices[(cells.gap_length > candidate.window) & (cells.has_before | cells.has_after)] = names.index(
                    LONG_GAP_IMPUTER
                )
            return np.eye(len(names))[indices]

        self._calibrate(get_weights)

    def find_best_candidate(self, names: Iterable[str]) -> Candidate:
        trial = self._selection
        return self.candidates[
            min(names, key=lambda name: np.abs(self._compute_errors(trial, trial.estimates[name])).sum())
        ]

    def compute_weights(self, cells: Cells) -> dict[str, Floats]:
        return dict(zip(self.candidates, self._get_weights(cells).T, strict=True))

    def estimate(self, cells: Cells, on_progress: ProgressCallback) -> tuple[Floats, Floats]:
        """Return the unconstrained estimate of `cells` and the half-width of its interval, in the user's units."""
        series = self._arrangement.series
        estimates = {}
        for name, weights in self.compute_weights(cells).items():
            estimates[name] = np.zeros(len(cells))
            if (is_used := weights > 0).any():
                with wrap_imputer_errors(name):
                    estimates[name][is_used] = self.candidates[name].estimate(
                        series,
                        self._arrangement.time_of_day,
                        cells.select(is_used),
                        partial(on_progress, f"fill with {name}"),
                    )[0]
        return self._mix(estimates, cells), self._compute_half_widths(series, cells)

    def constrain(self, estimates: Floats, cells: Cells, series: SeriesSet | None = None) -> Floats:
        values = (series or self._arrangement.series).values
        result = np.empty_like(estimates)
        for column, members in cells.get_column_slices():
            result[..., members] = self._constraints[column].apply(
                estimates[..., members], cells.select(members), values[:, column], self._arrangement.time_of_day
            )
        return result

    def evaluate(self, gaps: Cells) -> Evaluation:
        """Predict the errors in `gaps` from the evaluation part, which selected and calibrated nothing."""
        trial = self._evaluation
        mixed = self._mix(trial.estimates, trial.cells)
        point, lower, upper = self.constrain(
            mixed + INTERVAL_SIGNS * self._compute_half_widths(trial.series, trial.cells), trial.cells, trial.series
        )
        # Measured from the point, so that an interval of directions may pass through north.
        error, low, high = (self.subtract(values, point, trial.cells) for values in (trial.truth, lower, upper))
        trial_scales = self._compute_scales(trial.series, trial.cells)
        gap_scales = self._compute_scales(self._arrangement.series, gaps)
        if not len(gaps):
            gaps, gap_scales = trial.cells, trial_scales
        expected_errors = {}
        for name, estimates in (trial.estimates | {AUTO_IMPUTER: mixed}).items():
            errors = self._compute_errors(trial, self.constrain(estimates, trial.cells, trial.series))
            model = ErrorModel.fit(errors, trial_scales, trial.cells, len(self._deviation))
            expected_errors[name] = model.predict(gap_scales, gaps) if len(errors) else np.full(len(gaps), np.nan)
        return Evaluation(expected_errors, gaps, trial.cells, (low <= error) & (error <= high))

    def _make_trial(self, hidden: Mask) -> _Trial:
        series = self._arrangement.series.hide_cells(hidden)
        cells = Cells.locate(series, hidden)
        return _Trial(series, cells, self._arrangement.series.values[cells.step, cells.column], {})

    def _calibrate(self, get_weights: Callable[[Cells], Floats]) -> None:
        self._get_weights = get_weights
        trial = self._selection
        errors = self._compute_errors(
            trial, self.constrain(self._mix(trial.estimates, trial.cells), trial.cells, trial.series)
        )
        scales = self._compute_scales(trial.series, trial.cells)
        self._interval_model = IntervalModel.fit(errors, scales, trial.cells, len(self._deviation))

    def _mix(self, estimates: Mapping[str, Floats], cells: Cells) -> Floats:
        weights = self._get_weights(cells)
        stacked = np.array([estimates[name] for name in self.candidates])
        reference = stacked[weights.argmax(axis=1), np.arange(len(cells))]  # directions are averaged around it
        return reference + np.einsum("nc,cn->n", weights, self.subtract(stacked, reference, cells))

    def _compute_half_widths(self, series: SeriesSet, cells: Cells) -> Floats:
        half_widths = self._interval_model.compute_half_widths(self._compute_scales(series, cells), cells)
        half_widths[~series.observed.any(axis=0)[cells.column]] = NORMAL_INTERVAL_QUANTILE  # the spread of the values
        is_circular = np.array([constraint.is_circular for constraint in self._constraints])[cells.column]
        return np.minimum(half_widths * self._deviation[cells.column], np.where(is_circular, FULL_TURN / 2 - 1, np.inf))

    def _compute_scales(self, series: SeriesSet, cells: Cells) -> Floats:
        return compute_base_scales(series, cells, self._constraints, self._deviation)

    def _compute_errors(self, trial: _Trial, estimates: Floats) -> Floats:
        return self.subtract(trial.truth, estimates, trial.cells) / self._deviation[trial.cells.column]

    def subtract(self, first: Floats, second: Floats, cells: Cells) -> Floats:
        difference = first - second
        for column, members in cells.get_column_slices():
            difference[..., members] = self._constraints[column].subtract(first[..., members], second[..., members])
        return difference


@contextmanager
def wrap_imputer_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{name} failed on this table ({cause}). Try another ", Option("imputer"), ".") from error
