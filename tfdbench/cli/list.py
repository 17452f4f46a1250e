"""`tfdbench list`."""

import json

import click

from tfdbench.catalogue import DATASETS, PATTERNS
from tfdbench.imputers.presets import PRESETS
from tfdbench.imputers.registry import ALL_IMPUTERS, DEFAULT_IMPUTERS, get_registered_imputers, load_imputer_type


@click.command("list")
@click.argument("imputer", required=False)
def list_names(imputer: str | None) -> None:
    """Show data sets, imputers and presets, or one IMPUTER's settings."""
    from tabulate import tabulate

    if imputer is None:
        others = sorted(get_registered_imputers().keys() - set(DEFAULT_IMPUTERS))
        imputers = dict.fromkeys(DEFAULT_IMPUTERS, "runs by default") | dict.fromkeys(others, "runs when named")
        imputers |= {ALL_IMPUTERS: "all of the above", "pypots:CLASS": "any other PyPOTS imputer, untuned"}
        imputers["FILE.py:CLASS"] = "your own"
        for title, names in (
            ("Data sets", {name: dataset.description for name, dataset in DATASETS.items()}),
            ("Patterns", {name: pattern.description for name, pattern in PATTERNS.items()}),
            ("Imputers", imputers),
            ("Presets", PRESETS),
        ):
            click.echo(tabulate(names.items(), [title, ""], tablefmt="simple") + "\n")
        return
    imputer_type = load_imputer_type(imputer)
    presets = [imputer_type.configure(preset).dump_all_values() for preset in PRESETS]
    rows = [
        [
            key,
            *(json.dumps(values[key]).strip('"') for values in presets),
            imputer_type.settings_type.get_description(key),
        ]
        for key in imputer_type.settings_type.model_fields
    ]
    click.echo("\n".join([imputer_type.__doc__ or imputer, *(f"Note: {note}." for note in imputer_type.notes), ""]))
    click.echo(tabulate(rows, ["Setting", *PRESETS, ""], disable_numparse=True) if rows else "It has no settings.")
