"""Spectral measures of complete windows, `[window, time, variable]`, as defined by Crabbé et al. (2024)."""

from typing import NamedTuple

import numpy as np

from tfdbench.arrays import Floats, Indices

DIRECTIONS = 1000


class Distance(NamedTuple):
    """Of the 2-Wasserstein distances along a set of directions."""

    mean: float
    largest: float


class Delocalisation(NamedTuple):
    """One value per window. The smaller one names the domain in which its energy is more concentrated."""

    time: Floats
    frequency: Floats


def packed_dft(windows: Floats) -> Floats:
    """The real parts of the unitary DFT, then the imaginary parts that are not always 0."""
    spectrum = np.fft.rfft(windows, axis=1, norm="ortho")
    return np.concatenate([spectrum.real, spectrum.imag[:, 1 : (windows.shape[1] + 1) // 2]], axis=1)


def one_sided_energy(series: Floats) -> Floats:
    """Along the last axis, from frequency 0 to the Nyquist. It sums to the series' own energy."""
    energy = np.abs(np.fft.rfft(series, norm="ortho")) ** 2
    energy[..., 1 : (series.shape[-1] + 1) // 2] *= 2
    return energy


def energy_density(windows: Floats) -> Floats:
    """`[window, time]`: each step's share of its window's energy."""
    energy = np.square(windows).sum(axis=2)
    return energy / energy.sum(axis=1, keepdims=True)


def spectral_density(windows: Floats) -> Floats:
    """`[window, frequency]`: each DFT bin's share of its window's energy, negative frequencies included."""
    return energy_density(np.abs(np.fft.fft(windows, axis=1)))


def delocalisation(windows: Floats, power: int = 2) -> Delocalisation:
    """The energy's mean cyclic distance, to this power, from its best centre. The poster prints 1; its code uses 2."""
    steps = np.arange(windows.shape[1])
    cost = _cyclic_distance(steps[:, None] - steps, len(steps)) ** power
    return Delocalisation(*((density(windows) @ cost).min(axis=1) for density in (energy_density, spectral_density)))


def smooth_spectrum(windows: Floats, width: float) -> Floats:
    """Convolve each spectrum with a Gaussian of `width` bins, which is to multiply by a window in time."""
    if not width:
        return windows
    length = windows.shape[1]
    kernel = np.exp(-0.5 * (_cyclic_distance(np.arange(length), length) / width) ** 2)
    return windows * np.fft.fft(kernel / kernel.sum()).real[:, None]


def sliced_wasserstein(first: Floats, second: Floats, seed: int = 42) -> Distance:
    """Between two sets of windows, along random directions. For the frequency domain, pass their `packed_dft`."""
    directions = np.random.default_rng(seed).normal(size=(first[0].size, DIRECTIONS))
    directions /= np.linalg.norm(directions, axis=0)
    return marginal_wasserstein(*(windows.reshape(len(windows), -1) @ directions for windows in (first, second)))


def marginal_wasserstein(first: Floats, second: Floats) -> Distance:
    """The same, along each coordinate. The sets may differ in size."""
    first, second = (np.sort(windows.reshape(len(windows), -1), axis=0) for windows in (first, second))
    # Both quantile functions are constant between these edges, which count in units of 1 / (m n).
    m, n = len(first), len(second)
    edges = np.union1d(np.arange(m + 1) * n, np.arange(n + 1) * m)
    distances = np.sqrt(np.diff(edges) @ (first[edges[:-1] // n] - second[edges[:-1] // m]) ** 2 / (m * n))
    return Distance(float(distances.mean()), float(distances.max()))


def _cyclic_distance(lag: Indices, length: int) -> Indices:
    return np.minimum(lag % length, -lag % length)
