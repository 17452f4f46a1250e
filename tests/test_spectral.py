import numpy as np
import pytest
import scipy.stats

from tfdbench import spectral

lengths = pytest.mark.parametrize("length", [8, 9])


def make_noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@lengths
def test_packed_dft_has_the_mirrored_covariance(length):
    matrix = spectral.packed_dft(np.eye(length)[None])[0]
    expected = np.full(length, 0.5)
    expected[[0, length // 2] if length % 2 == 0 else [0]] = 1
    np.testing.assert_allclose(matrix @ matrix.T, np.diag(expected), atol=1e-12)
    np.testing.assert_allclose(matrix @ np.full(length, 3.0), [3 * length**0.5] + [0] * (length - 1), atol=1e-12)


@lengths
def test_energy_is_conserved(length):
    windows = make_noise(4, length, 2)
    np.testing.assert_allclose(spectral.one_sided_energy(windows.mT).sum(axis=2), np.square(windows).sum(axis=1))
    np.testing.assert_allclose(spectral.spectral_density(windows).sum(axis=1), 1)


def test_sliced_distance_is_a_distance():
    a, b = make_noise(30, 5, 2), make_noise(17, 5, 2, seed=1)
    distance = spectral.sliced_wasserstein(a, b)
    assert spectral.sliced_wasserstein(a, a[::-1]).mean == pytest.approx(0, abs=1e-12)
    assert spectral.sliced_wasserstein(b, a) == pytest.approx(distance)
    assert spectral.sliced_wasserstein(-3 * a, -3 * b).mean == pytest.approx(3 * distance.mean)
    shift = make_noise(5, 2, seed=2)
    expected = np.linalg.norm(shift) * (2 * scipy.stats.beta(4.5, 4.5).expect(lambda x: abs(x - 0.5)))
    assert spectral.sliced_wasserstein(a, a + shift).mean == pytest.approx(expected, rel=0.06)


def test_marginal_distance_has_its_closed_forms():
    a, b = make_noise(6, 4, 1), make_noise(4, 4, 1, seed=1)
    assert spectral.marginal_wasserstein(a, a.mean(axis=0)[None]).mean == pytest.approx(a.std(axis=0).mean())
    gaps = np.sort(a, axis=0).repeat(2, axis=0) - np.sort(b, axis=0).repeat(3, axis=0)
    assert spectral.marginal_wasserstein(a, b).largest == pytest.approx(np.sqrt(np.mean(gaps**2, axis=0)).max())


@lengths
def test_delocalisation_has_its_closed_forms(length):
    largest = (length**2 - 1) / 12 if length % 2 else (length**2 + 2) / 12
    impulse, constant, cosine = np.eye(length)[3], np.ones(length), np.cos(4 * np.pi * np.arange(length) / length)
    time, frequency = spectral.delocalisation(np.stack([impulse, constant, cosine])[..., None])
    np.testing.assert_allclose(time[:2], [0, largest], atol=1e-9)
    np.testing.assert_allclose(frequency, [largest, 0, 4], atol=1e-9)


@pytest.mark.parametrize("power", [1, 2])
def test_delocalisation_ignores_scale_and_cyclic_shifts(power):
    windows = make_noise(3, 9, 2)
    moved = spectral.delocalisation(-5 * np.roll(windows, 4, axis=1), power)
    np.testing.assert_allclose(moved, spectral.delocalisation(windows, power))


@lengths
def test_smoothing_is_a_convolution_of_the_spectrum(length):
    windows, bins = make_noise(3, length, 2), np.arange(length)
    distance = np.abs(bins[:, None] - bins)
    kernel = np.exp(-(np.minimum(distance, length - distance) ** 2) / (2 * 1.5**2))
    expected = np.fft.ifft(kernel / kernel.sum(axis=1, keepdims=True) @ np.fft.fft(windows, axis=1), axis=1)
    np.testing.assert_allclose(spectral.smooth_spectrum(windows, 1.5), expected, atol=1e-12)
    np.testing.assert_allclose(spectral.smooth_spectrum(windows, 1e-3), windows)


def test_command_finds_the_fast_wave_of_the_synthetic_data(cli):
    lines = [line.split() for line in cli("spectrum synthetic").stdout.splitlines() if "%" in line]
    fractions = {int(line[0]): float(line[2].rstrip("%")) for line in lines if line[0].isdigit()}
    assert sum(fractions.values()) == pytest.approx(100, abs=1)
    assert fractions[10] > 3 * fractions[15]
