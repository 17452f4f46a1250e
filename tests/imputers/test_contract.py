import numpy as np
import pytest
import safetensors.numpy

from tfdbench.errors import InputError
from tfdbench.imputers.contract import Imputation
from tfdbench.imputers.contract_suite import TestContract, assert_fills, fit_test_imputer, make_imputer, make_windows
from tfdbench.imputers.presets import PRESETS
from tfdbench.imputers.registry import DEFAULT_IMPUTERS, get_registered_imputers, load_imputer_type
from tfdbench_baselines.simple import Mean

__all__ = ["TestContract"]


def test_suite_catches_an_imputer_that_changes_visible_cells():
    class Careless(Mean):
        def impute(self, windows):
            return Imputation(np.zeros_like(windows))

    with pytest.raises(AssertionError, match="visible cells were changed"):
        assert_fills(Careless(None, None), make_windows(2))


def test_default_imputers_are_registered():
    assert set(DEFAULT_IMPUTERS) <= set(get_registered_imputers())


@pytest.mark.parametrize("name", sorted(get_registered_imputers()))
def test_every_preset_is_valid_and_every_setting_is_explained(name):
    for preset in PRESETS:
        settings = load_imputer_type(name).configure(preset)
        assert all(map(settings.get_description, type(settings).model_fields))


@pytest.mark.parametrize("name", ["csdi", "tfd-dwt"])
def test_sampler_with_real_draws_keeps_the_contract(name):
    imputer = fit_test_imputer(make_imputer(name, sampler="calibrated", draws=5, sample_steps=4), make_windows(20))
    windows = make_windows(3, seed=3)
    imputation = assert_fills(imputer, windows)
    assert len(imputation.samples) == 5
    assert (imputation.samples.std(axis=0)[np.isnan(windows)] > 0).all()
    np.testing.assert_array_equal(imputation.point, np.median(imputation.samples, axis=0))
    np.testing.assert_allclose(imputer.impute(windows[1:]).samples, imputation.samples[:, 1:], rtol=1e-3, atol=0.05)


def test_published_sampler_gives_samples_for_csdi_but_not_for_tfd():
    outputs = {
        name: fit_test_imputer(make_imputer(name, sampler="paper", draws=2), make_windows(20)).impute(make_windows(1))
        for name in ("csdi", "tfd-dft")
    }
    assert len(outputs["csdi"].samples) == 2
    assert outputs["tfd-dft"].samples is None


def test_wrong_model_file_is_rejected(tmp_path):
    path = tmp_path / "model"
    fit_test_imputer(make_imputer("tfd-dct"), make_windows(8)).save(path)
    with pytest.raises(InputError, match="holds a TfdDct model"):
        make_imputer("lerp").load(path)
    with pytest.raises(InputError, match="other settings"):
        make_imputer("tfd-dct", lam=0.1).load(path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="not a valid saved model"):
        make_imputer("tfd-dct").load(path)
    safetensors.numpy.save_file({}, path, {"format": "99"})
    with pytest.raises(InputError, match="model format 99"):
        make_imputer("tfd-dct").load(path)
