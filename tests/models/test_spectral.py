import numpy as np
import pytest

from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer
from tfdbench.imputers.inference import compute_interval
from tfdbench.models.spectral import imputer as spectral_module
from tfdbench.models.spectral.seasonal import compute_local_mean
from tfdbench.models.spectral.solver import ConditionalSolver
from tfdbench.models.spectral.spectrum import SpectralDensity
from tfdbench.models.spectral.transform import PowerTransform


def make_seasonal_series(length, seed=0):
    generator = np.random.default_rng(seed)
    shared = np.sin(2 * np.pi * np.arange(length) / 24) + 0.05 * generator.normal(size=length).cumsum()
    return shared[:, None] * [1, -2] + 0.1 * generator.normal(size=(length, 2))


def fit_imputer_on(name, values, **settings):
    return fit_test_imputer(make_imputer(name, **settings), values[None])


@pytest.fixture
def solver_and_covariance():
    """Return a solver, and the dense covariance matrix that its spectral density defines."""
    length = 96
    series = np.random.default_rng(0).normal(size=(8, 1, length + 1)).cumsum(axis=-1)
    noise = 0.3 * np.random.default_rng(1).normal(size=(8, 2, length))
    density = SpectralDensity.estimate(np.concatenate([series[..., 1:], series[..., :-1]], axis=1) + noise)
    bands = np.searchsorted(density.band_edges, np.arange(length // 2 + 1) / length, side="right") - 1
    roots = np.sqrt(density.power.T)
    by_lag = np.fft.irfft(roots[:, :, None] * density.coherence[bands] * roots[:, None], axis=0)
    lags = (np.arange(length)[:, None] - np.arange(length)) % length
    return ConditionalSolver(density, length), by_lag[lags].transpose(2, 0, 3, 1).reshape(2 * length, -1)


def test_solver_gives_the_dense_gaussian_conditional_mean(solver_and_covariance):
    solver, covariance = solver_and_covariance
    generator = np.random.default_rng(2)
    values = generator.multivariate_normal(np.zeros(192), covariance)
    is_unknown = generator.random(192) < 0.2
    is_unknown[20:60] = is_unknown[140:150] = True
    expected = covariance[is_unknown][:, ~is_unknown] @ np.linalg.solve(
        covariance[~is_unknown][:, ~is_unknown], values[~is_unknown]
    )
    initial = np.where(is_unknown, 0, values).reshape(1, 2, 96)
    actual = solver.solve(initial, is_unknown.reshape(1, 2, 96), tolerance=1e-8).ravel()
    # The bins at 0 and at the Nyquist frequency are real, so they cannot hold a band's lead or lag exactly.
    np.testing.assert_allclose(actual[is_unknown], expected, atol=2e-3 * values.std())


def test_simulation_has_the_covariance(solver_and_covariance):
    solver, covariance = solver_and_covariance
    draws = solver.simulate(np.random.default_rng(0).normal(size=(4000, 2, 96))).reshape(4000, -1)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.1 * covariance.max())


@pytest.mark.parametrize("name", ["spectral", "spectral-boost"])
def test_blackout_keeps_its_cycle_without_a_calendar(name):
    truth = make_seasonal_series(2000)
    values = truth.copy()
    values[1000:1100] = np.nan
    imputer = fit_imputer_on(name, values)
    filled = imputer.impute(values[None]).point[0]
    assert imputer.process.periods == [24]
    assert np.corrcoef(filled[1000:1100, 0], truth[1000:1100, 0])[0, 1] > 0.9


def test_boosting_learns_a_curved_link():
    first = make_seasonal_series(3000)[:, 0]
    truth = np.column_stack([first, np.abs(first - np.median(first))])
    values = truth.copy()
    values[1000:1200, 1] = np.nan
    errors = [
        np.abs(fit_imputer_on(name, values).impute(values[None]).point[0] - truth).sum()
        for name in ("spectral", "spectral-boost")
    ]
    assert errors[1] < 0.6 * errors[0]


def test_chunks_agree_with_one_solve(monkeypatch):
    values = make_seasonal_series(12000)
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    values[4380:4450] = np.nan
    imputer = fit_imputer_on("spectral", values)
    expected = imputer.impute(values[None]).point
    for name, value in {"BATCH_CELLS": 1, "MIN_CHUNK_STEPS": 1}.items():
        monkeypatch.setattr(spectral_module, name, value)
    actual = imputer.impute(values[None]).point
    assert 0 < np.abs(actual - expected)[0][np.isnan(values)].mean() < 0.03


def test_draws_cover_the_truth():
    truth = make_seasonal_series(3000)
    values = np.where(np.random.default_rng(1).random(truth.shape) < 0.1, np.nan, truth)
    low, high = compute_interval(fit_imputer_on("spectral", values, draws=60).impute(values[None]).samples[:, 0])
    assert ((low < truth) & (truth < high))[np.isnan(values)].mean() == pytest.approx(0.88, abs=0.06)


@pytest.mark.parametrize(("transform", "exponent"), [(np.positive, 1), (np.exp, 0.01)])
def test_power_transform_suits_the_series_and_is_invertible(transform, exponent):
    values = transform(0.1 * np.random.default_rng(0).normal(size=(1, 1, 3000)).cumsum(axis=-1))
    power = PowerTransform.fit(values, allow_powers=True)
    assert power.exponent.item() == exponent
    np.testing.assert_allclose(power.invert(power.apply(values)), values, atol=1e-9)


def test_local_mean_is_the_same_along_either_axis():
    values = np.random.default_rng(0).normal(size=(2, 9, 5))
    values[values > 1] = np.nan
    np.testing.assert_allclose(compute_local_mean(values, 3, axis=-2), compute_local_mean(values.mT, 3).mT)
