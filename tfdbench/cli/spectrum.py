"""`tfdbench spectrum`."""

from typing import Any

import click

from tfdbench.cli.options import ListCommand, table_options
from tfdbench.options import Grid, TableOptions


@click.command(cls=ListCommand)
@click.argument("dataset")
@table_options
def spectrum(dataset: str, **arguments: Any) -> None:
    """Show whether DATASET's energy is more localised in time or in frequency."""
    from tfdbench.analysis.spectrum import describe_spectrum
    from tfdbench.protocol.task_builders import load_tasks

    (task,) = load_tasks(Grid(datasets=dataset, rates=0.5, table=TableOptions(**arguments)))
    click.echo(describe_spectrum(dataset, task.fit_data.train.windows))
