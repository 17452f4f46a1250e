"""`tfdbench check`."""

from pathlib import Path

import click

from tfdbench.cli.options import ListCommand, results_option


def _parse_margin(text: str) -> float:
    if not 0.001 <= float(text) <= 1:
        raise ValueError(f"{text} is not between 0.001 and 1.")
    return float(text)


@click.command(cls=ListCommand)
@results_option
@click.option(
    "--thresholds", type=click.Path(dir_okay=False, path_type=Path), default="thresholds.toml", help="The limits."
)
@click.option("--write", is_flag=True, help="Replace the thresholds file with limits made from the records.")
@click.option("--margin", type=_parse_margin, default=0.05, metavar="FRACTION", help="The margin that --write adds.")
@click.option(
    "--imputers", multiple=True, metavar="FILE.py:CLASS...", help="Your own imputers, if not in this directory."
)
def check(results: Path, thresholds: Path, write: bool, margin: float, imputers: tuple[str, ...]) -> None:
    """Compare the records of each imputer's current version with limits.

    The exit status is 0 for a pass; 1 for a regression, or a missing, outdated, failed or non-finite result; 2 for
    misuse.
    """
    from tfdbench import gate
    from tfdbench.errors import InputError
    from tfdbench.imputers.registry import find_current_version, get_public_name
    from tfdbench.records import require_records

    records = require_records(results)
    versions = {name: find_current_version(name) for name in {record.imputer for record in records}}
    for name in imputers:
        versions[get_public_name(name)] = find_current_version(name)
        if versions[get_public_name(name)] is None:
            raise InputError(f"Could not read imputer {name!r}.")
    for name in sorted(name for name, version in versions.items() if version is None):
        click.echo(f"{name} was not found, so its records may be outdated. Locate it with --imputers.", err=True)
    current = gate.select_current(records, versions)
    if write:
        gate.write_limits(thresholds, current, margin)
        click.echo(f"Wrote limits for {len(current)} runs to {thresholds}.")
        return
    limits = gate.read_limits(thresholds)
    for record in gate.find_records_without_limit(current, limits):
        click.echo(f"No limit for {record.format_name()}")
    failures = gate.find_regressions(records, limits, versions)
    for line in failures:
        click.echo(f"FAIL {line}")
    if failures:
        raise click.ClickException(f"The gate failed, with {len(failures)} problem(s).")
    click.echo(f"The gate passed: {len(limits)} runs are within their limits.")
