"""Error sums that accumulate batch by batch, so that samples never have to be held all at once."""

from pathlib import Path

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.imputers.contract import Imputation
from tfdbench.imputers.scaling import Scaler
from tfdbench.records import Metrics
from tfdbench.spectral import one_sided_energy
from tfdbench.training.checkpoints import read_checksummed_arrays, write_checksummed_arrays

CRPS_QUANTILES = np.arange(1, 20) / 20


class ErrorAccumulator:
    """The errors of each variable, and the coverage of intervals. Both `run` and `impute` measure with it."""

    def __init__(self, variable_count: int) -> None:
        self.by_variable = np.zeros((3, variable_count))  # rows: scored cells, absolute error, squared error
        self.interval_count = 0
        self.covered_count = 0

    def add_errors(self, errors: Floats, scored: Mask) -> Floats:
        """Add `[window, time, variable]` errors, which are 0 where not `scored`. Return each window's sums."""
        with np.errstate(over="raise"):  # an infinite score must fail the run
            terms = np.stack([scored, np.abs(errors), errors**2])
            self.by_variable += terms.sum(axis=(1, 2))
            return terms.sum(axis=(2, 3))

    def add_intervals(self, lower: Floats, upper: Floats, truth: Floats) -> None:
        self.interval_count += truth.size
        self.covered_count += int(np.count_nonzero((lower <= truth) & (truth <= upper)))

    @property
    def variable_mae(self) -> Floats:
        """The MAE of each variable, NaN if it has no scored cell."""
        cell_counts, absolute_sums, _ = self.by_variable
        return absolute_sums / np.where(cell_counts, cell_counts, np.nan)

    @property
    def coverage(self) -> float | None:
        return self.covered_count / self.interval_count if self.interval_count else None


class Score(ErrorAccumulator):
    """Everything that a record holds about the errors of a run. Errors are in `units`."""

    def __init__(self, units: Scaler) -> None:
        super().__init__(len(units.mean))
        self._units = units
        self.by_window = np.zeros((3, 0))  # the same rows as `by_variable`
        self.by_frequency = np.zeros((2, 1))  # rows: energy of the error, energy of the signal
        self.complete_series_count = 0
        self.draw_count = 0
        self.seconds = 0.0
        self._pinball_sum = 0.0
        self._magnitude_sum = 0.0
        self._has_spread = False
        self._below_counts = np.zeros(len(CRPS_QUANTILES))

    @property
    def window_count(self) -> int:
        return self.by_window.shape[1]

    @property
    def below_quantile(self) -> Floats:
        """The fraction of true values below each of the samples' CRPS_QUANTILES; empty without samples."""
        return self._below_counts / self.interval_count if self.draw_count else np.zeros(0)

    def add_batch(self, imputation: Imputation, truth: Floats, scored: Mask) -> None:
        draw_count = 0 if imputation.samples is None else len(imputation.samples)
        if self.window_count and draw_count != self.draw_count:
            raise ValueError(f"the imputer gave {self.draw_count} draws for some windows and {draw_count} for others")
        self.draw_count = draw_count
        errors = np.where(scored, imputation.point - truth, 0) / self._units.deviation
        self.by_window = np.concatenate([self.by_window, self.add_errors(errors, scored)], axis=1)
        self._add_spectra(errors, truth / self._units.deviation, scored)
        if imputation.samples is not None:
            standardise = self._units.standardise
            self._add_samples(standardise(imputation.samples)[:, scored], standardise(truth)[scored])

    def compute_metrics(self) -> Metrics:
        cell_count, absolute_sum, squared_sum = self.by_variable.sum(axis=1).tolist()
        if self.draw_count and not self._has_spread:
            raise ValueError("all draws are identical, so they are not samples; return only the point estimate")
        return Metrics(
            mae=absolute_sum / cell_count,
            rmse=(squared_sum / cell_count) ** 0.5,
            crps=2 * self._pinball_sum / self._magnitude_sum if self.draw_count else None,
            coverage90=self.coverage,
        )

    def save(self, path: Path) -> None:
        write_checksummed_arrays(path, {name: value for name, value in vars(self).items() if name != "_units"})

    def restore(self, path: Path) -> None:
        arrays = read_checksummed_arrays(path) or {}
        vars(self).update({name: array.copy() if array.ndim else array.item() for name, array in arrays.items()})

    def _add_spectra(self, errors: Floats, truth: Floats, scored: Mask) -> None:
        """Add the spectra of complete series. Centring the signal keeps its level out of the record."""
        is_complete = scored.any(axis=1) & ~np.isnan(truth).any(axis=1)
        series = np.stack([errors, truth - truth.mean(axis=1, keepdims=True)]).mT[:, is_complete]
        self.by_frequency = self.by_frequency + one_sided_energy(series).sum(axis=1)
        self.complete_series_count += int(is_complete.sum())

    def _add_samples(self, samples: Floats, truth: Floats) -> None:
        # CSDI defines its CRPS by these quantiles and NumPy's default rule, so the published figures depend on both.
        self._has_spread |= bool((samples != samples[0]).any())
        quantiles = np.quantile(samples, CRPS_QUANTILES, axis=0)
        pinball = (truth - quantiles) * (CRPS_QUANTILES[:, None] - (truth < quantiles))
        self._pinball_sum += float(pinball.mean(axis=0).sum())
        self._magnitude_sum += float(np.abs(truth).sum())
        self._below_counts += np.count_nonzero(truth < quantiles, axis=1)
        self.add_intervals(quantiles[0], quantiles[-1], truth)
