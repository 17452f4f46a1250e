from pathlib import Path

import pytest

from tfdbench.options import Grid
from tfdbench.published.tfd_paper import ABLATIONS
from tfdbench.records import require_records
from tfdbench.runs.plan import make_plan

SMALL = "--datasets synthetic --rates 0.5 --preset smoke"


def test_default_is_table_3_with_the_records_of_run(cli):
    assert cli(f"run {SMALL} --imputers tfd-dft --set lam=0.5 steps=1").exit_code == 0
    result = cli(f"ablate {SMALL} --set steps=1")
    assert "8 runs to do on cpu, 1 already done" in result.stderr
    settings = [record.settings for record in require_records(Path("results"))]
    assert {(item["lam"], item["transform"], item["embedding"]) for item in settings} == set(ABLATIONS)


def test_sweep_selects_on_validation_and_shares_fits(cli):
    result = cli(f"ablate {SMALL} --imputers gaussian --sweep steps=1,40,40 learning_rate=0.03,0.00001")
    records = require_records(Path("results"))
    best = min(records, key=lambda record: record.validation_mae)
    assert (len(records), best.settings["steps"], best.settings["learning_rate"]) == (4, 40, 0.03)
    assert all(record.validation_mae != record.metrics.mae for record in records)
    assert result.stdout.splitlines()[-1].endswith(f"[{best.format_overrides()}]")
    again = Grid(datasets="synthetic", rates=0.5, imputers="gaussian", preset="smoke", settings=best.overrides)
    assert not make_plan([again], Path("results")).fits


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--sweep lam=0,1", "needs both"),
        ("--set tfd-dft.lam=0.1", "is varied"),
        ("--imputers tfd-dft --sweep lam=0,2", "lam"),
        ("--imputers tfd-dft --sweep lam=0,", "not of the form"),
    ],
)
def test_bad_sweep_is_rejected_before_any_fit(cli, options, cause):
    result = cli(f"ablate {SMALL} {options}")
    assert (result.exit_code, cause in result.stderr, Path("results").exists()) == (2, True, False)
