"""`tfdbench run`."""

from typing import Any

import click

from tfdbench.catalogue import DATASETS
from tfdbench.cli.grid import exit_if_any_failed, grid_options, run_grids
from tfdbench.cli.options import ListCommand
from tfdbench.imputers.registry import DEFAULT_IMPUTERS


@click.command(cls=ListCommand)
@click.option("--datasets", multiple=True, required=True, metavar="NAME...", help=f"Files, or: {', '.join(DATASETS)}.")
@click.option("--imputers", multiple=True, default=DEFAULT_IMPUTERS, metavar="NAME...", help="See `tfdbench list`.")
@grid_options
def run(**arguments: Any) -> None:
    """Fit and score imputers, and write a record per run.

    Runs that already have a record are skipped. The exit status is 1 if any run fails.
    """
    from tfdbench.report.comparisons import make_comparisons
    from tfdbench.report.render.text import render_scores

    records = run_grids([{}], **arguments)
    click.echo(f"\n{render_scores(make_comparisons(records))}")
    exit_if_any_failed(records)
