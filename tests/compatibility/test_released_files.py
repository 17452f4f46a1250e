"""Files written by a release must open in every later one, and give the output that they gave then."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

import tfdbench
from tfdbench.imputers.contract import Runtime
from tfdbench.records import read_record

DIRECTORY = Path(__file__).parent
fixtures = SimpleNamespace(**runpy.run_path(str(DIRECTORY / "write_fixtures.py")))
# Processors round differently. A renamed or misread weight changes the output by far more.
RELATIVE_TOLERANCE = 1e-3


def parametrize_files(pattern):
    paths = sorted(DIRECTORY.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def assert_expected_output(output, path):
    expected = safetensors.numpy.load_file(path.parents[1] / "expected.safetensors")[f"{path.parent.name}/{path.stem}"]
    np.testing.assert_allclose(output, expected[..., : output.shape[-1]], rtol=RELATIVE_TOLERANCE)


@parametrize_files("*/models/*")
def test_model_gives_stored_output(path):
    imputer_type = fixtures.load_imputer_type(path.stem)
    settings = imputer_type.configure("smoke", fixtures.add_steps(path.stem, fixtures.MODELS[path.stem]))
    imputer = imputer_type(settings, Runtime())
    imputer.load(path)
    imputation = imputer.impute(fixtures.make_windows(2, seed=2)[0])
    assert_expected_output(imputation.point if imputation.samples is None else imputation.samples, path)


@parametrize_files("*/table_models/*")
def test_table_model_gives_stored_output(path):
    # Naming the imputer keeps lerp out of the mix. Intervals are calibrated on each table, so they are not stored.
    assert_expected_output(tfdbench.impute(fixtures.make_frame(), path.stem, model=path).to_numpy(), path)


@parametrize_files("*/records/*/*.json")
def test_record_keeps_every_key_and_its_identity(path):
    record = read_record(path)
    assert record.model_dump().items() >= json.loads(path.read_text(encoding="utf-8")).items()
    assert record.get_relative_path() == Path(path.parent.name, path.name)


def test_report_reads_released_records(cli):
    result = cli(["report", "--no-figures", "--results", str(DIRECTORY / "0.2.0" / "records")])
    assert result.exit_code == 0
    assert "TFD (DCT)" in result.stdout
