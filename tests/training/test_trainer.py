import itertools

import numpy as np
import pytest
import torch
from scipy import stats

from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.training import trainer
from tfdbench.training.batches import generate_batches, sample_targets
from tfdbench.training.optimisers import Muon
from tfdbench.training.settings import TrainingSettings
from tfdbench.training.stage import WARM_UP_FRACTION, Stage, get_learning_rate_factor
from tfdbench.training.trainer import train_stage


def train_weight(errors=(), gradient=-1.0, runtime=None, **settings):
    """With a constant gradient and rate, Adam moves the weight by 1 at each step."""
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    settings = TrainingSettings(learning_rate=1, schedule="constant", weight_decay=0, **settings)
    stage = Stage(
        network=network,
        batches=itertools.repeat(None),
        backward=lambda batch: (gradient * network.weight).sum().backward(),
        settings=settings,
        total_steps=settings.count_steps(window_count=100),
        compute_validation_error=iter(errors).__next__,
    )
    return train_stage(stage, runtime or Runtime()), round(network.weight.item())


def test_training_ends_at_the_first_limit():
    assert train_weight(steps=7) == (7, 7)
    assert train_weight(steps=None, epochs=3, batch_size=32) == (12, 12)
    assert train_weight(steps=5, epochs=3, batch_size=32) == (5, 5)


def test_best_checkpoint_on_validation_is_kept():
    assert train_weight(errors=[3, 1, float("nan"), 2], steps=20, validations=4) == (20, 10)


def test_budget_replaces_the_step_count(monkeypatch):
    monkeypatch.setattr(trainer, "monotonic", itertools.count().__next__)
    assert train_weight(steps=3, runtime=Runtime(budget=30)) == (30, 30)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="step 1"):
        train_weight(gradient=float("nan"))


def test_schedules():
    assert [get_learning_rate_factor("multistep", p) for p in (0, 0.74, 0.75, 0.9)] == pytest.approx([1, 1, 0.1, 0.01])
    assert [get_learning_rate_factor("linear", p) for p in (0, WARM_UP_FRACTION, 1)] == pytest.approx([0.1, 1, 0])


def test_validation_that_hides_nothing_is_rejected():
    windows = make_windows(4)
    with pytest.raises(ValueError, match="hides no cell"):
        make_imputer("saits").fit(TrainingData(windows), ValidationData(windows, windows * np.nan))


def test_fit_preserves_global_random_state_and_uses_its_seed():
    before = torch.get_rng_state()
    first, second = (fit_test_imputer(make_imputer("tfd-dct", seed=seed), make_windows(8)).state() for seed in (0, 1))
    assert torch.equal(before, torch.get_rng_state())
    assert not np.array_equal(first["network.variable_table"], second["network.variable_table"])


def test_training_masks_span_the_rates():
    fractions = sample_targets(np.ones((1000, 40, 40), bool), None, np.random.default_rng(0)).mean(axis=(1, 2))
    assert stats.kstest(fractions, "uniform").pvalue > 0.01


def test_half_of_the_windows_copy_a_gap_pattern():
    pattern = np.eye(20, dtype=bool)
    targets = sample_targets(np.ones((1000, 20, 20), bool), pattern[None], np.random.default_rng(0))
    assert (targets == pattern).all(axis=(1, 2)).mean() == pytest.approx(0.5, abs=0.05)


def test_batch_splits_the_observed_cells():
    windows = make_windows(6)
    batch = next(generate_batches(windows, None, 6, 0, "cpu"))
    assert not (batch.visible * batch.targets).any()
    assert (batch.visible + batch.targets).sum() == np.isfinite(windows).sum()
    assert not (batch.known * batch.targets).any()


def test_muon_matches_torch():
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.zeros(shape)) for shape in [(24, 8), (24, 8), (8, 4, 3)]]
    theirs = [torch.nn.Parameter(weight.detach().flatten(1).clone()) for weight in ours]
    optimisers = (
        Muon(ours, 0.1, torch.float32),
        torch.optim.Muon(theirs, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for our_weight, other in zip(ours, theirs, strict=True):
            our_weight.grad = torch.randn_like(our_weight)
            other.grad = our_weight.grad.flatten(1).clone()
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = 1.0
            optimiser.step()
    for our_weight, other in zip(ours, theirs, strict=True):
        assert (our_weight.flatten(1) - other).norm() < 0.05 * other.norm()  # torch's works in bfloat16
