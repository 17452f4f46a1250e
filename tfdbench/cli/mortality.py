"""`tfdbench mortality`."""

from pathlib import Path
from typing import Any

import click

from tfdbench.cli.options import DIRECTORY, ListCommand, training_options
from tfdbench.options import FOLD_COUNT, ExecutionOptions, Grid
from tfdbench.progress import ProgressBar
from tfdbench.storage import require_writable, write_atomically


@click.command(cls=ListCommand)
@click.option("--imputers", multiple=True, default=["lerp", "mean", "gaussian", "saits", "tfd-fast"], metavar="NAME...")
@click.option("--fold", type=click.IntRange(0, FOLD_COUNT - 1), default=0)
@training_options
@click.option("--out", type=DIRECTORY, help="Also write the table here, as Markdown and LaTeX.")
def mortality(fold: int, out: Path | None, **arguments: Any) -> None:
    """Score one fixed classifier of in-hospital death on each imputer's output.

    It uses PhysioNet, and the fits that `run` has cached.
    """
    from tfdbench.analysis.mortality import evaluate_mortality
    from tfdbench.report.render.latex import render_latex
    from tfdbench.report.render.text import render_markdown, render_text
    from tfdbench.training.devices import resolve_device

    device = resolve_device(ExecutionOptions.pop_from(arguments).device)
    grid = Grid(datasets="physionet", rates=0.5, folds=fold, **arguments)
    if out:
        require_writable(out)
    with ProgressBar() as bar:
        try:
            table = evaluate_mortality(grid, device, bar.update)
        except RuntimeError as error:
            raise click.ClickException(str(error)) from error
    click.echo(render_text(table))
    if out:
        write_atomically(out / "mortality.md", render_markdown(table).encode())
        write_atomically(out / "mortality.tex", render_latex(table).encode())
