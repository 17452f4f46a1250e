import numpy as np
import pytest
import torch

from tfdbench.errors import InputError
from tfdbench.imputers.contract import TrainingData, ValidationData
from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.models.diffusion.conditioning import make_condition
from tfdbench.models.diffusion.schedule import LEVELS, POINT_LEVEL
from tfdbench.models.diffusion.settings import BranchSettings, RecipeSettings
from tfdbench.models.tfd.denoiser import Denoiser
from tfdbench.models.tfd.settings import TfdSettings

RECIPE_KEYS = RecipeSettings.model_fields.keys() - BranchSettings.model_fields.keys()
IMPUTERS = ["tfd-dct", "csdi", "lscd"]


def make_denoiser(**settings):
    return Denoiser(TfdSettings(preconditioning=True, velocity_loss=True, **settings), 4, 2)


@pytest.mark.parametrize("lam", [0, 0.75, 1])
def test_untrained_network_is_the_exact_denoiser_of_white_noise(lam):
    network, noisy, zeros = make_denoiser(lam=lam), torch.randn(1, 4, 2), torch.zeros(1, 4, 2)
    for level in (0, 20, POINT_LEVEL):
        signal, noise = network.process.signal[level], network.process.noise[level]
        estimate = network.process.sum_noise(network(noisy, zeros, zeros, torch.tensor([level])), level)
        torch.testing.assert_close(estimate, noisy * noise**2 / (signal**2 + noise**2))


@pytest.mark.parametrize("level", [0, 20, POINT_LEVEL])
def test_velocity_loss_has_unit_scale_at_every_level(level):
    torch.manual_seed(0)
    network, levels = make_denoiser(), torch.tensor([level])
    noisy, time_noise, frequency_noise = network.process.diffuse(torch.randn(5000, 4, 2), levels)
    error = network.parameterisation.estimate_noise(noisy, 0 * noisy, levels) - time_noise - frequency_noise
    assert network.parameterisation.compute_penalty(error, levels).mean() == pytest.approx(1, abs=0.03)


def test_point_level_receives_its_fraction_of_windows():
    torch.manual_seed(0)
    levels = make_denoiser(point_level_fraction=0.6).parameterisation.sample_levels(20_000)
    assert (levels == POINT_LEVEL).float().mean() == pytest.approx(0.6 + 0.4 / LEVELS, abs=0.01)
    assert len(levels.unique()) == LEVELS


@pytest.mark.parametrize(("median_loss", "expected"), [(True, np.log(2)), (False, 1)])
def test_point_estimate_of_exponential_noise_is_its_median_or_mean(median_loss, expected):
    windows = np.random.default_rng(0).exponential(size=(2000, 4, 2))
    settings = {"steps": 150, "batch_size": 32, "time_layers": 1, "augmentation": False, "median_loss": median_loss}
    imputer = make_imputer("tfd-dct", **settings)
    imputer.fit(TrainingData(windows), ValidationData(windows, windows))
    assert imputer.impute(np.full((1, 4, 2), np.nan)).point.mean() == pytest.approx(expected, abs=0.1)


def test_interpolated_input_is_numpys_interp_with_the_distance_to_a_visible_cell():
    visible = torch.tensor([0.0, 1, 0, 0, 0, 1, 0]).view(1, -1, 1)
    values, (_, proximity) = make_condition(torch.arange(7.0).view(1, -1, 1) ** 2 * visible, visible, True)
    np.testing.assert_allclose(values.flatten(), np.interp(range(7), [1, 5], [1, 25]))
    np.testing.assert_allclose(proximity[visible == 0] ** -2, [1, 1, 2, 1, 1], rtol=1e-5)


@pytest.mark.parametrize("lam", [0, 1])
def test_recipe_learns_with_noise_in_one_domain(lam):
    truth = np.random.default_rng(0).normal(size=(200, 1, 1)).repeat(12, axis=1).repeat(3, axis=2)
    windows = np.where(np.isnan(make_windows(200)), np.nan, truth)
    imputer = fit_test_imputer(make_imputer("tfd-dct", lam=lam, steps=150), windows)
    assert np.abs(imputer.impute(windows).point - truth)[np.isnan(windows)].mean() < 0.3  # the mean scores 0.8


@pytest.mark.parametrize("name", IMPUTERS)
def test_paper_preset_has_no_departure_and_other_presets_list_theirs(name):
    imputer_type = load_imputer_type(name)
    paper = imputer_type.configure("paper")
    assert not paper.model_dump().keys() & RECIPE_KEYS
    assert imputer_type.list_notes(paper) == list(imputer_type.notes)
    for preset in ("quick", "long"):
        settings = imputer_type.configure(preset)
        noted_keys = {note.partition("=")[0] for note in imputer_type.list_notes(settings)}
        assert {"preconditioning", "optimiser"} <= noted_keys >= settings.model_dump().keys() & RECIPE_KEYS


@pytest.mark.parametrize(
    ("name", "overrides", "cause"),
    [("tfd-dct", {"average_split": False}, "velocity_loss"), ("csdi", {"implementation": "pypots"}, "preconditioning")],
)
def test_incompatible_settings_are_rejected(name, overrides, cause):
    with pytest.raises(InputError, match=cause):
        load_imputer_type(name).configure("quick", overrides)
