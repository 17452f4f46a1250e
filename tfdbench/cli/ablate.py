"""`tfdbench ablate`."""

from itertools import product
from math import prod
from typing import Any

import click

from tfdbench.cli.grid import exit_if_any_failed, grid_options, run_grids
from tfdbench.cli.options import ListCommand, parse_assignment
from tfdbench.published.tfd_paper import ABLATIONS, Ablation

MAX_COMBINATIONS = 10_000


def _parse_sweep(text: str) -> tuple[str, list[Any]]:
    key, _, values = text.partition("=")
    return key, [parse_assignment(f"{key}={value}")[1] for value in values.split(",")]


@click.command(cls=ListCommand)
@click.option("--datasets", multiple=True, default=["physionet"], metavar="NAME...", help="As for `run`.")
@click.option("--imputers", multiple=True, metavar="NAME...", help="The imputers to sweep.")
@click.option(
    "--sweep", multiple=True, type=_parse_sweep, metavar="[IMPUTER.]KEY=A,B...", help="Try every combination."
)
@grid_options
def ablate(sweep: tuple[tuple[str, list[Any]], ...], **arguments: Any) -> None:
    """Run the paper's Table 3, or sweep settings and select the best on validation data.

    The runs are those of `run --set`, and share its records and fits.
    """
    if bool(sweep) != bool(arguments["imputers"]):
        raise click.UsageError("A sweep needs both --imputers and --sweep. With neither, this runs Table 3.")
    varied_keys = [key for key, _ in sweep] or list(Ablation._fields)
    for key in varied_keys:
        if varied_keys.count(key) > 1 or any(
            key in (fixed_key, fixed_key.rpartition(".")[2]) for fixed_key in arguments["settings"]
        ):
            raise click.UsageError(f"{key} is varied, so it cannot be given a second time.")
    if sweep:
        _run_sweep(dict(sweep), arguments)
    else:
        _run_ablations(arguments)


def _run_ablations(arguments: dict[str, Any]) -> None:
    from tfdbench.report.comparisons import make_comparisons
    from tfdbench.report.paper_tables import make_ablation_tables
    from tfdbench.report.render.text import render_scores, render_text

    grid_changes = [{"imputers": [row.imputer], "settings": arguments["settings"] | row.overrides} for row in ABLATIONS]
    records = run_grids(grid_changes, **arguments)
    comparisons = make_comparisons(records)
    tables = "\n\n".join(render_text(table) for comparison in comparisons for table in make_ablation_tables(comparison))
    click.echo(f"\n{tables or render_scores(comparisons)}")  # with --set, the rows are no longer the paper's
    exit_if_any_failed(records)


def _run_sweep(values: dict[str, list[Any]], arguments: dict[str, Any]) -> None:
    from tfdbench.report.comparisons import make_comparisons
    from tfdbench.report.render.text import render_scores

    if (count := prod(map(len, values.values()))) > MAX_COMBINATIONS:
        raise click.UsageError(f"The sweep has {count:,} combinations. The limit is {MAX_COMBINATIONS:,}.")
    grid_changes = [
        {"settings": arguments["settings"] | dict(zip(values, combination, strict=True))}
        for combination in product(*values.values())
    ]
    records = run_grids(grid_changes, score_validation=True, **arguments)
    comparisons = make_comparisons(records)
    click.echo(f"\n{render_scores(comparisons)}\n")
    for dataset, label in comparisons[0].datasets.items():
        scored = [
            (error, entry.label) for entry in comparisons[0].entries if (error := entry.get_validation_mae(dataset))
        ]
        if scored:
            click.echo(f"Best on the validation data of {label}: {min(scored)[1]}")
    exit_if_any_failed(records)
