"""Fits on disk, under a hash of everything that they depend on."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from tfdbench.imputers.contract import Imputer, Runtime
from tfdbench.imputers.inference import fit_imputer
from tfdbench.progress import ignore_progress
from tfdbench.protocol.task import FitData
from tfdbench.records import Machine
from tfdbench.runs.plan import Fit
from tfdbench.runs.resources import ResourceMonitor
from tfdbench.storage import get_cache_directory, hash_file, write_atomically
from tfdbench.training.checkpoints import CheckpointStore
from tfdbench.training.devices import resolve_device
from tfdbench.training.trainer import StandardTrainer


class FitCost(BaseModel):
    seconds: float
    steps: int
    resumed_from_step: int = 0
    machine: Machine


class CachedFit(BaseModel):
    model_hash: str
    cost: FitCost


def get_fits_directory() -> Path:
    return get_cache_directory() / "fits"


def get_checkpoint_directory(key: str) -> Path:
    return _get_path(key, "journal")


def read_cached_fit(key: str) -> CachedFit | None:
    """Return None unless the fit exists and is intact. A damaged one counts as absent, and is trained again."""
    try:
        cached_fit = CachedFit.model_validate_json(_get_path(key, "json").read_bytes())
        return cached_fit if cached_fit.model_hash == hash_file(_get_path(key, "safetensors")) else None
    except FileNotFoundError, ValidationError:
        return None


def load_or_fit_imputer(
    fit: Fit, device: str, on_progress: Callable[[float], None] = ignore_progress
) -> tuple[Imputer[Any], CachedFit]:
    job = fit.jobs[0]
    checkpoints = CheckpointStore(get_checkpoint_directory(fit.key))
    runtime = Runtime(job.run.seed, resolve_device(device), job.run.budget, on_progress, StandardTrainer(checkpoints))
    imputer = fit.imputer_type(fit.settings, runtime)
    model_path = _get_path(fit.key, "safetensors")
    with FileLock(_get_path(fit.key, "lock")):  # a second command waits for the fit and does not repeat it
        if fit.force:
            shutil.rmtree(checkpoints.directory, ignore_errors=True)
        if not fit.force and (cached_fit := read_cached_fit(fit.key)):
            imputer.load(model_path)
        else:
            cost = _measure_fit(imputer, job.task.fit_data, checkpoints)
            imputer.save(model_path)
            cached_fit = CachedFit(model_hash=hash_file(model_path), cost=cost)
            write_atomically(_get_path(fit.key, "json"), cached_fit.model_dump_json().encode())
        shutil.rmtree(checkpoints.directory, ignore_errors=True)
        return imputer, cached_fit


def _measure_fit(imputer: Imputer[Any], data: FitData, checkpoints: CheckpointStore) -> FitCost:
    with ResourceMonitor() as monitor:
        fit_imputer(imputer, data.train, data.validation)
    return FitCost(
        seconds=round(monitor.seconds + checkpoints.resumed_seconds, 3),
        steps=imputer.steps_done,
        resumed_from_step=checkpoints.resumed_steps,
        machine=monitor.describe_machine(imputer.device),
    )


def _get_path(key: str, suffix: str) -> Path:
    return get_fits_directory() / f"{key}.{suffix}"
