import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path


def test_wheel_runs_the_demo_outside_the_checkout(repository, tmp_path):
    """The new environment borrows the dependencies, but not the project, from this one."""
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python = str(Path(paths["scripts"], "python"))
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=repository, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel]
    subprocess.run(install, check=True)
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    located = subprocess.check_output([python, "-c", "import tfdbench_baselines as b; print(b.__file__)"], text=True)
    assert located.startswith(str(tmp_path))
    table = subprocess.check_output([Path(paths["scripts"], "tfdbench"), "demo"], text=True)
    assert "TFD (DCT)" in table
    assert Path("demo/error_by_rate_smoke.png").stat().st_size
