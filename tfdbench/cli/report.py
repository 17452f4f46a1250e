"""`tfdbench report`."""

from pathlib import Path
from typing import Any

import click

from tfdbench.cli.options import DIRECTORY, ListCommand, results_option


@click.command(cls=ListCommand)
@click.option("--latex", is_flag=True, help="Also write each table as a LaTeX fragment, and one document.")
@click.option("--figures/--no-figures", default=True, help="Figures take most of the time.")
@results_option
@click.option("--out", type=DIRECTORY, default="reports", help="Where to write the report.")
@click.option("--imputers", multiple=True, metavar="NAME...", help="Show only these rows, in this order.")
@click.option("--datasets", multiple=True, metavar="NAME...", help="Show only these data sets, in this order.")
@click.option("--rates", multiple=True, type=float, metavar="RATE...", help="Show only these rates.")
@click.option("--metrics", multiple=True, type=click.Choice(["mae", "rmse"]), help="Of the error table and figure.")
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help='A TOML file of lines "imputer" = "label".',
)
def report(latex: bool, figures: bool, results: Path, out: Path, labels: Path | None, **selected: Any) -> None:
    """Turn records into tables and plots."""
    from tfdbench.records import require_records
    from tfdbench.report.files import write_report
    from tfdbench.report.render.text import render_scores
    from tfdbench.report.selection import Selection, read_labels

    records = require_records(results)
    selection = Selection(**selected, labels=read_labels(labels) if labels else {})
    result = write_report(records, out, latex, figures, selection)
    click.echo(render_scores(result.comparisons))
    click.echo(f"\nWrote {len(result.files)} files to {out}. Start with results.html or results.md.")
