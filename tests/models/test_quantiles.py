import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from tfdbench.models import quantiles

NORMAL = 3 + 2 * quantiles.SCORES


def test_named_knots_are_at_their_levels():
    named = quantiles.PROBABILITIES[[quantiles.LOW, quantiles.MEDIAN, quantiles.HIGH]]
    np.testing.assert_allclose(named, [0.05, 0.5, 0.95], atol=1e-4)


def test_stratified_draws_of_a_normal_are_its_quantiles():
    expected = stats.norm(3, 2).ppf((np.arange(1000) + 0.5) / 1000)
    np.testing.assert_allclose(quantiles.make_stratified_draws(NORMAL, 1000), expected, atol=1e-3)


@given(st.lists(st.floats(0.05, 3), min_size=9, max_size=9), st.floats(-4.5, 4.5))
def test_scores_and_values_are_inverse(gaps, score):
    knots = torch.tensor(gaps).cumsum(0)
    value = quantiles.from_scores(torch.tensor(score), knots)
    assert quantiles.to_scores(value, knots).item() == pytest.approx(score, abs=0.01)


def test_tie_gets_middle_score_and_outlier_is_clamped():
    knots = torch.tensor([0.0, 1, 1, 1, 1, 2, 3, 4, 5])
    scores = quantiles.to_scores(torch.tensor([1.0, 1e9]), knots)
    np.testing.assert_allclose(scores, [-1.645 / 2, quantiles.MAX_SCORE], atol=1e-3)


def test_pinball_is_scikit_learns():
    expected = [
        mean_pinball_loss([2.5], [knot], alpha=level)
        for knot, level in zip(NORMAL.tolist(), quantiles.PROBABILITIES.tolist(), strict=True)
    ]
    np.testing.assert_allclose(quantiles.compute_pinball_loss(NORMAL, torch.tensor(2.5)), expected, rtol=1e-5)
