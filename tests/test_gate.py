import math
import shutil
import sys
from pathlib import Path

import pytest

from tfdbench.records import write_record


@pytest.fixture
def check_records(cli, make_record):
    """Writes limits from two runs, and returns a function that replaces the second and checks again."""

    def write_records(*records):
        shutil.rmtree("results", ignore_errors=True)
        for record in (make_record("mean", rate=None, overrides={"steps": None}), *records):
            write_record("results" / record.get_relative_path(), record)

    def check(*records):
        write_records(*records)
        return cli("check")

    write_records(make_record(crps=0.2))
    assert cli("check --write").exit_code == 0
    return check


def test_results_within_the_margin_pass(check_records, make_record):
    assert check_records(make_record(mae=0.419, rmse=0.1, crps=0.2)).exit_code == 0


def test_each_regression_is_named_with_its_value_and_limit(check_records, make_record):
    result = check_records(make_record(mae=0.421, rmse=0.9, crps=0.3))
    assert result.exit_code == 1
    run = "FAIL lerp on physionet at rate 0.1 (fold 0, seed 0, quick)"
    assert result.stdout.splitlines() == [
        f"{run}: mae 0.421 is over its limit 0.42",
        f"{run}: rmse 0.9 is over its limit 0.735",
        f"{run}: crps 0.3 is over its limit 0.21",
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"status": "failed", "error": "boom"}, "the run failed: boom"),
        ({"mae": math.nan}, "mae is nan"),
        ({"mae": -math.inf}, "mae is -inf"),
        ({"rmse": None}, "rmse is None"),
        ({"crps": None}, "crps is missing"),
        ({"preset": "paper"}, "the result is missing"),
        ({"seed": 1}, "the result is missing"),
        ({"overrides": {"steps": 9}}, "the result is missing"),
    ],
)
def test_missing_failed_or_non_finite_result_fails(check_records, make_record, change, cause):
    result = check_records(make_record(**{"crps": 0.2, **change}))
    assert result.exit_code == 1
    assert cause in result.stdout


def test_only_the_current_version_is_judged(cli, check_records, make_record):
    outdated = make_record(crps=0.2, imputer_version=0)
    assert check_records(outdated, make_record(mae=9.0, crps=0.2)).exit_code == 1
    assert "of an outdated version" in check_records(outdated).stdout
    assert check_records(make_record(status="failed", imputer_version=0), make_record(crps=0.2)).exit_code == 0
    assert [cli(command).exit_code for command in ("check --write", "check")] == [0, 0]


def test_record_of_other_data_does_not_pass(cli, check_records, make_record):
    original, edited = (make_record(dataset="own.csv", fingerprints={"test": digest}) for digest in "ab")
    check_records(original)
    cli("check --write")
    assert "the result is for other data" in check_records(edited).stdout
    assert check_records(original, edited).exit_code == 0
    assert "different data or code" in cli("check --write").stderr


def test_edit_to_an_imported_module_outdates_a_plugin(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own/parts").mkdir(parents=True)
    Path("own/plugin.py").write_text("from parts.outer import Own")
    Path("own/parts/outer.py").write_text("from .inner import Own")
    run, check = (
        "run --datasets synthetic --rates 0.5 --imputers own/plugin.py:Own",
        "check --imputers own/plugin.py:Own",
    )
    Path("own/parts/inner.py").write_text("from tfdbench_baselines.simple import Lerp as Own")
    assert [cli(command).exit_code for command in (run, f"{check} --write", check)] == [0, 0, 0]
    Path("own/parts/inner.py").write_text("from tfdbench_baselines.simple import Mean as Own  # worse")
    assert "of an outdated version" in cli(check).stdout
    cli(run)
    assert "is over its limit" in cli(check).stdout


def test_run_without_a_limit_is_reported_and_must_not_have_failed(check_records, make_record):
    result = check_records(make_record(crps=0.2), make_record("saits"))
    assert (result.exit_code, "No limit for saits" in result.stdout) == (0, True)
    assert check_records(make_record(crps=0.2), make_record("saits", status="failed")).exit_code == 1


def test_limits_are_not_written_from_failures(check_records, make_record, cli):
    before = Path("thresholds.toml").read_text()
    check_records(make_record(status="failed"))
    assert cli("check --write").exit_code == 2
    assert Path("thresholds.toml").read_text() == before


LIMIT = '[[limits]]\ndataset = "physionet"\nrate = 0.1\nimputer = "lerp"\npreset = "quick"\n'


@pytest.mark.parametrize("text", ["", "limits = []", "[[limits", LIMIT, LIMIT + "mae = nan", LIMIT + "mea = 0.1"])
def test_thresholds_without_bounds_are_a_usage_error(check_records, make_record, text):
    Path("thresholds.toml").write_text(text)
    result = check_records(make_record())
    assert (result.exit_code, "not a valid thresholds file" in result.stderr) == (2, True)


@pytest.mark.parametrize("command", ["check", "report"])
def test_empty_results_directory_is_a_usage_error(cli, command):
    Path("results").mkdir()
    result = cli(command)
    assert (result.exit_code, "no records in results" in result.stderr) == (2, True)
