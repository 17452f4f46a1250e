import numpy as np
import pytest

from tfdbench.datasets import synthetic
from tfdbench.imputers.contract_suite import make_imputer
from tfdbench.imputers.registry import get_registered_imputers
from tfdbench.options import Grid
from tfdbench.protocol.splits import split_indices
from tfdbench.protocol.task_builders import build_window_tasks


def make_small_task(values, rate=0.5):
    return build_window_tasks("toy", values, "point", Grid(datasets="toy", rates=rate))[0]


@pytest.fixture
def values():
    return synthetic.generate_values()[:60, :12, :3]


def run_imputer(name, task):
    imputer, outputs = make_imputer(name), []
    imputer.fit(task.fit_data.train, task.fit_data.validation)

    def impute(windows):
        outputs.append(imputer.impute(windows))
        return outputs[-1]

    mae = task.score_test(impute).compute_metrics().mae
    return np.concatenate([output.point for output in outputs]), mae


@pytest.mark.parametrize("name", sorted(get_registered_imputers()))
def test_hidden_test_values_cannot_reach_an_imputer(name, values):
    task = make_small_task(values)
    changed = values.copy()
    changed[split_indices(len(values), 0).test] += 1000 * task.test.hidden
    (first, first_mae), (second, second_mae) = run_imputer(name, task), run_imputer(name, make_small_task(changed))
    np.testing.assert_array_equal(first, second)
    assert first_mae != second_mae


def test_hidden_cell_looks_like_any_other_gap(values):
    values = np.where(np.random.default_rng(0).random(values.shape) < 0.2, np.nan, values)
    test = make_small_task(values).test
    windows = test.get_visible_windows()
    native_gaps = np.isnan(test.values)
    assert native_gaps.any() and test.hidden.any()
    assert len(np.unique(windows[native_gaps | test.hidden].view(np.uint64))) == 1  # one NaN bit pattern
    np.testing.assert_array_equal(np.isnan(windows), native_gaps | test.hidden)


def test_one_fit_serves_every_rate(values):
    low, high = make_small_task(values, 0.2), make_small_task(values, 0.7)
    assert low.fingerprints["train"] == high.fingerprints["train"]
    assert low.fingerprints["mask"] != high.fingerprints["mask"]
    assert np.isfinite(low.fit_data.validation.truth).sum(axis=(1, 2)).tolist() == [3, 18, 32, 3, 18, 32]


def test_imputer_cannot_change_the_training_data(values):
    with pytest.raises(ValueError, match="read-only"):
        make_small_task(values).fit_data.train.windows[0] = 0
