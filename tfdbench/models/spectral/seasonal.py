"""Local means and seasonal profiles of series with gaps."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, linalg, ndimage, signal

from tfdbench.arrays import Floats
from tfdbench.gaps import interpolate_gaps

MIN_CYCLES = 3
PEAK_RATIO = 30  # by which a spectral peak must exceed its surroundings to count as a period
PROFILE_CYCLES = 8.0
MAX_MATRIX_CYCLES = 256


def compute_local_mean(values: Floats, scale: float, axis: int = -1) -> Floats:
    """Return the mean of the *other* observed cells, weighted by exp(-lag / scale); NaN if there is none."""
    observed = ~np.isnan(values)
    terms = np.stack([np.where(observed, values, 0), observed])
    decay = np.exp(-1 / scale)
    if axis == -2 and values.shape[axis] <= MAX_MATRIX_CYCLES:  # a filter is slow on many short, strided lines
        lags = np.arange(values.shape[axis])
        sums = linalg.toeplitz(np.where(lags > 0, decay**lags, 0)) @ terms
    else:
        sums = signal.lfilter([0, decay], [1, -decay], terms, axis)
        sums += np.flip(signal.lfilter([0, decay], [1, -decay], np.flip(terms, axis), axis), axis)
    return sums[0] / np.where(sums[1] > 1e-200, sums[1], np.nan)


def compute_profile(values: Floats, period: int, cycle_scale: float) -> Floats:
    """Return the local mean of the cells at the same phase in other cycles, or 0 if there is none."""
    length = values.shape[-1]
    padded = np.pad(values, [(0, 0), (0, 0), (0, -length % period)], constant_values=np.nan)
    profile = compute_local_mean(padded.reshape(*values.shape[:2], -1, period), cycle_scale, axis=-2)
    return np.nan_to_num(profile.reshape(padded.shape)[..., :length])


def compute_seasonal_component(values: Floats, periods: Sequence[int]) -> Floats:
    """Return the sum of the profiles of `periods`, each scaled by how well it predicts the observed cells."""
    component = np.zeros(values.shape)
    for period in periods:
        residual = values - component
        residual -= compute_local_mean(residual, period)
        profile = compute_profile(residual, period, PROFILE_CYCLES)
        covariance = np.nansum(profile * residual, axis=-1, keepdims=True)
        variance = np.sum(profile**2 * ~np.isnan(residual), axis=-1, keepdims=True)
        component += np.clip(covariance / (variance + 1e-12), 0, 1) * profile
    return component


def interpolate_seasonally(values: Floats, seasonal: Floats) -> Floats:
    """Return `values` with each gap filled by `seasonal` plus the interpolated residual."""
    return seasonal + np.nan_to_num(interpolate_gaps(values - seasonal))


def filter_periods(periods: Sequence[int], length: int) -> list[int]:
    return [period for period in periods if 2 < period <= length / MIN_CYCLES]


def detect_periods(values: Floats) -> list[int]:
    """Return the period of the strongest narrow spectral peak, and a multiple of it that is also a peak."""
    length = values.shape[-1]
    filled = np.nan_to_num(interpolate_gaps(values))
    filled -= filled.mean(axis=-1, keepdims=True)
    padding_factor = 4  # locates a peak between the bins
    power = (np.abs(fft.rfft(filled * np.hanning(length), padding_factor * length)) ** 2).mean(axis=(0, 1))
    is_peak = power > PEAK_RATIO * ndimage.median_filter(power, 40 * padding_factor + 1, mode="nearest")
    is_peak[: 2 * MIN_CYCLES * padding_factor] = False
    if not is_peak.any():
        return []
    period = round(padding_factor * length / int(np.argmax(power * is_peak)))
    multiples = [
        period * factor for factor in range(2, 8) if is_peak[round(padding_factor * length / (period * factor))]
    ]
    return filter_periods([period, *multiples[-1:]], length)
