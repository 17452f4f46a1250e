from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from tfdbench.imputers.contract_suite import assert_fills, fit_test_imputer, make_imputer, make_windows
from tfdbench.models.gaussian import conditional
from tfdbench.models.gaussian.conditional import Covariance


@pytest.fixture
def covariance():
    torch.manual_seed(0)
    covariance = Covariance(length=6, variables=3)
    torch.nn.init.normal_(covariance.loadings, std=0.5)
    return covariance


def get_matrix(covariance):
    return covariance.get_cell_covariance(torch.arange(18)).detach().double().numpy()


@pytest.mark.parametrize("visible_fraction", [0.0, 0.2, 0.8])
def test_both_ways_to_solve_give_the_textbook_conditional_mean(covariance, visible_fraction):
    matrix, scores = get_matrix(covariance), torch.randn(1, 6, 3)
    visible = torch.rand(1, 6, 3) < visible_fraction
    is_visible, values = visible.flatten().numpy(), scores.flatten().numpy()
    expected = matrix[~is_visible][:, is_visible] @ np.linalg.solve(
        matrix[is_visible][:, is_visible], values[is_visible]
    )
    np.testing.assert_allclose(
        covariance.compute_conditional_mean(scores, visible.float())[~visible], expected, atol=1e-4
    )


def test_loss_is_students_log_likelihood_of_the_observed_cells(covariance):
    observed, windows = torch.rand(1, 6, 3) < 0.7, torch.randn(2, 1, 6, 3)
    is_visible = observed.flatten().numpy()
    student = stats.multivariate_t(
        shape=get_matrix(covariance)[is_visible][:, is_visible], df=conditional.DEGREES_OF_FREEDOM
    )
    first, second = (18 * covariance.loss(w, observed.float()).item() + student.logpdf(w[observed]) for w in windows)
    assert first == pytest.approx(second, abs=1e-3)  # they differ by a constant


def test_loading_weights_invalidates_cached_matrices(covariance):
    scores, visible, other = torch.randn(1, 6, 3), (torch.rand(1, 6, 3) < 0.5).float(), Covariance(6, 3)
    covariance.compute_conditional_mean(scores, visible)
    covariance.load_state_dict(other.state_dict())
    assert torch.equal(
        covariance.compute_conditional_mean(scores, visible), other.compute_conditional_mean(scores, visible)
    )


def test_it_learns_that_one_variable_leads_another():
    generator = np.random.default_rng(0)
    source = generator.normal(size=(300, 13))
    windows = np.stack([source[:, 1:], source[:, :-1]], axis=-1) + generator.normal(scale=0.1, size=(300, 12, 2))
    imputer = fit_test_imputer(make_imputer("gaussian", steps=400), windows[:250])
    incomplete = windows[250:].copy()
    incomplete[:, 1:, 1] = np.nan
    assert np.abs(imputer.impute(incomplete).point - windows[250:])[:, 1:, 1].mean() < 0.2  # the mean would score 0.8


@pytest.mark.parametrize("name", ["gaussian", "tfd-fast"])
def test_window_larger_than_a_tile_is_filled_from_its_own_part(name, monkeypatch):
    monkeypatch.setattr(conditional, "TILE_STEPS", 5)
    monkeypatch.setattr(conditional, "TILE_VARIABLES", 2)
    imputer = fit_test_imputer(make_imputer(name), make_windows(40, 13, 5))
    windows = make_windows(9, 13, 5, seed=3)
    lerp = fit_test_imputer(make_imputer("lerp"), make_windows(40, 13, 5)).impute(windows).point
    filled = assert_fills(imputer, windows).point
    assert stats.pearsonr(filled[np.isnan(windows)], lerp[np.isnan(windows)]).statistic > 0.8


def test_correlated_variables_share_a_tile_wherever_they_stand(monkeypatch):
    monkeypatch.setattr(conditional, "TILE_VARIABLES", 2)
    factors = np.random.default_rng(0).normal(size=(300, 4, 3))
    windows = np.concatenate([factors, -2 * factors], axis=2)
    imputer = fit_test_imputer(make_imputer("gaussian", steps=150), windows[:250])
    incomplete = np.where(np.arange(6) < 3, windows[250:], np.nan)
    imputer.save(Path("model"))
    loaded = make_imputer("gaussian", steps=150)
    loaded.load(Path("model"))
    assert np.abs(loaded.impute(incomplete).point - windows[250:])[..., 3:].mean() < 0.5  # the mean would score 1.6
