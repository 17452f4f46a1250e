"""`tfdbench demo`."""

from pathlib import Path

import click

from tfdbench.cli.options import DIRECTORY
from tfdbench.cli.run import run


@click.command()
@click.option("--out", type=DIRECTORY, default="demo", help="Where to write the records and the report.")
@click.pass_context
def demo(ctx: click.Context, out: Path) -> None:
    """Train the default imputers briefly on built-in data, and report.

    It takes a minute or two and downloads nothing.
    """
    from tfdbench.records import require_records
    from tfdbench.report.files import write_report

    ctx.invoke(run, datasets=["synthetic"], preset="smoke", settings={}, results=out / "results")
    report = write_report(require_records(out / "results"), out, latex=False)
    click.echo(f"\nThe report is in {out}, in {len(report.files)} files. Start with {out / 'results.html'}")
