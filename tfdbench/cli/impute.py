"""`tfdbench impute`."""

import gzip
import json
import re
from pathlib import Path
from typing import Any

import click

from tfdbench.cli.options import ListCommand, table_options, training_options
from tfdbench.errors import InputError, Option
from tfdbench.options import AUTO_IMPUTER, ImputeOptions, TableOptions
from tfdbench.progress import ProgressBar
from tfdbench.storage import OWNER_READ_WRITE, get_file_mode, require_replaceable, write_atomically
from tfdbench.tables.limits import STANDARD_STREAM, TEXT_SUFFIXES, get_format_suffix, is_compressed

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def _parse_bounds(text: str) -> tuple[str, tuple[float | None, ...]]:
    match = re.fullmatch(r"(.+)=([^:]*):([^:]*)", text)
    if not match:
        raise ValueError(f"{text!r} is not of the form COLUMN=LOW:HIGH.")
    return match[1], tuple(float(bound) if bound else None for bound in match.groups()[1:])


@click.command(cls=ListCommand)
@click.argument("source", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "-o", "--output", type=OUTPUT_FILE, required=True, help="The filled table, in SOURCE's format; - is stdout."
)
@click.option("--imputer", default=AUTO_IMPUTER, help="auto mixes imputers by their errors on a holdout.")
@click.option("--max-gap", metavar="STEPS|DURATION", help="Leave longer gaps empty.")
@click.option(
    "--extrapolate/--no-extrapolate", default=True, help="Fill before a column's first value and after its last."
)
@click.option("--add-rows", is_flag=True, help="Add and fill a row for each absent time step.")
@click.option(
    "--bounds",
    multiple=True,
    type=_parse_bounds,
    callback=lambda context, option, pairs: dict(pairs),
    metavar="COLUMN=LOW:HIGH...",
    help="Limit a column's fills, in place of the detected limits. Either bound may be empty.",
)
@click.option("--circular", multiple=True, metavar="COLUMN...", help="Directions in degrees, which wrap at 360.")
@click.option("--intervals", is_flag=True, help="Add the bounds of each fill's 90% interval, as new columns.")
@click.option("--flags", is_flag=True, help="Add columns that are 1 where a cell was filled.")
@click.option("--draws", type=int, help="Also write this many random completions, as OUTPUT.draw1 and so on.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("--plot", type=OUTPUT_FILE, help="Plot the longest gaps, as PNG, PDF or SVG.")
@click.option("--save-model", type=OUTPUT_FILE, help="Save the fitted model.")
@click.option("--model", type=INPUT_FILE, help="Fill with this saved model.")
@click.option("--seed", type=int, default=0)
@training_options
@table_options
def impute(source: Path, output: Path, plot: Path | None, as_json: bool, **arguments: Any) -> None:
    """Fill the gaps of the table SOURCE: delimited text (- is stdin), Parquet, xlsx or npy."""
    reader_options = TableOptions.pop_from(arguments)
    options = ImputeOptions(**arguments)
    is_piped = output == STANDARD_STREAM
    if is_piped and options.draws:
        raise InputError(Option("draws"), " writes several files, so the output cannot be stdout.")
    table_paths = [output, *(_get_draw_path(output, number) for number in range(1, (options.draws or 0) + 1))]
    written = [path for path in (*table_paths, plot, options.save_model) if path and path != STANDARD_STREAM]
    _require_distinct_files([path for path in (source, options.model) if path and path != STANDARD_STREAM], written)
    suffixes = {get_format_suffix(source), get_format_suffix(output)}
    if len(suffixes) > 1 and not suffixes <= set(TEXT_SUFFIXES):
        raise InputError(
            f"The output has the format of the input, so its name must end in {get_format_suffix(source)}."
        )
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"The name of the plot must end in one of: {', '.join(PLOT_SUFFIXES)}.")

    from tfdbench.table_imputation.driver import impute_table
    from tfdbench.table_imputation.fills import make_edits
    from tfdbench.table_imputation.summary import format_imputation_summary, summarise_imputation
    from tfdbench.tables.new_rows import add_missing_rows
    from tfdbench.tables.reader import read_table
    from tfdbench.tables.summary import format_table_summary

    table = read_table(source, reader_options)
    if get_format_suffix(output) == ".tsv" and output.suffixes != source.suffixes and table.sheet.delimiter != "\t":
        raise InputError(
            f"The output keeps the delimiter of {table.name}, which is not a tab, so it cannot be a .tsv file."
        )
    if options.add_rows:
        table = add_missing_rows(table, reader_options)
    click.echo(format_table_summary(table) + "\n", err=is_piped or as_json)
    for path in written:
        require_replaceable(path)
    mode = get_file_mode(source) | OWNER_READ_WRITE  # what is derived from a table is no more readable than the table
    with ProgressBar() as bar:
        result = impute_table(table, options, bar.update, model_mode=mode)
    for draw, path in zip([None, *range(options.draws or 0)], table_paths, strict=True):
        content = table.sheet.serialise(*make_edits(table, result, options, draw))
        if is_piped:
            click.echo(content, nl=False)
        else:
            write_atomically(path, gzip.compress(content, 6, mtime=0) if is_compressed(path) else content, mode)
    if plot:
        from tfdbench.table_imputation.plot import plot_imputation

        write_atomically(plot, plot_imputation(table, result, plot.suffix[1:].lower()), mode)
    summary = summarise_imputation(table, result)
    text = format_imputation_summary(summary) + (f"\nWrote {', '.join(map(str, written))}." if written else "")
    click.echo(json.dumps(summary | {"files": list(map(str, written))}) if as_json else text, err=is_piped)


def _get_draw_path(output: Path, number: int) -> Path:
    suffix = "".join(output.suffixes[-2:]) if is_compressed(output) else output.suffix
    return output.with_name(f"{output.name.removesuffix(suffix)}.draw{number}{suffix}")


def _require_distinct_files(inputs: list[Path], outputs: list[Path]) -> None:
    paths: dict[object, Path] = {}
    for path in (*inputs, *outputs):
        identity = (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
        if identity in paths:
            raise InputError(f"{paths[identity]} and {path} are the same file. impute never overwrites its input.")
        paths[identity] = path
