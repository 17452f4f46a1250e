"""One validation serves the CLI and the Python API, and each gets errors in its own syntax."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import tfdbench
from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows
from tfdbench.training.devices import resolve_device

FRAME = pd.DataFrame({"x": [0, np.nan, 10]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"date_order": "DMY"}, "Unknown date order 'DMY'. Did you mean 'dmy'"),
        ({"window": 2.5}, "`window` is 2.5"),
        ({"windw": 2}, "Did you mean 'window'"),
        ({"model": "nope"}, "nope does not exist"),
        ({"device": "gpu"}, "Unknown device 'gpu'"),
        ({"settings": [1]}, "`settings` is"),
        ({"freq": "1h"}, "`freq` needs a time column. Name it with `time`"),
    ],
)
def test_impute_rejects_bad_arguments(arguments, message):
    with pytest.raises(tfdbench.InputError, match=message):
        tfdbench.impute(FRAME, "lerp", **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"datasets": "nope.csv"}, "no file at nope.csv"),
        ({"datasets": FRAME["x"]}, "`datasets` must have two or three dimensions"),
        ({"datasets": [3]}, "`datasets` must hold names"),
        ({"imputers": ()}, "`imputers` must not be empty"),
        ({"rates": 1}, "`rates` is 1"),
        ({"timeout": 5, "in_process": True}, "`timeout` cannot stop"),
    ],
)
def test_run_rejects_bad_arguments(arguments, message):
    with pytest.raises(tfdbench.InputError, match=message):
        tfdbench.run(**{"datasets": "synthetic", "imputers": "lerp", **arguments})


def test_run_accepts_numpy_scalars():
    scores = tfdbench.run("synthetic", "lerp", rates=np.float64(0.5), seeds=np.int64(1), in_process=True)
    assert scores[["seed", "status"]].to_numpy().tolist() == [[1, "ok"]]


def test_advice_uses_the_syntax_of_each_interface(cli):
    frame = pd.DataFrame({"a": [1, 2, 3, 4, 5, -200] * 5})
    with pytest.raises(tfdbench.InputError, match=r"add `missing='a=-200'`"):
        tfdbench.impute(frame, "lerp")
    frame.to_csv("in.csv", index=False)
    assert "add --missing a=-200." in cli("impute in.csv -o out.csv").stderr


def test_settings_apply_to_the_saved_model():
    frame = pd.DataFrame({"x": np.where(np.arange(100) % 7, np.sin(np.arange(100)), np.nan)})
    tfdbench.impute(frame, "tfd-dct", preset="smoke", settings={"steps": 2}, save_model="m")
    first, second = (
        tfdbench.impute(frame, "tfd-dct", model="m", settings={"point_steps": count, "point_end": 5})
        for count in (1, 2)
    )
    assert not first.equals(second)
    with pytest.raises(tfdbench.InputError, match="cannot change steps of a saved model"):
        tfdbench.impute(frame, model="m", settings={"steps": 5})


def test_bad_checkpoint_interval_is_a_usage_error(cli, monkeypatch):
    monkeypatch.setenv("TFDBENCH_CHECKPOINT_SECONDS", "30s")
    result = cli("run --datasets synthetic --imputers lerp")
    assert (result.exit_code, "must be a number of seconds" in result.stderr) == (2, True)


@pytest.mark.parametrize("enabled", [True, False])
def test_python_calls_show_progress_on_request(enabled, monkeypatch, capsys):
    monkeypatch.setattr("tfdbench.progress.LOG_INTERVAL", 0)
    tfdbench.run("synthetic", "lerp", rates=0.5, in_process=True, progress=enabled)
    assert ("lerp: score 0.5" in capsys.readouterr().err) == enabled


def test_local_cluster_restores_the_environment(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.delenv("OMP_NUM_THREADS")
    environment = dict(os.environ)
    tfdbench.run("synthetic", "lerp", rates=0.5, workers=1)
    assert os.environ == environment


def test_list_prints_to_a_legacy_encoding(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert b"\\u03bb" in subprocess.check_output([sys.executable, "-m", "tfdbench", "list", "tfd-dft"])


@pytest.mark.parametrize(("capability", "expected"), [((6, 1), "cpu"), ((7, 5), "cuda"), ((12, 1), "cuda")])
def test_auto_device_skips_a_gpu_without_kernels(capability, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    assert resolve_device("auto") == expected


def test_fit_does_not_seed_other_devices(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    monkeypatch.setattr(torch.mps, "manual_seed", seeds.append)
    fit_test_imputer(make_imputer("gaussian"), make_windows(8))
    assert not seeds
