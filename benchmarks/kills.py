"""Kill `tfdbench run` at random moments until it ends, and compare its records with those of an unbroken run."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from tfdbench.records import require_records

GRID = "--datasets synthetic --rates 0.1 0.5 --preset smoke --device cpu --imputers tfd-fast tfd-dct csbi saits"
LONGER = "--set steps=300 tfd-dct.sampler=calibrated tfd-dct.draws=4 phase_steps=20 validations=0 saits.validations=4"


def run_until_killed(directory: Path, seconds: float | None = None) -> bool:
    """Whether it ended before the kill."""
    environment = os.environ | {"TFDBENCH_CACHE": str(directory / "cache"), "TFDBENCH_CHECKPOINT_SECONDS": "0.2"}
    command = [
        sys.executable,
        "-m",
        "tfdbench",
        "run",
        *f"{GRID} {LONGER}".split(),
        "--results",
        str(directory / "out"),
    ]
    try:
        subprocess.run(command, env=environment, timeout=seconds, check=True, capture_output=True)
    except subprocess.TimeoutExpired:  # which sends SIGKILL
        return False
    return True


@click.command(help=__doc__)
@click.option("--kills", default=20, help="At least this many.")
@click.option("--longest", default=12.0, help="Seconds of life, at most.")
def main(kills: int, longest: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        run_until_killed(Path(name, "unbroken"))
        expected, done = require_records(Path(name, "unbroken/out")), 0
        while done < kills:
            directory = Path(name, f"after-{done}")
            while not run_until_killed(directory, random.uniform(longest / 4, longest)):
                done += 1
            records = require_records(directory / "out")
            scores = [[(item.metrics, item.by_window, item.steps) for item in side] for side in (records, expected)]
            if scores[0] != scores[1]:
                sys.exit(f"After {done} kills, the records differ from those of the unbroken run.")
            print(f"{done} kills: identical. Resumed from steps {[item.resumed_from_step for item in records[::2]]}")


if __name__ == "__main__":
    main()
