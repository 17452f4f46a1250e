"""What `run`, `ablate` and `demo` share: the options of a grid, and printing and executing its plan."""

import logging
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from tfdbench.catalogue import PATTERNS
from tfdbench.cli.options import (
    DIRECTORY,
    combine_options,
    parse_duration,
    results_option,
    table_options,
    training_options,
)
from tfdbench.options import DEFAULT_RATES, ExecutionOptions, Grid, TableOptions
from tfdbench.progress import ProgressBar

if TYPE_CHECKING:
    from tfdbench.records import Record
    from tfdbench.runs.plan import Fit
    from tfdbench.tables.reader import UserTable

grid_options = combine_options(
    click.option(
        "--rates", multiple=True, type=float, default=DEFAULT_RATES, metavar="RATE...", help="Fractions to hide."
    ),
    click.option("--patterns", multiple=True, default=["point"], metavar="NAME...", help=f"Of: {', '.join(PATTERNS)}."),
    click.option("--folds", multiple=True, type=int, default=[0], metavar="FOLD...", help="From 0 to 4."),
    click.option(
        "--seeds", multiple=True, type=int, default=[0], metavar="SEED...", help="They change fits, not masks."
    ),
    training_options,
    results_option,
    click.option("--save-imputations", type=DIRECTORY, help="Write each run's estimates and samples here, as .npz."),
    click.option("--force", is_flag=True, help="Train and score again, even if a record or a cached fit exists."),
    click.option("--dry-run", is_flag=True, help="Show the plan, with a time estimated from a few steps, and stop."),
    click.option(
        "--timeout", type=parse_duration, metavar="DURATION", help="Fail a run that, with its fit, takes longer."
    ),
    click.option("--workers", type=int, help="Run this many fits at once, on a local Dask cluster."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask cluster."),
    click.option("--in-process", is_flag=True, envvar="TFDBENCH_IN_PROCESS", help="Use no subprocess, for debuggers."),
    click.option("--tracebacks", is_flag=True, help="Print the traceback of each failed run."),
    table_options,
)


def run_grids(
    grid_changes: Sequence[Mapping[str, Any]], dry_run: bool = False, tracebacks: bool = False, **arguments: Any
) -> list[Record]:
    """Run one grid for each of `grid_changes`, which replace some of the command's `arguments`."""
    from tfdbench.runs.driver import execute_plan, make_executor
    from tfdbench.runs.plan import make_plan

    if tracebacks:
        logging.getLogger("tfdbench").addHandler(logging.StreamHandler())
        logging.getLogger("tfdbench").setLevel(logging.DEBUG)
    options = ExecutionOptions.pop_from(arguments)
    table = TableOptions.pop_from(arguments)
    grids = [Grid(table=table, **{**arguments, **changes}) for changes in grid_changes]
    executor = make_executor(options)
    plan = make_plan(grids, options.results, _print_table_summary)
    run_count = sum(len(fit.jobs) for fit in plan.fits)
    heading = f"Plan: {run_count} runs to do on {executor.describe_location()}, {len(plan.completed)} already done."
    click.echo(heading, err=not dry_run)
    if dry_run:
        _print_estimate(plan.fits, options.device)
        raise click.exceptions.Exit
    if plan.fits:
        click.echo(_format_plan(plan.fits), err=True)
    records = []
    with ProgressBar() as bar:
        for number, record in enumerate(execute_plan(plan, executor, bar.update), start=1):
            bar.close()
            outcome = record.find_problem() or f"MAE {record.metrics.mae:.4f}"
            click.echo(f"[{number}/{run_count}] {record.format_name()}: {outcome}", err=True)
            records.append(record)
    return plan.completed + records


def exit_if_any_failed(records: Sequence[Record]) -> None:
    if failed_count := sum(record.status == "failed" for record in records):
        raise click.ClickException(f"{failed_count} of {len(records)} runs failed. --tracebacks shows where.")


def _print_table_summary(table: UserTable) -> None:
    from tfdbench.tables.summary import format_table_summary

    click.echo(format_table_summary(table) + "\n", err=True)


def _print_estimate(fits: list[Fit], device: str) -> None:
    from tfdbench.runs.estimate import estimate_durations
    from tfdbench.training.devices import resolve_device

    if fits:
        durations = list(estimate_durations(fits, resolve_device(device)))
        texts = ["fails" if seconds is None else str(timedelta(seconds=round(seconds))) for seconds in durations]
        click.echo(_format_plan(fits, Time=texts))
        total = sum(filter(None, durations))
        click.echo(f"About {timedelta(seconds=round(total))} ({total / 3600:.1f} hours), one fit at a time, here.")


def _format_plan(fits: list[Fit], **extra_columns: list[str]) -> str:
    from tabulate import tabulate

    from tfdbench.report.comparisons import Column
    from tfdbench.runs.cache import get_checkpoint_directory, read_cached_fit

    rows = []
    for fit, *extra_cells in zip(fits, *extra_columns.values(), strict=True):
        run = fit.jobs[0].run
        rates = " ".join("its own" if job.run.rate is None else f"{job.run.rate:g}" for job in fit.jobs)
        state = (
            "cached" if read_cached_fit(fit.key) else "resumes" if get_checkpoint_directory(fit.key).exists() else "new"
        )
        state = "forced" if fit.force else state
        imputer = f"{run.imputer} {run.format_overrides()}"
        rows.append(
            [Column.from_run(run).group_label, run.fold, run.seed, imputer, run.preset, rates, state, *extra_cells]
        )
    headers = ["Data set", "Fold", "Seed", "Imputer", "Preset", "Rates", "Fit", *extra_columns]
    return tabulate(rows, headers, disable_numparse=True) + "\n"
