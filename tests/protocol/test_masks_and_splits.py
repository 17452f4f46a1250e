import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfdbench.datasets.airquality import AirQuality
from tfdbench.protocol.air_quality import get_window_steps
from tfdbench.protocol.masks import MaskRequest, hide_points
from tfdbench.protocol.splits import split_indices


@given(st.lists(st.floats(0.001, 0.999), min_size=1, max_size=3), st.integers(0, 99))
def test_each_window_hides_its_fraction_of_observed_cells(rates, seed):
    observed = np.random.default_rng(seed).random((6, 7, 3)) < 0.5
    observed[2] = False
    hidden = hide_points(MaskRequest(np.where(observed, 0, np.nan), rates))
    assert not (hidden & ~observed).any()
    assert hidden.sum(axis=(1, 2)).tolist() == [int(w.sum() * rates[i % len(rates)]) for i, w in enumerate(observed)]


@given(st.integers(20, 5000))
def test_folds_partition_the_windows(count):
    folds = [split_indices(count, fold) for fold in range(5)]
    for fold in folds:
        assert sorted(np.concatenate(fold)) == list(range(count))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(count))


@given(st.integers(36, 150), st.integers(36, 150))
def test_air_quality_tiles_score_each_step_once_and_stay_within_a_month(first_length, second_length):
    months = np.repeat([1, 2], [first_length, second_length])
    steps, is_new = get_window_steps(AirQuality(None, None, months), [1, 2], stride=36)
    assert (np.diff(steps) == 1).all()
    assert not np.diff(months[steps]).any()
    assert steps[is_new].tolist() == list(range(len(months)))
