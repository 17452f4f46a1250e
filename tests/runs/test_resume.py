import errno
import os
from pathlib import Path

import numpy as np
import pytest

from tfdbench.imputers.contract import Runtime
from tfdbench.imputers.contract_suite import DEVICES, fit_test_imputer, make_imputer, make_windows
from tfdbench.options import Grid
from tfdbench.protocol.task_builders import load_tasks
from tfdbench.training.checkpoints import CheckpointStore
from tfdbench.training.trainer import StandardTrainer

MULTI_STEP_SETTINGS = {
    "csbi": {"phase_steps": 3},
    "tfd-fast": {"gaussian_steps": 4, "head_steps": 4},
    "saits": {"validations": 4, "dropout": 0.2},
    "ssgan": {},
    "moderntcn": {},
    "tfd-dct": {"dropout": 0.1},
}


class KilledError(Exception):
    pass


@pytest.fixture(autouse=True)
def save_at_every_step(monkeypatch):
    monkeypatch.setenv("TFDBENCH_CHECKPOINT_SECONDS", "-1")


def fit_until_killed(name, device="cpu", kill_after_steps=None):
    countdown = iter(range(kill_after_steps or 10**9, 0, -1))

    def on_progress(fraction):
        if next(countdown) == 1:
            raise KilledError

    imputer = make_imputer(name, device, **MULTI_STEP_SETTINGS[name])
    imputer.runtime = Runtime(0, device, None, on_progress, StandardTrainer(CheckpointStore(Path("checkpoints"))))
    return fit_test_imputer(imputer, make_windows(20))


def assert_equals_uninterrupted(imputer, name, device="cpu"):
    uninterrupted = fit_test_imputer(make_imputer(name, device, **MULTI_STEP_SETTINGS[name]), make_windows(20))
    assert imputer.steps_done == uninterrupted.steps_done
    if device == "cpu":
        np.testing.assert_equal(imputer.state(), uninterrupted.state())
    np.testing.assert_allclose(*(item.impute(make_windows(3)).point for item in (imputer, uninterrupted)), rtol=0.05)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MULTI_STEP_SETTINGS)
def test_repeatedly_interrupted_fit_equals_uninterrupted_fit(name, device):
    for _ in range(20):
        try:
            imputer = fit_until_killed(name, device, kill_after_steps=2 if name != "tfd-fast" else 3)
            break
        except KilledError:
            continue
    assert imputer.runtime.trainer.checkpoints.resumed_steps > 0
    assert_equals_uninterrupted(imputer, name, device)


@pytest.mark.parametrize("damage", [lambda whole: whole[:-5], lambda whole: whole[:-5] + b"12345"])
def test_damaged_checkpoint_is_ignored(damage):
    with pytest.raises(KilledError):
        fit_until_killed("tfd-fast", kill_after_steps=6)
    first = Path("checkpoints/stage-1")
    first.write_bytes(damage(first.read_bytes()))
    imputer = fit_until_killed("tfd-fast")
    assert imputer.runtime.trainer.checkpoints.resumed_steps == 0
    assert_equals_uninterrupted(imputer, "tfd-fast")


def test_scoring_resumes_from_finished_batches():
    (task,), calls = load_tasks(Grid(datasets="synthetic", rates=0.5)), []
    imputer = make_imputer("tfd-fast", gaussian_steps=0, head_steps=0, draws=3)
    imputer.fit(task.fit_data.train, task.fit_data.validation)

    def impute(windows):
        calls.append(len(windows))
        if len(calls) == 4:
            raise KilledError
        return imputer.impute(windows)

    with pytest.raises(KilledError):
        task.score_test(impute, checkpoint_path=Path("scores"))
    resumed, uninterrupted = task.score_test(impute, checkpoint_path=Path("scores")), task.score_test(imputer.impute)
    assert sum(calls) == 200 + 32
    assert resumed.compute_metrics() == uninterrupted.compute_metrics()
    np.testing.assert_array_equal(resumed.by_window, uninterrupted.by_window)


def test_full_disk_stops_the_command_and_leaves_no_record(cli, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    line = "run --datasets synthetic --rates 0.5 --imputers gaussian --set steps=3"
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        result = cli(line)
    assert (result.exit_code, "No space left" in result.stderr, list(Path("results").rglob("*.*"))) == (2, True, [])
    assert cli(line).exit_code == 0


def test_dry_run_estimates_and_writes_nothing(cli):
    result = cli("run --datasets synthetic --imputers lerp gaussian --set steps=100000000 --dry-run")
    assert "days" in result.stdout.splitlines()[-1]
    assert not list(Path().iterdir())
