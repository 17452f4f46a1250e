"""The contract, as tests over every registered imputer.

Plug-in authors: `pytest --pyargs tfdbench.imputers.contract_suite -k my-imputer`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

from tfdbench.arrays import Floats
from tfdbench.imputers.contract import Imputation, Imputer, Runtime, TrainingData, ValidationData
from tfdbench.imputers.registry import get_registered_imputers, load_imputer_type

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
LENGTH, VARIABLES = 12, 3


def make_windows(count: int, length: int = LENGTH, variables: int = VARIABLES, seed: int = 0) -> Floats:
    """Random walks far from zero mean and unit scale, with a third of the cells unknown."""
    generator = np.random.default_rng(seed)
    values = 100 + 7 * generator.normal(size=(count, length, variables)).cumsum(axis=1)
    return np.where(generator.random(values.shape) < 1 / 3, np.nan, values)


def make_imputer(name: str, device: str = "cpu", seed: int = 0, **overrides: Any) -> Imputer[Any]:
    imputer_type = load_imputer_type(name)
    short_training = {"steps": 4} if "steps" in imputer_type.settings_type.model_fields else {}
    return imputer_type(imputer_type.configure("smoke", short_training | overrides), Runtime(seed, device))


def fit_test_imputer(imputer: Imputer[Any], windows: Floats) -> Imputer[Any]:
    validation_values = make_windows(6, windows.shape[1], windows.shape[2], seed=1)
    hidden = np.random.default_rng(2).random(validation_values.shape) < 0.3
    validation = ValidationData(
        np.where(hidden, np.nan, validation_values), np.where(hidden, validation_values, np.nan)
    )
    imputer.fit(TrainingData(windows, gap_patterns=np.isnan(windows[:4])), validation)
    return imputer


def assert_fills(imputer: Imputer[Any], windows: Floats) -> Imputation:
    inputs = windows.copy()
    imputation = imputer.impute(inputs)
    imputation.validate(windows)
    np.testing.assert_array_equal(inputs, windows, err_msg="the input was changed")
    visible = ~np.isnan(windows)
    for filled in [imputation.point, *([] if imputation.samples is None else imputation.samples)]:
        np.testing.assert_array_equal(filled[visible], windows[visible], err_msg="visible cells were changed")
    return imputation


def assert_same(first: Imputation, second: Imputation, device: str) -> None:
    tolerance = 0 if device == "cpu" else 1e-3  # CUDA does not fix the order of its sums
    np.testing.assert_allclose(first.point, second.point, rtol=tolerance)
    assert (first.samples is None) == (second.samples is None)
    if first.samples is not None and second.samples is not None:
        # There, two draws that nearly tie in a cell may also trade places.
        draws = [
            samples if device == "cpu" else np.sort(samples, axis=0) for samples in (first.samples, second.samples)
        ]
        np.testing.assert_allclose(draws[0], draws[1], rtol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", sorted(get_registered_imputers()))
class TestContract:
    @pytest.fixture
    def fitted(self, name: str, device: str) -> Imputer[Any]:
        return fit_test_imputer(make_imputer(name, device), make_windows(20))

    @pytest.fixture
    def windows(self) -> Floats:
        return make_windows(5, seed=3)

    def test_fills_every_gap_in_the_units_of_the_data(self, fitted: Imputer[Any], windows: Floats) -> None:
        filled = assert_fills(fitted, windows).point[np.isnan(windows)]
        assert 50 < np.median(filled) < 150

    def test_copes_with_nothing_or_everything_visible(self, fitted: Imputer[Any], windows: Floats) -> None:
        windows[0] = np.nan
        windows[1] = 100.0
        windows[2:, :, 1] = np.nan
        assert_fills(fitted, windows)

    def test_same_seed_gives_same_output(self, fitted: Imputer[Any], windows: Floats, name: str, device: str) -> None:
        refitted = fit_test_imputer(make_imputer(name, device), make_windows(20))
        assert_same(fitted.impute(windows), refitted.impute(windows), device)
        assert_same(fitted.impute(windows), fitted.impute(windows), device)

    def test_survives_save_and_load(
        self, fitted: Imputer[Any], windows: Floats, name: str, device: str, tmp_path: Path
    ) -> None:
        fitted.save(tmp_path / "model")
        loaded = make_imputer(name, device)
        loaded.load(tmp_path / "model")
        assert_same(fitted.impute(windows), loaded.impute(windows), device)

    def test_windows_do_not_affect_each_other(self, fitted: Imputer[Any], windows: Floats) -> None:
        separate = np.concatenate([fitted.impute(window[None]).point for window in windows])
        np.testing.assert_allclose(fitted.impute(windows).point, separate, rtol=1e-3, atol=1e-2)

    @pytest.mark.parametrize("shape", [(13, 3), (12, 1)], ids=["odd length", "one variable"])
    def test_copes_with_other_shapes(self, name: str, device: str, shape: tuple[int, int]) -> None:
        assert_fills(
            fit_test_imputer(make_imputer(name, device), make_windows(20, *shape)), make_windows(3, *shape, seed=3)
        )

    def test_trains_on_empty_and_constant_variables(self, name: str, device: str, windows: Floats) -> None:
        train = make_windows(20)
        train[:, :, 0], train[:, :, 1], train[0] = np.nan, 100.1, np.nan
        assert_fills(fit_test_imputer(make_imputer(name, device), train), windows)
