import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, root_mean_squared_error

from tfdbench.imputers.contract import Imputation
from tfdbench.imputers.scaling import Scaler
from tfdbench.protocol.metrics import CRPS_QUANTILES, Score


def score_samples(samples, truth):
    score = Score(Scaler(np.zeros(1), np.ones(1)))
    score.add_batch(Imputation(samples[0], samples), truth, np.ones(truth.shape, bool))
    return score.compute_metrics()


def test_pooled_batches_match_scikit_learn():
    generator = np.random.default_rng(0)
    units = Scaler(np.array([5.0, -3.0]), np.array([2.0, 10.0]))
    truth, point, samples = (generator.normal(size=shape) for shape in [(9, 6, 2), (9, 6, 2), (20, 9, 6, 2)])
    scored = generator.random(truth.shape) < np.linspace(0, 1, 9)[:, None, None]
    score = Score(units)
    for part in (slice(2), slice(2, None)):
        imputation = Imputation(units.unstandardise(point[part]), units.unstandardise(samples[:, part]))
        score.add_batch(imputation, np.where(scored, units.unstandardise(truth), np.nan)[part], scored[part])

    expected, drawn = truth[scored], samples[:, scored]
    compute_pinball_loss = np.mean(
        [mean_pinball_loss(expected, np.quantile(drawn, q, axis=0), alpha=q) for q in CRPS_QUANTILES]
    )
    assert score.compute_metrics().mae == pytest.approx(mean_absolute_error(expected, point[scored]))
    assert score.compute_metrics().rmse == pytest.approx(root_mean_squared_error(expected, point[scored]))
    assert score.compute_metrics().crps == pytest.approx(2 * compute_pinball_loss / np.abs(expected).mean())
    np.testing.assert_allclose(score.by_window[1], (np.abs(point - truth) * scored).sum(axis=(1, 2)))
    np.testing.assert_allclose(score.by_variable[2], ((point - truth) ** 2 * scored).sum(axis=(0, 1)))


@pytest.mark.parametrize(
    ("draws", "coverage", "crps_excess"),
    [(10, 0.757, 0.092), (20, 0.817, 0.047), (50, 0.867, 0.019), (100, 0.882, 0.010)],
)
def test_bias_of_few_draws_from_a_perfect_sampler(draws, coverage, crps_excess):
    values = np.random.default_rng(0).normal(size=(draws + 1, 100, 1000, 1))
    metrics, truth = score_samples(values[1:], values[0]), values[0].ravel()
    compute_pinball_loss = [
        mean_pinball_loss(truth, np.full(truth.shape, stats.norm.ppf(q)), alpha=q) for q in CRPS_QUANTILES
    ]
    exact = 2 * np.mean(compute_pinball_loss) / np.abs(truth).mean()
    assert metrics.coverage90 == pytest.approx(coverage, abs=0.007)
    assert metrics.crps / exact - 1 == pytest.approx(crps_excess, abs=0.005)


def test_spectra_cover_complete_series_and_keep_their_energy():
    truth, scored = np.random.default_rng(0).normal(size=(3, 8, 2)), np.zeros((3, 8, 2), dtype=bool)
    truth[0, 0, 0], scored[:2, 3] = np.nan, True
    score = Score(Scaler(np.zeros(2), np.ones(2)))
    score.add_batch(Imputation(np.nan_to_num(truth) + 2), truth, scored)
    assert score.complete_series_count == 3
    np.testing.assert_allclose(score.by_frequency[0], 3 * 4 / 8 * np.array([1, 2, 2, 2, 1]))  # impulses are white
