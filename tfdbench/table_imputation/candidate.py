"""An imputer applied to a table: it sees standardised variables, and its estimates return to the user's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.imputers.contract import Imputer, TrainingData, ValidationData
from tfdbench.imputers.inference import fit_imputer
from tfdbench.imputers.scaling import Scaler
from tfdbench.table_imputation.arrangement import Arrangement
from tfdbench.table_imputation.blending import impute_series
from tfdbench.table_imputation.cells import Cells
from tfdbench.windows import SeriesSet, extract_gap_patterns

MAX_VALIDATION_CELLS = 2**19


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """Columns become variables: a direction as its cosine, with its sine appended, then the time of day."""

    scaler: Scaler
    circular_columns: list[int]
    has_time_of_day: bool

    def encode(self, series: SeriesSet, time_of_day: Floats | None) -> SeriesSet:
        values = self.scaler.standardise(series.values)
        angles = np.radians(series.values[:, self.circular_columns])
        values[:, self.circular_columns] = 2**0.5 * np.cos(angles)
        extras = [2**0.5 * np.sin(angles)] if self.circular_columns else []
        if self.has_time_of_day:
            phase = np.full(len(values), np.nan) if time_of_day is None else 2 * np.pi * time_of_day
            extras += [2**0.5 * np.sin(phase), 2**0.5 * np.cos(phase)]
        return SeriesSet(np.column_stack([values, *extras]) if extras else values, series.spans)

    def encode_mask(self, mask: Mask) -> Mask:
        never = np.zeros((len(mask), 2 if self.has_time_of_day else 0), dtype=bool)
        return np.column_stack([mask, mask[:, self.circular_columns], never])

    def decode(self, estimates: Floats, cells: Cells) -> Floats:
        """Convert `[draw, cell]` estimates of the encoded cells, in which the sines follow all of `cells`."""
        standardised, sines = np.split(estimates, [len(cells)], axis=1)
        values = standardised * self.scaler.deviation[cells.column] + self.scaler.mean[cells.column]
        is_circular = np.isin(cells.column, self.circular_columns)
        values[:, is_circular] = np.degrees(np.arctan2(sines, standardised[:, is_circular]))
        return values


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    imputer: Imputer[Any]
    encoding: Encoding
    window: int

    def fit(self, arrangement: Arrangement, holdout: Mask, validation: Mask, periods: Sequence[int]) -> None:
        """Fit the imputer without the `holdout` cells. Only `validation`, a part of them, may select a checkpoint."""
        series = self.encoding.encode(arrangement.series.hide_cells(holdout), arrangement.time_of_day)
        gaps = self.encoding.encode_mask(arrangement.gaps | holdout)
        if self.imputer.fills_any_length:
            train = TrainingData(series.extract_whole_series(series.spans), periods=tuple(periods))
        else:
            # The gaps of a mostly empty table would leave almost nothing of a training window visible.
            patterns = extract_gap_patterns(gaps, series.spans, self.window) if gaps.mean() < 0.5 else None
            train = TrainingData(series.extract_training_windows(series.spans, self.window), patterns)
        fit_imputer(self.imputer, train, self._make_validation_data(arrangement, series, validation))

    def estimate(
        self, series: SeriesSet, time_of_day: Floats | None, cells: Cells, on_progress: Callable[[float], None]
    ) -> Floats:
        """Return `[draw, cell]` estimates. Row 0 is the point estimate."""
        requested = self.encoding.encode_mask(cells.to_mask(series.values.shape))
        encoded = self.encoding.encode(series, time_of_day)
        return self.encoding.decode(impute_series(self.imputer, encoded, requested, self.window, on_progress), cells)

    def _make_validation_data(self, arrangement: Arrangement, series: SeriesSet, hidden: Mask) -> ValidationData:
        windows = series.spans.make_tiles(self.window).filter_by_mask(hidden if hidden.any() else series.observed)
        windows = windows.subsample(MAX_VALIDATION_CELLS // (self.window * series.values.shape[1]))
        truth = self.encoding.encode(arrangement.series.hide_cells(~hidden), None)
        return ValidationData(series.extract_windows(windows, self.window), truth.extract_windows(windows, self.window))
