"""Train every imputer afresh and gate the result; then prove that the gate can fail.

After a change that is meant to move the numbers, `python .ci/gate.py --write` renews the limits.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import tfdbench
from tfdbench.datasets import physionet
from tfdbench.imputers.registry import get_registered_imputers
from tfdbench.storage import get_data_directory

TFD = ["tfd-dft", "tfd-dct", "tfd-dwt"]
CORRECT_SIGN, WRONG_SIGN = "x - self.predict_noise(x, level)", "x + self.predict_noise(x, level)"
MARGIN = "0.08"  # short fits differ by a few percent between processors


def run_cli(directory: Path, *arguments: str, capture: bool = False) -> subprocess.CompletedProcess[str]:
    """`python -m` prefers a package in `directory` to the installed one."""
    environment = os.environ | {
        "TFDBENCH_CACHE": str(directory / "cache"),
        "TFDBENCH_DATA": str(get_data_directory().resolve()),
    }
    command = [sys.executable, "-m", "tfdbench", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, text=True, capture_output=capture)


def flip_sampler_sign(directory: Path) -> None:
    shutil.copytree(
        Path(tfdbench.__file__).parent, directory / "tfdbench", ignore=shutil.ignore_patterns("__pycache__")
    )
    samplers = directory / "tfdbench" / "models" / "diffusion" / "samplers.py"
    source = samplers.read_text(encoding="utf-8")
    if source.count(CORRECT_SIGN) != 1:
        sys.exit(f"The sampler no longer has `{CORRECT_SIGN}`. Choose another sign to flip.")
    samplers.write_text(source.replace(CORRECT_SIGN, WRONG_SIGN), encoding="utf-8")


@click.command(help=__doc__)
@click.option("--write", is_flag=True, help="Write the limits from this run.")
def main(write: bool) -> None:
    dataset = "physionet" if (get_data_directory() / "physionet" / physionet.ARCHIVE).is_file() else "synthetic"
    if dataset == "synthetic":
        print("PhysioNet is not under TFDBENCH_DATA, so the gate runs on SYNTHETIC data.", flush=True)
    run = ["run", "--datasets", dataset, "--rates", "0.5", "--preset", "smoke", "--device", "cpu", "--imputers"]
    check = ["check", "--thresholds", str(Path(__file__).resolve().with_name(f"thresholds-{dataset}.toml"))]

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        trained = run_cli(directory, *run, *get_registered_imputers())
        if write:
            run_cli(directory, *check, "--write", "--margin", MARGIN)
        check_result = run_cli(directory, *check, capture=True)
        print(check_result.stdout, check_result.stderr, sep="", flush=True)
        if trained.returncode or check_result.returncode or "No limit" in check_result.stdout:
            sys.exit("The metric gate is red.")

        # The fits stay cached, so only the sampling is done again.
        flip_sampler_sign(directory)
        for record in directory.glob("results/*/tfd-d*.json"):
            record.unlink()
        run_cli(directory, *run, *TFD, capture=True)
        check_result = run_cli(directory, *check, capture=True)
        caught = [line for line in check_result.stdout.splitlines() if ": mae " in line and "over its limit" in line]
        if check_result.returncode != 1 or len(caught) != len(TFD):
            sys.exit(f"The gate missed a flipped sign in TFD's sampler:\n{check_result.stdout}{check_result.stderr}")
        print("With a sign flipped in TFD's sampler, the gate turns red, as it must:", *caught, sep="\n    ")


if __name__ == "__main__":
    main()
