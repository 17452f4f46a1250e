"""The tasks of a grid, for built-in data sets and for users' tables."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tfdbench.arrays import Floats, Mask
from tfdbench.catalogue import DATASETS
from tfdbench.datasets import airquality, physionet, synthetic
from tfdbench.errors import InputError, Option, make_unknown_name_error
from tfdbench.imputers.contract import TrainingData
from tfdbench.imputers.scaling import Scaler
from tfdbench.options import Grid
from tfdbench.progress import ignore_progress
from tfdbench.protocol import own_split
from tfdbench.protocol.air_quality import make_given_gaps_task, split_by_month
from tfdbench.protocol.masks import MaskRequest, hide_points
from tfdbench.protocol.series_task import SeriesTask
from tfdbench.protocol.split_data import SplitData, find_native_gaps
from tfdbench.protocol.splits import MIN_SERIES_FOR_ID_SPLIT, Fold, split_indices, split_series
from tfdbench.protocol.task import FitData, Task
from tfdbench.tables.reader import UserTable, read_table
from tfdbench.windows import Spans, extract_gap_patterns


def load_tasks(grid: Grid, on_table_read: Callable[[UserTable], None] = ignore_progress) -> list[Task]:
    for dataset in grid.datasets:
        if isinstance(dataset, str) and dataset not in DATASETS and not Path(dataset).suffix:
            raise make_unknown_name_error("data set", dataset, DATASETS)
    if not grid.table.is_default and all(map(_is_built_in, grid.datasets)):
        raise InputError(
            "Options such as ",
            Option("window"),
            " and ",
            Option("missing"),
            " apply to tables, not built-in data sets.",
        )
    tasks: list[Task] = []
    for dataset in grid.datasets:
        if _is_built_in(dataset):
            build_tasks = resolve_name(DATASETS[dataset].task_builder)
        elif isinstance(dataset, str | PathLike) and Path(dataset).suffix.lower() == own_split.SUFFIX:
            if not grid.table.is_default and len(grid.datasets) == 1:
                raise InputError("Options such as ", Option("missing"), " apply to tables, not to an .npz split.")
            build_tasks = partial(own_split.build_own_split_tasks, Path(dataset))
        else:
            table = read_table(dataset, grid.table)
            on_table_read(table)
            build_tasks = partial(build_table_tasks, table)
        new_tasks = [task for pattern in grid.patterns for task in build_tasks(pattern, grid)]
        if any(task.dataset == new_tasks[0].dataset for task in tasks):
            raise InputError(f"Two data sets are named {new_tasks[0].dataset}, so their records would be ambiguous.")
        tasks += new_tasks
    for task in tasks:
        if not task.hidden_cells:
            raise InputError(f"Rate {task.rate} hides no cell of {task.dataset}, so there is nothing to score.")
    return tasks


def build_physionet_tasks(pattern: str, grid: Grid) -> list[Task]:
    return build_window_tasks("physionet", physionet.load_values(), pattern, grid, physionet.VARIABLES)


def build_synthetic_tasks(pattern: str, grid: Grid) -> list[Task]:
    return build_window_tasks("synthetic", synthetic.generate_values(), pattern, grid)


def build_air_quality_tasks(pattern: str, grid: Grid) -> list[Task]:
    data = airquality.load_data()
    return [make_given_gaps_task(data)] if pattern == "point" else split_by_month(data).make_tasks(pattern, grid.rates)


def build_window_tasks(
    dataset: str, values: Floats, pattern: str, grid: Grid, variables: tuple[str, ...] = ()
) -> list[Task]:
    """Apply CSDI's PhysioNet protocol to independent windows."""
    units = Scaler.fit(values)

    @cache
    def hide_points_before_split(rate: float) -> Mask:
        return hide_points(MaskRequest(values, [rate]))

    def build_fold_tasks(fold: int) -> list[Task]:
        indices = split_indices(len(values), fold)
        windows = Fold(*(values[part] for part in indices))
        split = SplitData(
            dataset=dataset,
            fold=fold,
            windows=windows,
            native_gaps=find_native_gaps(windows.train),
            units=units,
            variables=variables,
        )
        if pattern == "point":  # as in CSDI, points are drawn over all the windows before they are split
            return split.make_tasks(pattern, grid.rates, lambda rate: hide_points_before_split(rate)[indices.test])
        return split.make_tasks(pattern, grid.rates)

    return [task for fold in grid.folds for task in build_fold_tasks(fold)]


def build_table_tasks(table: UserTable, pattern: str, grid: Grid) -> list[Task]:
    # These options select a different task from the same file, which needs its own column in a report.
    qualifiers = {"sheet": grid.table.sheet, "freq": grid.table.freq, "window": grid.table.window}
    name = table.name + "".join(f", {key} {value}" for key, value in qualifiers.items() if value)
    tasks = []
    for fold in grid.folds:
        spans = split_series(table.series.spans, fold)
        fold_tasks = _split_table(name, table, fold).make_tasks(pattern, grid.rates)
        train = TrainingData(table.series.extract_whole_series(spans.train), periods=tuple(table.periods))
        fit_data = FitData(train, fold_tasks[0].fit_data.validation)
        for task in fold_tasks:
            values: dict[str, Any] = {field.name: getattr(task, field.name) for field in fields(task)}
            values["fit_data"] = fit_data
            series_task = SeriesTask(
                **values,
                series=table.series,
                test_windows=_make_tiles(table, spans.test),
                windowed_fingerprints=task.fingerprints,
            )
            tasks.append(replace(task, series_task=series_task))
    return tasks


def _make_tiles(table: UserTable, spans: Spans) -> Spans:
    return spans.make_tiles(table.window).filter_by_mask(table.series.observed)


def _split_table(name: str, table: UserTable, fold: int) -> SplitData:
    """Split `table` so that no window crosses a boundary between its parts."""
    series, length = table.series, table.window
    spans = split_series(series.spans, fold)

    def extract_tiles(part: Spans) -> Floats:
        return series.extract_windows(_make_tiles(table, part), length)

    windows = Fold(
        series.extract_training_windows(spans.train, length), extract_tiles(spans.validation), extract_tiles(spans.test)
    )
    for part_name, part in windows._asdict().items():
        if not len(part):
            raise InputError(f"{name} is too short or too empty to split: fold {fold} has no {part_name} windows.")
    return SplitData(
        dataset=name,
        fold=fold,
        windows=windows,
        native_gaps=extract_gap_patterns(~series.observed, spans.train, length),
        units=Scaler.fit(series.values[None]),
        variables=tuple(table.variables),
        is_consecutive=series.spans.size < MIN_SERIES_FOR_ID_SPLIT or series.max_length > length,
    )


def _is_built_in(dataset: object) -> bool:
    return isinstance(dataset, str) and dataset in DATASETS
