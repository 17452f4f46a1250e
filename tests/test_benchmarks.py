import pkgutil
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

SCRIPTS = sorted((Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.name)
def test_benchmark_imports_and_prints_help(path):
    result = CliRunner().invoke(runpy.run_path(str(path))["main"], ["--help"])
    assert (result.exit_code, "Usage:" in result.stdout) == (0, True)


def test_gpu_benchmark_patches_existing_attributes(repository):
    for *_, patches in runpy.run_path(str(repository / "benchmarks" / "gpu.py"))["CONFIGURATIONS"]:
        for target in patches:
            assert pkgutil.resolve_name(target) is not None
