"""The click options that commands share, and the parsing of space-separated lists."""

import json
import re
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from tfdbench.imputers.presets import DEFAULT_PRESET, PRESETS
from tfdbench.options import DATE_ORDERS, DECIMAL_MARKS, DEFAULT_WINDOW, DEVICES, TableOptions

Command = Callable[..., None]

DIRECTORY = click.Path(file_okay=False, path_type=Path)
results_option = click.option("--results", type=DIRECTORY, default="results", help="The directory of records.")


class ListCommand(click.Command):
    """Reads `--rates 0.1 0.5` as `--rates 0.1 --rates 0.5`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        list_options = {name for parameter in self.params if parameter.multiple for name in parameter.opts}
        takes_file = any(isinstance(parameter, click.Argument) for parameter in self.params)
        expanded: list[str] = []
        option = None
        for argument in args:
            if re.match(r"--|-[a-zA-Z]", argument):  # not a negative number
                if expanded and expanded[-1] in list_options:
                    raise click.BadOptionUsage(expanded[-1], f"{expanded[-1]} needs at least one value.", ctx)
                option = argument.partition("=")[0]
            elif option is not None and option in list_options and expanded[-1] != option:
                if takes_file and (argument == "-" or Path(argument).is_file()):  # as in `impute --missing=-200 in.csv`
                    option = None
                else:
                    expanded.append(option)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as `5m`."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)([smh])", text.lower())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 30s, 5m or 1.5h.")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def parse_assignment(text: str) -> tuple[str, Any]:
    """Split `key=value`. The value is parsed as JSON if it is valid JSON."""
    key, equals, value = text.partition("=")
    if not (key and equals and value):
        raise ValueError(f"{text!r} is not of the form IMPUTER.KEY=VALUE or KEY=VALUE.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


def combine_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def format_choices(choices: Iterable[str]) -> str:
    return f"[{'|'.join(choices)}]"


training_options = combine_options(
    click.option(
        "--preset", default=DEFAULT_PRESET, metavar=format_choices(PRESETS), help="Sizes and training length."
    ),
    click.option(
        "--budget", type=parse_duration, metavar="DURATION", help="Train each imputer for this long (5m), not by steps."
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        type=parse_assignment,
        callback=lambda context, option, pairs: dict(pairs),
        metavar="[IMPUTER.]KEY=VALUE...",
        help="Change a setting of one imputer, or of all that have it. See `tfdbench list IMPUTER`.",
    ),
    click.option("--device", default="auto", metavar=format_choices(DEVICES), help="auto prefers a GPU."),
)
table_options = combine_options(
    click.option(
        "--id", multiple=True, metavar="COLUMN...", help="The columns that tell series apart; none for one series."
    ),
    click.option(
        "--time", multiple=True, metavar="COLUMN...", help="The columns of the time; none if rows are consecutive."
    ),
    click.option("--ignore", multiple=True, metavar="COLUMN...", help="Columns to leave unchanged."),
    click.option("--missing", multiple=True, metavar="[COLUMN=]VALUE...", help="Values that mark a gap, such as -200."),
    click.option("--zero", multiple=True, metavar="[COLUMN=]WORD...", help="Words that mean zero, such as nil."),
    click.option("--header-row", type=int, metavar="NUMBER", help="The row that names the columns, counting from 1."),
    click.option("--freq", metavar="STEP", help="The time step, such as 1h. Rows within one step are averaged."),
    click.option("--date-order", metavar=format_choices(DATE_ORDERS), help="For dates such as 01/02/2024."),
    click.option(
        "--decimal", metavar=format_choices(DECIMAL_MARKS), help="The decimal mark, for numbers such as 1,234."
    ),
    click.option("--encoding", default=TableOptions.model_fields["encoding"].default, help="The text encoding."),
    click.option("--sheet", help="The worksheet, if an xlsx file has several."),
    click.option("--window", type=int, help=f"Steps per window.  [default: {DEFAULT_WINDOW}, or the series' length]"),
)
