import numpy as np
import pytest
import scipy.fft
import torch

from tfdbench.models.diffusion.embeddings import make_level_table
from tfdbench.models.tfd.process import HybridProcess
from tfdbench.models.tfd.transforms import make_transform_matrix

BETA_T, BETA_F = (np.linspace(0.01, last**0.5, 50) ** 2 for last in (0.5, 0.25))


@pytest.mark.parametrize("name", ["dft", "dct", "dwt"])
@pytest.mark.parametrize("length", [1, 2, 7, 36, 48])
def test_transforms_are_orthonormal(name, length):
    matrix = make_transform_matrix(name, length)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(length), atol=1e-12)


@pytest.mark.parametrize("length", [7, 8])
def test_dct_and_dft_agree_with_scipy(length):
    x = np.random.default_rng(0).normal(size=length)
    np.testing.assert_allclose(make_transform_matrix("dct", length) @ x, scipy.fft.dct(x, norm="ortho"))
    spectrum = scipy.fft.fft(x, norm="ortho")
    nyquist = [spectrum[4].real] if length == 8 else []
    packed = [spectrum[0].real, *2**0.5 * spectrum[1:4].real, *nyquist, *2**0.5 * spectrum[1:4].imag]
    np.testing.assert_allclose(make_transform_matrix("dft", length) @ x, packed)


def test_haar_carries_an_odd_point_through():
    expected = [*np.array([4, 7, 2, -3]) / 2**0.5, 9]
    np.testing.assert_allclose(make_transform_matrix("dwt", 5) @ [3, 1, 2, 5, 9], expected)


@pytest.mark.parametrize(("lam", "variance"), [(0, 0.204), (0.25, 0.403), (0.5, 0.602), (0.75, 0.801), (1, 1.0)])
def test_final_variance(lam, variance):
    assert HybridProcess(lam, "dct", 4).noise[-1].item() ** 2 == pytest.approx(variance, abs=1e-3)


@pytest.mark.parametrize("level", [0, 9, 30])
def test_noisy_windows_follow_equation_10(level):
    lam, alpha_t, alpha_f = 0.3, 1 - BETA_T[: level + 1], 1 - BETA_F[: level + 1]
    steps = range(level + 1)
    variance_t = lam * sum(BETA_T[s] * alpha_t[s + 1 :].prod() for s in steps)
    variance_f = (1 - lam) * sum(BETA_F[s] * alpha_t[s:].prod() * alpha_f[s + 1 :].prod() for s in steps)
    torch.manual_seed(0)
    clean = torch.full((40_000, 5, 1), 2.0)
    noisy, *noises = HybridProcess(lam, "dft", 5).diffuse(clean, torch.full((len(clean),), level))
    torch.testing.assert_close(noisy - sum(noises), clean * (alpha_t * alpha_f).prod() ** 0.5)
    for noise, variance in zip(noises, (variance_t, variance_f), strict=True):
        np.testing.assert_allclose(noise[..., 0].T.cov() / variance, np.eye(5), atol=0.03)


def test_expected_split_is_the_regression_of_each_noise_on_their_sum():
    torch.manual_seed(0)
    process, level = HybridProcess(0.4, "dwt", 6), torch.tensor([20])
    _, time_noise, frequency_noise = process.diffuse(torch.zeros(20_000, 6, 1), level)
    total = time_noise + frequency_noise
    for actual, expected in zip((time_noise, frequency_noise), process.split_noise(total, level), strict=True):
        slope = fit_slope(total, actual)
        torch.testing.assert_close(expected, slope * total, rtol=0.02, atol=1e-5)


def fit_slope(x, y):
    return float(np.polyfit(x.flatten(), y.flatten(), 1)[0])


def test_released_gate_is_a_low_pass_and_the_described_one_its_complement():
    released, described = (make_level_table(kind, 128).view(50, 2, 64).norm(dim=1) for kind in ("hp", "true-hp"))
    bands, cutoff = np.linspace(1, 100, 64), 1 / (40 * 0.1**2 * 0.1)
    np.testing.assert_allclose(released[40], np.exp(-((bands / cutoff) ** 2)), atol=1e-5)
    np.testing.assert_allclose(released + described, 1, atol=1e-5)


def test_plain_embedding_is_csdis():
    angles = 3 * 10 ** (4 * np.arange(64) / 63)
    np.testing.assert_allclose(make_level_table("de", 128)[3], [*np.sin(angles), *np.cos(angles)], atol=1e-5)
