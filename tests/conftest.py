import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from tfdbench.cli.main import main
from tfdbench.imputers import registry
from tfdbench.records import Record, migrate_record
from tfdbench.storage import get_data_directory

REAL_DATA = get_data_directory().resolve()
settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the tests run in parallel


@pytest.fixture(autouse=True)
def private_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TFDBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("TFDBENCH_IN_PROCESS", "1")  # a child takes seconds to load torch
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture
def real_data(private_directories, tmp_path_factory, monkeypatch):
    for file in ("physionet/set-a.tar.gz", "airquality/pm25_ground.txt", "airquality/pm25_missing.txt"):
        if not (REAL_DATA / file).is_file():
            pytest.skip(f"needs {file} under TFDBENCH_DATA")
    monkeypatch.setenv("TFDBENCH_DATA", str(REAL_DATA))
    monkeypatch.setenv("TFDBENCH_CACHE", str(tmp_path_factory.getbasetemp() / "parsed-once"))
    return REAL_DATA


@pytest.fixture
def cli():
    """Run a command line. An exception that would reach the user as a traceback fails the test."""
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.fixture
def register(monkeypatch):
    def add(name, imputer_type):
        module = f"plugin_{imputer_type.__name__}"
        monkeypatch.setitem(sys.modules, module, SimpleNamespace(Plugin=imputer_type, __spec__=None))
        entry = EntryPoint(name, f"{module}:Plugin", registry.ENTRY_POINT_GROUP)
        monkeypatch.setitem(registry.get_registered_imputers(), name, entry)

    return add


@pytest.fixture
def make_record():
    def make(imputer="lerp", mae=0.4, rmse=0.7, crps=None, **changes):
        fields = {
            "schema": 1,
            "dataset": "physionet",
            "rate": 0.1,
            "imputer": imputer,
            "preset": "quick",
            "imputer_version": 1,
            "settings": {},
            "variant": "abcdef12",
            "fingerprints": {"mask": "0"},
            "status": "ok",
            "notes": [],
            "hidden_cells": 10,
            "metrics": {"mae": mae, "rmse": rmse, "crps": crps, "coverage90": crps and 0.9},
            "draws": 100 if crps else 0,
            "seconds": {"fit": 1.0, "impute": 1.0},
        }
        return Record.model_validate(migrate_record(fields | changes))

    return make
