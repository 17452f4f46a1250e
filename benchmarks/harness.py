"""The harness's own costs, on made-up inputs."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil

from tfdbench.options import Grid
from tfdbench.records import require_records, write_record
from tfdbench.runs.plan import make_plan


def time_command(line: str, directory: Path, **environment: str) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in GB."""
    start, peak = time.perf_counter(), 0
    environment = os.environ | {"TFDBENCH_CACHE": tempfile.mkdtemp(dir=directory)} | environment
    arguments = [sys.executable, "-m", "tfdbench", *line.split()]
    process = psutil.Popen(
        arguments, cwd=directory, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"`tfdbench {line}` failed.")
    return time.perf_counter() - start, peak / 1e9


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.option("--rows", default=1_000_000)
@click.option("--columns", default=20)
@click.argument("imputers", nargs=-1)
@click.pass_obj
def table(directory: Path, rows: int, columns: int, imputers: tuple[str, ...]) -> None:
    """`impute` on a CSV with a tenth of its cells missing, against pandas reading and writing it."""
    generator = np.random.default_rng(0)
    factors = pd.DataFrame(generator.normal(size=(rows, 4))).ewm(span=20).mean().to_numpy()
    values = 50 + 10 * factors @ generator.normal(size=(4, columns)) + generator.normal(size=(rows, columns))
    frame = pd.DataFrame(values.round(3), pd.date_range("2020", periods=rows, freq="min", name="time"))
    frame.add_prefix("s").mask(generator.random(values.shape) < 0.1).to_csv(directory / "in.csv")
    start = time.perf_counter()
    pd.read_csv(directory / "in.csv").to_csv(directory / "pandas.csv", index=False)
    peer = time.perf_counter() - start
    print(f"pandas: {peer:.1f} s")
    for imputer in imputers:
        seconds, memory = time_command(f"impute in.csv -o out.csv --imputer {imputer}", directory)
        print(f"{imputer}: {seconds:.1f} s ({seconds / peer:.2f}x pandas), {memory:.2f} GB", flush=True)


@main.command()
@click.argument("results", type=Path)
@click.pass_obj
def report(directory: Path, results: Path) -> None:
    """A report of 5,000 records, copied from one PhysioNet record in RESULTS."""
    model = next(item for item in require_records(results) if item.dataset == "physionet")
    for row, rate, fold, seed in product(range(50), (0.1, 0.3, 0.5, 0.9), range(5), range(5)):
        record = model.model_copy(update={"overrides": {"row": row}, "rate": rate, "fold": fold, "seed": seed})
        write_record(directory / "results" / record.get_relative_path(), record)
    print(f"{time_command('report --latex --no-figures', directory)[0]:.1f} s")


@main.command()
@click.pass_obj
def plan(directory: Path) -> None:
    """Planning 10,000 runs on PhysioNet, imports included."""
    start = time.perf_counter()
    grid = Grid(
        datasets="physionet",
        rates=[0.1, 0.3, 0.5, 0.9],
        folds=range(5),
        seeds=range(100),
        imputers=["lerp", "saits", "csdi", "tfd-dct", "mean"],
    )
    runs = sum(len(fit.jobs) for fit in make_plan([grid], directory).fits)
    print(f"{runs} runs in {time.perf_counter() - start:.1f} s")


@main.command()
@click.pass_obj
def workers(directory: Path) -> None:
    """Many small fits, on one and on two Dask workers of one thread."""
    grid = f"run --datasets synthetic --imputers tfd-dct --preset smoke --seeds {' '.join(map(str, range(24)))}"
    one, two = (time_command(f"{grid} --workers {n} --results r{n}", directory, OMP_NUM_THREADS="1")[0] for n in (1, 2))
    scores = [[item.metrics for item in require_records(directory / name)] for name in ("r1", "r2")]
    print(f"{one:.0f} s and {two:.0f} s: {one / two:.2f}x. Same scores: {scores[0] == scores[1]}")


if __name__ == "__main__":
    main()
