"""A stationary Gaussian process fitted to whole series, with everything needed to condition it on new ones."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from tfdbench.arrays import Floats
from tfdbench.gaps import interpolate_gaps
from tfdbench.models.spectral.seasonal import compute_seasonal_component, filter_periods
from tfdbench.models.spectral.solver import ConditionalSolver
from tfdbench.models.spectral.spectrum import SpectralDensity

MAX_PADDING = 500
MIN_PADDING = 48
MIN_TREND_LENGTH = 200


class GaussianProcess:
    """It works on standardised values. Each series has its own level and, if it is long, its own linear trend."""

    def __init__(self, density: SpectralDensity, covariance: Floats, periods: Sequence[int]) -> None:
        self.density = density
        self.covariance = covariance  # [variable, variable], at lag 0
        self.periods = list(periods)
        self._solver: ConditionalSolver | None = None

    @classmethod
    def fit(cls, values: Floats, periods: Sequence[int]) -> GaussianProcess:
        """Estimate the density from an interpolation, then once more from the conditional mean."""
        length = values.shape[-1]
        trend = _fit_trend(values, np.eye(values.shape[1]))
        padded = _pad_series(values - trend, periods)
        filled = _make_initial_fill(padded, periods)
        density = SpectralDensity.estimate(filled)
        filled = ConditionalSolver(density, padded.shape[-1]).solve(filled, np.isnan(padded))
        rows = (filled[..., :length] + trend).mT.reshape(-1, values.shape[1])
        return cls(SpectralDensity.estimate(filled), rows.T @ rows / len(rows), periods)

    def compute_conditional_mean(self, values: Floats) -> Floats:
        trend = _fit_trend(values, self.covariance)
        padded = _pad_series(values - trend, self.periods)
        initial = _regress_empty_variables(_make_initial_fill(padded, self.periods), values, self.covariance)
        filled = self._get_solver(padded.shape[-1]).solve(initial, np.isnan(padded))
        return filled[..., : values.shape[-1]] + trend

    def simulate_errors(self, values: Floats, generators: Sequence[np.random.Generator]) -> Floats:
        """Return one draw of the truth minus the conditional mean, which is 0 at the observed cells."""
        is_unknown = np.isnan(_pad_series(values, self.periods))
        solver = self._get_solver(is_unknown.shape[-1])
        draw = solver.simulate(np.array([generator.standard_normal(is_unknown.shape[1:]) for generator in generators]))
        initial = _make_initial_fill(np.where(is_unknown, np.nan, draw), self.periods)
        return (draw - solver.solve(initial, is_unknown))[..., : values.shape[-1]]

    def _get_solver(self, fft_length: int) -> ConditionalSolver:
        if self._solver is None or self._solver.fft_length != fft_length:
            self._solver = ConditionalSolver(self.density, fft_length)
        return self._solver


def _pad_series(values: Floats, periods: Sequence[int]) -> Floats:
    """Append unknown steps, which separate the end of a series from its start."""
    length = values.shape[-1]
    padded_length = length + min(max(length // 10, min(length, MIN_PADDING)), MAX_PADDING)
    # A multiple of the period puts its harmonics exactly on frequency bins.
    unit = math.lcm(2, max((period for period in periods if period <= max(length / 8, 7)), default=2))
    fft_length = unit * fft.next_fast_len(math.ceil(padded_length / unit))
    return np.pad(values, [(0, 0), (0, 0), (0, fft_length - length)], constant_values=np.nan)


def _make_initial_fill(padded: Floats, periods: Sequence[int]) -> Floats:
    """Interpolate seasonally. The padding leads back to the start, since a jump would distort the spectrum."""
    seasonal = compute_seasonal_component(padded, filter_periods(periods, padded.shape[-1]))
    start = interpolate_gaps(padded - seasonal)[..., :1]
    residual = interpolate_gaps(np.concatenate([padded - seasonal, start], axis=-1))[..., :-1]
    return seasonal + np.nan_to_num(residual)


def _fit_trend(values: Floats, covariance: Floats) -> Floats:
    """Return each series' mean and slope. A variable without values gets the trend that the others predict."""
    length = values.shape[-1]
    observed = ~np.isnan(values)
    counts = observed.sum(axis=-1, keepdims=True)
    trend = np.nansum(values, axis=-1, keepdims=True) / counts.clip(min=1)
    if length >= MIN_TREND_LENGTH:
        time = np.linspace(-1, 1, length)
        time = time - (observed * time).sum(axis=-1, keepdims=True) / counts.clip(min=1)
        # The penalty stops a variable observed over a short range from extrapolating its slope.
        spread = (observed * time**2).sum(axis=-1, keepdims=True) + 0.01 * counts + 1e-9
        trend = trend + time * np.nansum(values * time, axis=-1, keepdims=True) / spread
    return _regress_empty_variables(trend, values, covariance)


def _regress_empty_variables(estimates: Floats, values: Floats, covariance: Floats) -> Floats:
    """In `estimates`, predict each variable without `values` from the others. The solver converges slowly there."""
    is_empty = np.isnan(values).all(axis=-1)
    for series in np.flatnonzero(is_empty.any(axis=1)):
        empty = is_empty[series]
        regularised = covariance[~empty][:, ~empty] + 0.05 * np.eye(np.count_nonzero(~empty))
        coefficients = np.linalg.solve(regularised, covariance[~empty][:, empty])
        estimates[series, empty] = coefficients.T @ estimates[series, ~empty]
    return estimates
