"""The Python interface, documented in docs/api.md. Importing it loads neither pandas nor torch."""

from __future__ import annotations  # so that inspect.signature works, though pandas is not imported here

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from tfdbench.imputers.presets import DEFAULT_PRESET
from tfdbench.imputers.registry import DEFAULT_IMPUTERS
from tfdbench.options import AUTO_IMPUTER, DEFAULT_RATES, ExecutionOptions, Grid, ImputeOptions, TableOptions
from tfdbench.progress import ProgressBar

if TYPE_CHECKING:
    import pandas as pd

    from tfdbench.tables.reader import TableSource

AnyPath = str | PathLike[str]


class TableArguments(TypedDict, total=False):
    """How to read a table. Each key is the command-line option of the same name."""

    id: str | Sequence[str]
    time: str | Sequence[str]
    ignore: str | Sequence[str]
    missing: str | float | Sequence[str | float]
    zero: str | Sequence[str]
    header_row: int
    freq: str
    date_order: str
    decimal: str
    encoding: str
    sheet: str
    window: int


def impute(
    frame: Any,
    imputer: str = AUTO_IMPUTER,
    *,
    intervals: bool = False,
    flags: bool = False,
    draws: int | None = None,
    max_gap: int | str | timedelta | None = None,
    extrapolate: bool = True,
    add_rows: bool = False,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    circular: str | Sequence[str] = (),
    preset: str = DEFAULT_PRESET,
    settings: Mapping[str, Any] | None = None,
    budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    model: AnyPath | None = None,
    save_model: AnyPath | None = None,
    progress: bool = True,
    **table_arguments: Unpack[TableArguments],
) -> Any:
    """Return a copy of `frame` with its gaps filled, as `tfdbench impute` does; with `draws`, a list of copies.

    `frame` is a NumPy array, or a series or frame of pandas, polars or Arrow, and the result has the same type.
    A pandas result has the summary in `attrs["tfdbench"]`. Bad input raises `InputError`.
    """
    from tfdbench.table_imputation.driver import impute_table
    from tfdbench.table_imputation.fills import make_edits
    from tfdbench.table_imputation.summary import format_imputation_summary, summarise_imputation
    from tfdbench.tables.native import NativeTable
    from tfdbench.tables.new_rows import add_missing_rows
    from tfdbench.tables.reader import read_table
    from tfdbench.tables.summary import format_table_summary

    options = ImputeOptions(
        imputer=imputer,
        intervals=intervals,
        flags=flags,
        draws=draws,
        max_gap=max_gap,
        extrapolate=extrapolate,
        add_rows=add_rows,
        bounds=bounds or {},
        circular=circular,
        preset=preset,
        settings=settings or {},
        budget=budget,
        seed=seed,
        device=device,
        model=model,
        save_model=save_model,
    )
    table_options = _make_table_options(table_arguments)
    source = NativeTable(frame)
    table = read_table(source.sheet, table_options)
    if options.add_rows:
        table = add_missing_rows(table, table_options)
    with ProgressBar(progress) as bar:
        result = impute_table(table, options, bar.update)
    summary = summarise_imputation(table, result)
    summary["report"] = f"{format_table_summary(table)}\n\n{format_imputation_summary(summary)}"
    outputs = []
    for draw in range(options.draws) if options.draws else [None]:
        outputs.append(source.apply_edits(table.sheet, *make_edits(table, result, options, draw)))
        if hasattr(frame, "attrs"):
            outputs[-1].attrs = frame.attrs | {"tfdbench": summary}
    return outputs if options.draws else outputs[0]


def run(
    datasets: TableSource | Sequence[TableSource],
    imputers: str | Sequence[str] = DEFAULT_IMPUTERS,
    *,
    rates: float | Sequence[float] = DEFAULT_RATES,
    patterns: str | Sequence[str] = "point",
    folds: int | Sequence[int] = 0,
    seeds: int | Sequence[int] = 0,
    preset: str = DEFAULT_PRESET,
    settings: Mapping[str, Any] | None = None,
    budget: float | None = None,
    results: AnyPath = "results",
    force: bool = False,
    save_imputations: AnyPath | None = None,
    device: str = "auto",
    timeout: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    in_process: bool = False,
    progress: bool = True,
    **table_arguments: Unpack[TableArguments],
) -> pd.DataFrame:
    """Benchmark as `tfdbench run` does, and return a row for each run. A data set is a name, path, frame or array.

    `budget` and `timeout` are in seconds. A failed run has `status` "failed". Bad input raises `InputError`.
    """
    import pandas as pd

    from tfdbench.runs.driver import execute_plan, make_executor
    from tfdbench.runs.plan import make_plan

    grid = Grid(
        datasets=datasets,
        imputers=imputers,
        rates=rates,
        patterns=patterns,
        folds=folds,
        seeds=seeds,
        preset=preset,
        settings=settings or {},
        budget=budget,
        force=force,
        save_imputations=save_imputations,
        table=_make_table_options(table_arguments),
    )
    options = ExecutionOptions(
        results=results, device=device, timeout=timeout, workers=workers, scheduler=scheduler, in_process=in_process
    )
    executor = make_executor(options)
    plan = make_plan([grid], options.results)
    with ProgressBar(progress) as bar:
        records = [*plan.completed, *execute_plan(plan, executor, bar.update)]
    scores = pd.DataFrame(record.to_row() for record in records)
    return scores.sort_values(["dataset", "pattern", "rate", "fold", "seed", "imputer"], ignore_index=True)


def _make_table_options(arguments: TableArguments) -> TableOptions:
    return TableOptions(**{name: value for name, value in arguments.items() if value is not None})
