import numpy as np
import pytest
from scipy import stats

from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.models.tfd_fast.dense_encoder import DenseEncoder
from tfdbench.models.tfd_fast.sparse_encoder import SparseEncoder

GAP = slice(3, 9)


def make_walks(count, seed):
    """Two independent random walks with unit steps, so the truth in a gap is a Brownian bridge."""
    return np.random.default_rng(seed).normal(size=(count, 12, 2)).cumsum(axis=1)


def insert_gap(windows):
    incomplete = windows.copy()
    incomplete[:, GAP] = np.nan
    return incomplete


@pytest.fixture(scope="module", params=[{}, {"lam": 1.0}, {"lam": 0.0}, {"encoder": "sparse"}], ids=str)
def fitted_imputer(request):
    imputer = make_imputer("tfd-fast", steps=200, head_steps=400, sample_steps=6, draws=100, **request.param)
    validation_values = make_walks(200, 1)
    incomplete = insert_gap(validation_values)
    validation = ValidationData(incomplete, np.where(np.isnan(incomplete), validation_values, np.nan))
    imputer.fit(TrainingData(make_walks(2000, 0), np.isnan(incomplete[:1])), validation)
    return imputer


def test_draws_in_a_gap_are_brownian_bridges(fitted_imputer):
    truth = make_walks(100, 2)
    imputation = fitted_imputer.impute(insert_gap(truth))
    time = np.arange(1, 7)
    line = truth[:, 2:3] + (truth[:, 9:10] - truth[:, 2:3]) * time[:, None] / 7
    bridge = np.minimum(time[:, None], time) - np.outer(time, time) / 7
    residuals = (imputation.samples - imputation.point)[:, :, GAP]
    assert np.abs(imputation.point[:, GAP] - line).mean() < 0.25
    np.testing.assert_allclose(residuals.std(axis=(0, 1, 3)), np.sqrt(bridge.diagonal()), rtol=0.2)
    neighbour_correlation = stats.pearsonr(residuals[:, :, 2].ravel(), residuals[:, :, 3].ravel()).statistic
    assert neighbour_correlation == pytest.approx(bridge[2, 3] / bridge[2, 2], abs=0.2)
    assert abs(stats.pearsonr(residuals[..., 0].ravel(), residuals[..., 1].ravel()).statistic) < 0.15
    low, high = np.quantile(imputation.samples, [0.05, 0.95], axis=0)
    assert ((low < truth) & (truth < high))[:, GAP].mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("missing", "choice", "encoder_type"),
    [(0.1, "auto", DenseEncoder), (0.8, "auto", SparseEncoder), (0.1, "sparse", SparseEncoder)],
)
def test_encoder_suits_the_data_and_is_saved_with_the_model(missing, choice, encoder_type, tmp_path):
    windows = make_walks(20, 0)
    windows[np.random.default_rng(0).random(windows.shape) < missing] = np.nan
    saved, loaded = (make_imputer("tfd-fast", steps=5, encoder=choice) for _ in range(2))
    fit_test_imputer(saved, windows).save(tmp_path / "model")
    loaded.load(tmp_path / "model")
    assert isinstance(loaded.network.encoder, encoder_type)
    np.testing.assert_array_equal(loaded.impute(windows).samples, saved.impute(windows).samples)


def test_joint_state_learns_a_product_that_the_gaussian_cannot(tmp_path):
    def make_products(count, seed):
        factors = np.random.default_rng(seed).normal(size=(count, 12, 2))
        return np.concatenate([factors, factors.prod(axis=2, keepdims=True)], axis=2)

    truth = make_products(50, 1)
    incomplete = np.where([True, True, False], truth, np.nan)
    saved, loaded = (make_imputer("tfd-fast", steps=400, head_steps=0, draws=1, joint_width=32) for _ in range(2))
    saved.fit(
        TrainingData(make_products(300, 0), np.isnan(incomplete[:1])),
        ValidationData(incomplete, np.full_like(incomplete, np.nan)),
    )
    saved.save(tmp_path / "model")
    loaded.load(tmp_path / "model")
    assert np.abs(loaded.impute(incomplete).point - truth)[..., 2].mean() < 0.5 * np.abs(truth[..., 2]).mean()


def test_head_changes_no_marginal():
    windows = make_windows(4, seed=3)
    with_head, without = (
        fit_test_imputer(make_imputer("tfd-fast", head_steps=steps), make_windows(20)).impute(windows)
        for steps in (30, 0)
    )
    assert not np.array_equal(with_head.samples, without.samples)
    np.testing.assert_array_equal(np.sort(with_head.samples, axis=0), np.sort(without.samples, axis=0))


def test_one_draw_is_the_median_alone():
    many, one = (
        fit_test_imputer(make_imputer("tfd-fast", draws=draws), make_windows(20)).impute(make_windows(4, seed=3))
        for draws in (101, 1)
    )
    assert one.samples is None
    np.testing.assert_allclose(one.point, many.point, atol=1e-3)


def test_progress_increases_to_one_across_stages():
    fractions, imputer_type = [], load_imputer_type("tfd-fast")
    runtime = Runtime(budget=0.3, on_progress=fractions.append)
    fit_test_imputer(imputer_type(imputer_type.configure("smoke"), runtime), make_windows(20))
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
