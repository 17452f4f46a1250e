"""Turn grids into fits and the runs that each serves. All bad input is rejected here, before any training."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from tfdbench.errors import InputError
from tfdbench.imputers.contract import Imputer, Settings
from tfdbench.imputers.registry import expand_names, get_public_name, group_overrides_by_imputer, load_imputer_type
from tfdbench.options import Grid
from tfdbench.progress import ignore_progress
from tfdbench.protocol.task import Task
from tfdbench.protocol.task_builders import load_tasks
from tfdbench.published.tfd_paper import TASK_SETTINGS
from tfdbench.records import Record, Run, find_records
from tfdbench.storage import hash_json
from tfdbench.tables.reader import UserTable


@dataclass(frozen=True, kw_only=True)
class Job:
    run: Run
    task: Task
    record_path: Path
    score_validation: bool = False
    imputations_path: Path | None = None


@dataclass(frozen=True)
class Fit:
    key: str
    imputer_type: type[Imputer[Any]]
    settings: Settings
    jobs: list[Job] = field(default_factory=list)
    force: bool = False  # train again, even if the fit is cached


@dataclass(frozen=True)
class Plan:
    results_directory: Path
    fits: list[Fit]
    completed: list[Record]


@dataclass(frozen=True, kw_only=True)
class _Variant:
    """An imputer with one preset and one set of overrides."""

    name: str
    imputer_type: type[Imputer[Any]]
    preset: str
    settings: Settings
    overrides: dict[str, Any]  # only those that change something
    fingerprint: str

    def get_settings(self, task: Task) -> Settings:
        """Return the settings with the preset's values for `task`, except where they are overridden."""
        task_values = TASK_SETTINGS.get(self.preset, {}).get((self.name, task.dataset, task.pattern, task.rate), {})
        changes = {key: value for key, value in task_values.items() if key not in self.overrides}
        return self.settings.model_copy(update=changes) if changes else self.settings


def make_plan(
    grids: Sequence[Grid], results_directory: Path, on_table_read: Callable[[UserTable], None] = ignore_progress
) -> Plan:
    """Return one plan for `grids`, which may differ only in their imputers and settings."""
    existing = {record.compute_identity(): (path, record) for path, record in find_records(results_directory).items()}
    variants_by_grid = [_make_variants(grid) for grid in grids]
    tasks = load_tasks(grids[0], on_table_read)
    fits: dict[Path, Fit] = {}
    completed: dict[Path, Record] = {}
    for grid, variants in zip(grids, variants_by_grid, strict=True):
        fits_by_key: dict[str, Fit] = {}
        for base_task, seed, variant in product(tasks, grid.seeds, variants):
            task = base_task.select_context(variant.imputer_type)
            settings = variant.get_settings(task)
            run = _make_run(task, seed, variant, settings, grid.budget)
            path, record = existing.get(run.compute_identity(), (results_directory / run.get_relative_path(), None))
            is_complete = record and not (
                record.find_problem() or (grid.score_validation and record.validation_mae is None)
            )
            imputations_path = grid.save_imputations and grid.save_imputations / run.get_relative_path().with_suffix(
                ".npz"
            )
            if record and is_complete and not grid.force and (not imputations_path or imputations_path.exists()):
                completed[path] = record
                continue
            fit_inputs = [task.fit_data.fingerprint, run.imputer, run.imputer_version, settings.dump_fit_values()]
            key = hash_json([*fit_inputs, seed, run.budget])
            job = Job(
                run=run,
                task=task,
                record_path=path,
                score_validation=grid.score_validation,
                imputations_path=imputations_path,
            )
            fits_by_key.setdefault(key, Fit(key, variant.imputer_type, settings, force=grid.force)).jobs.append(job)
        fits |= {fit.jobs[0].record_path: fit for fit in fits_by_key.values()}
    return Plan(results_directory, list(fits.values()), list(completed.values()))


def plan_fits(grid: Grid) -> list[Fit]:
    """Return every fit of `grid`, whatever records exist."""
    with tempfile.TemporaryDirectory() as empty_directory:
        return make_plan([grid], Path(empty_directory)).fits


def _make_run(task: Task, seed: int, variant: _Variant, settings: Settings, budget: float | None) -> Run:
    return Run(
        dataset=task.dataset,
        pattern=task.pattern,
        rate=task.rate,
        fold=task.fold,
        seed=seed,
        imputer=variant.name,
        preset=variant.preset,
        budget=budget,
        overrides=variant.overrides,
        imputer_version=variant.imputer_type.version,
        settings=settings.model_dump(mode="json"),
        variant=variant.fingerprint,
        fingerprints=task.fingerprints,
    )


def _make_variants(grid: Grid) -> list[_Variant]:
    names = list(dict.fromkeys(expand_names(grid.imputers)))
    imputer_types = {get_public_name(name): load_imputer_type(name) for name in names}
    if len(imputer_types) < len(names):
        raise InputError("Two imputers come from files of the same name, so their records would be ambiguous.")
    overrides = group_overrides_by_imputer(grid.settings, imputer_types)
    return [_make_variant(name, imputer_types[name], grid.preset, overrides[name]) for name in imputer_types]


def _make_variant(name: str, imputer_type: type[Imputer[Any]], preset: str, overrides: Mapping[str, Any]) -> _Variant:
    preset_values = imputer_type.configure(preset).dump_all_values()
    try:
        settings = imputer_type.configure(preset, overrides)
    except InputError as error:
        raise InputError(f"{name}: ", *error.args) from error
    values = settings.dump_all_values()
    # Where a preset sets a key per task, any single value is a change.
    per_task_keys = set().union(*TASK_SETTINGS.get(preset, {}).values())
    changes = {key: values[key] for key in overrides if values[key] != preset_values[key] or key in per_task_keys}
    return _Variant(
        name=name,
        imputer_type=imputer_type,
        preset=preset,
        settings=settings,
        overrides=changes,
        fingerprint=hash_json([name, imputer_type.version, settings.model_dump(mode="json"), changes]),
    )
