import math

import numpy as np
import scipy.signal
import torch

from tfdbench_baselines.lscd import FLOOR, compute_log_spectrum, compute_lomb_scargle


def make_series(visible_fraction=0.6):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(2, 24, 3, generator=generator), (
        torch.rand(2, 24, 3, generator=generator) < visible_fraction
    ).float()


def test_power_is_scipys():
    (values, visible), angular = make_series(), torch.linspace(0.1, 3, 17, dtype=torch.float64)
    power = compute_lomb_scargle(values, visible, angular)
    for window, variable in np.ndindex(2, 3):
        times = visible[window, :, variable].nonzero()[:, 0]
        expected = scipy.signal.lombscargle(times.double(), values[window, times, variable].double(), angular)
        np.testing.assert_allclose(power[window, :, variable], expected, atol=1e-5)


def test_with_nothing_masked_it_is_the_periodogram():
    values, visible = make_series(1)
    power = compute_lomb_scargle(values, visible, 2 * math.pi * torch.arange(1, 12, dtype=torch.float64) / 24)
    np.testing.assert_allclose(power, np.abs(np.fft.rfft(values, axis=1)[:, 1:12]) ** 2 / 24, atol=1e-5)


def test_hidden_values_do_not_reach_the_spectrum():
    values, visible = make_series()
    assert compute_log_spectrum(values, visible).equal(
        compute_log_spectrum(values.masked_fill(visible == 0, torch.nan), visible)
    )


def test_spectrum_has_unit_area_and_known_limits():
    values, visible = make_series()
    visible[0, :, :2], visible[0, 5, 1], values[0, 5, 1] = 0, 1, 1.3
    spectrum = compute_log_spectrum(values, visible)
    np.testing.assert_allclose(spectrum[0, :, 0], math.log(FLOOR), rtol=1e-6)
    np.testing.assert_allclose(spectrum[0, :, 1], -math.log(math.pi), atol=1e-3)
    np.testing.assert_allclose(np.trapezoid(spectrum[1].exp() - FLOOR, np.linspace(1e-5, math.pi, 24), axis=0), 1, 1e-4)
