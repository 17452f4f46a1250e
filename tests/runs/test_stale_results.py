import numpy as np
import pytest
import torch

import tfdbench
from tfdbench.imputers.contract import Imputation
from tfdbench.training.optimisers import make_optimisers
from tfdbench.training.settings import TrainingSettings
from tfdbench_baselines.simple import Mean


def run_own_imputer(**options):
    return tfdbench.run("synthetic", "own", rates=0.5, in_process=True, **options).iloc[0]


def test_force_trains_again(register):
    fit_calls = []

    class Counting(Mean):
        def fit(self, train, validation):
            fit_calls.append(1)
            super().fit(train, validation)

    register("own", Counting)
    counts = []
    for force in (False, False, True):
        run_own_imputer(force=force)
        counts.append(len(fit_calls))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (f"bad values {np.array([294.0, 17.0])} and 36.625", "bad values [# #] and #"),
        ("d_model / n_heads / 2 needs torch 2.11.0, not 3.", "d_model / n_heads / 2 needs torch 2.11.0, not 3."),
    ],
)
def test_failed_record_quotes_no_data_value(register, message, expected):
    class Failing(Mean):
        def fit(self, train, validation):
            raise ValueError(message)

    register("own", Failing)
    assert run_own_imputer()["error"] == f"ValueError: {expected}"


def test_identical_draws_get_no_crps(register):
    class Repeating(Mean):
        def impute(self, windows):
            point = super().impute(windows).point
            return Imputation(point, np.array([point, point]))

    register("own", Repeating)
    assert "all draws are identical" in run_own_imputer()["error"]


def test_optimisers_skip_frozen_weights_and_need_no_bias():
    frozen, trained = (torch.nn.Parameter(torch.ones(8, 8), requires_grad) for requires_grad in (False, True))
    trained.grad = torch.eye(8)
    for optimiser in make_optimisers([frozen, trained], TrainingSettings(weight_decay=1), torch.float32):
        optimiser.param_groups[0]["lr"] = 0.1
        optimiser.step()
    assert (bool((frozen == 1).all()), bool((trained < 1).all())) == (True, True)
