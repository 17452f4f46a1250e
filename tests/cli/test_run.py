import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tfdbench.imputers.contract import Imputation
from tfdbench.records import require_records
from tfdbench_baselines.simple import Mean

RUN = "run --datasets synthetic --preset smoke"


def read_records():
    return require_records(Path("results"))


@pytest.fixture
def fits(register):
    """Registers `counted`, and lists its fits."""
    calls = []

    class Counted(Mean):
        def fit(self, train, validation):
            calls.append(self)
            super().fit(train, validation)

    register("counted", Counted)
    return calls


def test_run_writes_public_keys_and_prints_table(cli, tmp_path):
    result = cli(f"{RUN} --rates 0.5 --imputers tfd-dwt --set steps=2 sampler=calibrated draws=3 sample_steps=2")
    assert result.exit_code == 0
    assert all(word in result.stdout for word in ("TFD (DWT)", "Synthetic 50%", "preset smoke", "CRPS"))
    (path,) = Path("results").rglob("*.json")
    record = json.loads(path.read_text())
    expected = {"schema": 1, "dataset": "synthetic", "rate": 0.5, "fold": 0, "seed": 0, "imputer": "tfd-dwt"}
    expected |= {"preset": "smoke", "status": "ok", "hidden_cells": 200 * 96, "resumed_from_step": 0}
    assert record.items() >= (expected | {"steps": 2, "draws": 3}).items()
    assert all(record["metrics"][key] > 0 for key in ("mae", "rmse", "crps", "coverage90"))
    assert record["seconds"]["fit"] > 0 < record["seconds"]["impute"]
    for sums in (record["by_window"], record["by_variable"]):
        assert sum(sums["absolute"]) / sum(sums["cells"]) == pytest.approx(record["metrics"]["mae"], rel=1e-4)
    assert str(tmp_path) not in path.read_text()


def test_one_fit_serves_all_rates_and_a_second_run_does_only_what_is_missing(cli, fits):
    cli(f"{RUN} --imputers counted --rates 0.1 0.5")
    before = {path: path.stat().st_mtime_ns for path in Path("results").rglob("*.json")}
    result = cli(f"{RUN} --imputers counted --rates=0.1 0.5 --rates 0.9")
    assert "1 runs to do" in result.stderr
    assert (len(fits), len(read_records())) == (1, 3)
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())
    assert all(f"Synthetic {rate}%" in result.stdout for rate in (10, 50, 90))
    assert {record.metrics.crps for record in read_records()} == {None}


@pytest.mark.parametrize("suffix", ["safetensors", "json"])
def test_damaged_cached_fit_is_retrained(cli, fits, suffix):
    cli(f"{RUN} --imputers counted --rates 0.1")
    (cached,) = Path("cache/fits").glob(f"*.{suffix}")
    cached.write_bytes(cached.read_bytes()[:-1] + b"\x7f")
    assert cli(f"{RUN} --imputers counted --rates 0.5").exit_code == 0
    assert len(fits) == 2


class Crashes(Mean):
    def fit(self, train, validation):
        raise RuntimeError(f"cannot open '{Path.cwd()}/weights.bin'")


class GivesNan(Mean):
    def impute(self, windows):
        return Imputation(windows)


class GivesWrongShape(Mean):
    def impute(self, windows):
        return Imputation(super().impute(windows).point[..., :1])


class GivesInfiniteSamples(Mean):
    def impute(self, windows):
        return Imputation(super().impute(windows).point, np.full((2, *windows.shape), np.inf))


@pytest.mark.parametrize(
    ("imputer", "cause"),
    [
        (Crashes, "RuntimeError: cannot open 'weights.bin'"),
        (GivesNan, "non-finite values in the imputation"),
        (GivesWrongShape, "has shape"),
        (GivesInfiniteSamples, "non-finite values in the samples"),
    ],
)
def test_failed_run_is_recorded_and_retried_without_stopping_others(cli, register, imputer, cause):
    register("faulty", imputer)
    result = cli(f"{RUN} --imputers faulty lerp --rates 0.1 0.5")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert "failed" in result.stdout
    assert [record.status for record in read_records()] == ["failed", "failed", "ok", "ok"]
    assert cause in read_records()[0].error
    assert len(list(Path("cache/fits").glob("*.safetensors"))) == 1

    register("faulty", Mean)
    assert cli(f"{RUN} --imputers faulty lerp --rates 0.1 0.5").exit_code == 0
    assert [record.status for record in read_records()] == ["ok"] * 4


def test_failure_at_one_rate_does_not_fail_other_rates(cli, register):
    class OverflowsWhenSparse(Mean):
        def impute(self, windows):
            return Imputation(super().impute(windows).point * (1e200 if np.isnan(windows).mean() > 0.8 else 1))

    register("faulty", OverflowsWhenSparse)
    assert cli(f"{RUN} --imputers faulty --rates 0.9 0.1").exit_code == 1
    assert {record.rate: record.status for record in read_records()} == {0.9: "failed", 0.1: "ok"}


def test_interrupt_keeps_finished_records(cli, register):
    class Interrupted(Mean):
        def fit(self, train, validation):
            raise KeyboardInterrupt

    register("interrupted", Interrupted)
    result = cli(f"{RUN} --imputers lerp interrupted")
    assert result.exit_code == 130
    assert {record.imputer for record in read_records()} == {"lerp"}


def test_imputer_name_cannot_escape_results_directory(cli, register):
    register("../../up", Mean)
    assert cli(f"{RUN} --imputers ../../up --rates 0.5").exit_code == 0
    assert [record.imputer for record in read_records()] == ["../../up"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--rates 0.5 1", "--rates is 1.0. Input should be less than 1"),
        ("--rates 0.5 -0.1", "--rates is -0.1"),
        ("--rates nan", "--rates is nan"),
        ("--rates 0.0001", "hides no cell"),
        ("--rates --folds 0", "--rates needs at least one value"),
        ("--folds 5", "--folds is 5"),
        ("--seeds -1", "--seeds is -1"),
        ("--datasets physionett", "Did you mean 'physionet'"),
        ("--imputers SAITS", "Did you mean 'saits'"),
        ("--preset huge", "'huge'"),
        ("--budget 5", "not a duration"),
        ("--budget 0s", "--budget is 0.0"),
        ("--workers 2 --in-process", "only one of --workers, --scheduler and --in-process"),
        ("--set lam", "KEY=VALUE"),
        ("--set lam=0.5", "Unknown setting 'lam'"),
        ("--set tfd-dft.lam=0.5", "'tfd-dft', which is not among"),
        ("--imputers tfd-dft --set tfd-dft.lamb=0.5", "Unknown setting 'lamb'"),
        ("--imputers tfd-dft --set tfd-dft.lam=2", "lam: Input should be less than or equal to 1"),
        ("--imputers tfd-dft --set heads=5", "must divide channels"),
        ("--imputers tfd-dft --set steps=null", "cannot both be null"),
        ("--device cuda", "needs a GPU"),
        ("--results a-file/results", "Cannot write to the directory"),
        ("--results corrupt", "x.json is not a valid record"),
        ("--datasets physionet", "set-a.tar.gz is damaged"),
    ],
)
def test_bad_input_is_rejected_before_any_training(cli, fits, monkeypatch, arguments, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for name in ("a-file", "corrupt/x.json", "data/physionet/set-a.tar.gz"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("{")
    result = cli(f"{RUN} --imputers counted {arguments}")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not fits
    assert not Path("results").exists()


def test_list_shows_names_and_settings(cli):
    assert all(name in cli("list").stdout for name in ("airquality", "tfd-dwt", "paper"))
    assert "fraction of the noise" in cli("list tfd-dct").stdout
    assert cli("list nobody").exit_code == 2


@pytest.mark.parametrize("command", ["--help", "run --help", "list"])
def test_light_commands_load_no_heavy_library(command, repository):
    arguments = [sys.executable, "-X", "importtime", "-m", "tfdbench", *command.split()]
    result = subprocess.run(arguments, cwd=repository, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"torch", "pypots", "matplotlib", "pandas", "numpy"}
