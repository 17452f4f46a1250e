"""The spectral density of a stationary multivariate Gaussian process."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tfdbench.arrays import Floats, Indices

SMOOTHING_WIDTH = 0.12  # as a fraction of the frequency
MIN_SMOOTHING_BINS = 4
PEAK_FACTOR = 6
MIN_BAND_COUNT = 24
BAND_GROWTH = 1.35
NEIGHBOUR_BAND_WEIGHT = 0.5
RIDGE = 0.15
POWER_FLOOR = 1e-9


@dataclass(frozen=True)
class SpectralDensity:
    """S(f) = D(f) C(f) D(f), with D² the variables' own spectra and C their coherence, constant within a band."""

    power: Floats  # [variable, frequency], from 0 to the Nyquist frequency of an even FFT length
    band_edges: Floats  # [band + 1], in cycles per step
    coherence: NDArray[np.complex128]  # [band, variable, variable]

    @classmethod
    def estimate(cls, filled: Floats) -> SpectralDensity:
        """Estimate it from complete series of even length, each taken as periodic."""
        series_count, variable_count, length = filled.shape
        coefficients = fft.rfft(filled, norm="ortho")
        power = _smooth_periodogram(np.mean(np.abs(coefficients) ** 2, axis=0))
        whitened = coefficients / np.sqrt(power)
        edges = _make_band_edges(power.shape[1], math.ceil(max(MIN_BAND_COUNT, 3 * variable_count) / series_count))
        bands = [
            whitened[..., start:end].transpose(1, 0, 2).reshape(variable_count, -1) for start, end in pairwise(edges)
        ]
        sums = np.array([band @ band.conj().T for band in bands])
        counts = np.array([band.shape[1] for band in bands], dtype=float)
        # A band borrows from its neighbours, but never more observations than it has itself.
        weights = np.eye(len(bands)) + NEIGHBOUR_BAND_WEIGHT * (np.eye(len(bands), k=1) + np.eye(len(bands), k=-1))
        weights *= np.minimum(1, counts[:, None] / counts)
        counts = weights @ counts
        coherence = np.tensordot(weights, sums, 1) / counts[:, None, None]
        coherence = coherence.real + 0.5j * coherence.imag  # leads and lags are noisier, so they are shrunk
        norms = np.sqrt(np.diagonal(coherence.real, axis1=1, axis2=2)).clip(min=1e-6)
        coherence /= norms[:, :, None] * norms[:, None]
        diagonal = np.arange(variable_count)
        coherence[:, diagonal, diagonal] = 1 + RIDGE * variable_count / counts[:, None]
        return cls(power, (edges - 0.5) / length, coherence)

    def resample_power(self, fft_length: int) -> Floats:
        """Return `power` at the frequencies of another FFT length. Each bin keeps its energy, so peaks survive."""
        bin_count = self.power.shape[1]
        ratio = 2 * (bin_count - 1) / fft_length
        if ratio == 1:
            return self.power
        edges = ((np.arange(fft_length // 2 + 2) - 0.5) * ratio + 0.5).clip(0, bin_count)
        # Summing from the Nyquist frequency down keeps the small values from being lost to rounding.
        energy = np.pad(self.power[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1)])
        cumulative = np.array([np.interp(edges, np.arange(bin_count + 1), row) for row in energy])
        return np.maximum(-np.diff(cumulative) / np.diff(edges), POWER_FLOOR)

    def get_band_slices(self, fft_length: int) -> list[slice]:
        edges = [0, *np.ceil(self.band_edges[1:-1] * fft_length).astype(int), fft_length // 2 + 1]
        return [slice(start, end) for start, end in pairwise(edges)]


def _smooth_periodogram(periodogram: Floats) -> Floats:
    """Smooth the log periodogram over a width proportional to the frequency, and keep its narrow peaks."""
    periodogram = periodogram + POWER_FLOOR
    periodogram[:, 0] = periodogram[:, :3].max(axis=1)  # the series are centred, which empties bin 0
    bins = np.arange(periodogram.shape[1])
    half_widths = np.maximum(SMOOTHING_WIDTH * bins, np.minimum(bins, MIN_SMOOTHING_BINS)).astype(int)
    starts = bins - half_widths
    ends = np.minimum(bins + half_widths + 1, len(bins))

    def average(values: Floats) -> Floats:
        sums = np.pad(values.cumsum(axis=1), [(0, 0), (1, 0)])
        return (sums[:, ends] - sums[:, starts]) / (ends - starts)

    smooth = np.exp(average(np.log(periodogram)))
    smooth *= np.minimum(periodogram / smooth, PEAK_FACTOR).mean(axis=1, keepdims=True)  # a mean of logs is biased low
    return np.where(periodogram > PEAK_FACTOR * smooth, periodogram, smooth)


def _make_band_edges(bin_count: int, min_width: int) -> Indices:
    edges = [0]
    while (end := max(edges[-1] + min_width, int(edges[-1] * BAND_GROWTH))) <= bin_count - min_width:
        edges.append(end)
    return np.array([*edges, bin_count])
