"""Execute one fit and its runs in this process. Any error of an imputer becomes a failed record."""

import errno
import logging
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.imputers.contract import Imputation, Imputer
from tfdbench.imputers.inference import compute_interval
from tfdbench.protocol.task import Task
from tfdbench.records import SCHEMA, ErrorSums, Metrics, Record, Seconds, Spectrum, write_record
from tfdbench.report.examples import Example
from tfdbench.runs.cache import CachedFit, get_fits_directory, load_or_fit_imputer
from tfdbench.runs.imputations import OWNER_ONLY_MODE, serialise_imputations
from tfdbench.runs.messages import FitProgress, Phase
from tfdbench.runs.plan import Fit, Job
from tfdbench.runs.resources import ResourceMonitor
from tfdbench.storage import write_atomically

_DIRECTORY_PATTERN = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?[\\/](?! )(?:[^\\/'\"\n:]+[\\/])+")
_FLOAT_PATTERN = re.compile(r"(?<![\w.])\d+(\.\d+|\.(?=[\s,]+[-\dn.]|\s*[\])]))(e[-+]?\d+)?(?!\.?\d)")
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
logger = logging.getLogger(__name__)


class RunResult(NamedTuple):
    record: Record
    example: Example | None = None
    imputations: bytes | None = None

    def save(self, job: Job) -> None:
        if job.imputations_path and self.imputations:
            write_atomically(job.imputations_path, self.imputations, OWNER_ONLY_MODE)
        write_record(job.record_path, self.record)
        if self.example:
            self.example.save(self.record.compute_identity())


def execute_fit(fit: Fit, device: str, on_progress: Callable[[FitProgress], None]) -> Iterator[RunResult]:
    """Yield one result for each job, in order."""

    def make_callback(phase: Phase, rate: float | None = None) -> Callable[[float], None]:
        return lambda fraction: on_progress(FitProgress(phase, fraction, rate))

    validation_mae = None
    try:
        imputer, cached_fit = load_or_fit_imputer(fit, device, make_callback(Phase.FIT))
        if fit.jobs[0].score_validation:
            score = fit.jobs[0].task.score_validation(imputer.impute, make_callback(Phase.VALIDATE))
            validation_mae = score.compute_metrics().mae
    except Exception as error:
        yield from (make_failed_result(fit, job, error) for job in fit.jobs)
        return
    for job in fit.jobs:
        try:
            batches: list[Imputation] = []
            fields = _score_job(imputer, job, cached_fit, make_callback(Phase.SCORE, job.run.rate), batches)
            record = _make_record(fit, job, validation_mae=validation_mae, **fields)
            imputations = serialise_imputations(batches, job.task.test) if batches else None
            result = RunResult(record, _make_example(imputer, job.task), imputations)
        except Exception as error:
            result = make_failed_result(fit, job, error)
        yield result


def make_failed_result(fit: Fit, job: Job, error: Exception) -> RunResult:
    if (
        isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS
    ):  # no fault of the imputer, and fatal to all runs
        raise error
    logger.debug("A run failed", exc_info=error)
    message = _DIRECTORY_PATTERN.sub("", f"{type(error).__name__}: {error}")  # records hold no local paths
    if not isinstance(error, TimeoutError):
        message = _FLOAT_PATTERN.sub("#", message)  # nor data values, which an exception may quote
    message = " ".join(message.split())[:500]
    return RunResult(_make_record(fit, job, status="failed", error=message, metrics=Metrics(), seconds=Seconds()))


def _score_job(
    imputer: Imputer[Any],
    job: Job,
    cached_fit: CachedFit,
    on_progress: Callable[[float], None],
    batches: list[Imputation],
) -> dict[str, Any]:
    """Return the record's measured fields. If the job saves its imputations, they are appended to `batches`."""
    on_progress(0)
    checkpoint_path = get_fits_directory() / f"{cached_fit.model_hash}-{job.run.compute_identity()}.score"
    with ResourceMonitor() as monitor:
        if job.imputations_path:  # a checkpoint would skip batches
            score = job.task.score_test(imputer.impute, on_progress, on_batch=batches.append)
        else:
            score = job.task.score_test(imputer.impute, on_progress, checkpoint_path)
    checkpoint_path.unlink(missing_ok=True)
    cost = cached_fit.cost
    error_energy, signal_energy = map(_round_values, score.by_frequency)
    spectrum = Spectrum(series=score.complete_series_count, error=error_energy, signal=signal_energy)
    variable_mae = _round_values(score.variable_mae * job.task.units.deviation)
    return {
        "status": "ok",
        "metrics": score.compute_metrics(),
        "draws": score.draw_count,
        "steps": cost.steps,
        "resumed_from_step": cost.resumed_from_step,
        "seconds": Seconds(fit=cost.seconds, impute=round(score.seconds, 3)),
        "machines": {"fit": cost.machine, "impute": monitor.describe_machine(imputer.device)},
        "by_variable": _make_error_sums(score.by_variable),
        "variable_mae": [None if np.isnan(mae) else mae for mae in variable_mae],
        "by_window": _make_error_sums(score.by_window),
        "by_frequency": spectrum if spectrum.series else None,
        "below_quantile": _round_values(score.below_quantile),
    }


def _make_example(imputer: Imputer[Any], task: Task) -> Example:
    """Impute the test window with the median number of scored cells, which is the same for every imputer."""
    test = task.test
    scored_counts = test.scored.sum(axis=(1, 2))
    index = int(scored_counts.argsort(kind="stable")[len(scored_counts) // 2])
    imputation = task.get_test_imputer(imputer.impute)(slice(index, index + 1))
    interval = np.zeros(0) if imputation.samples is None else compute_interval(imputation.samples[:, 0])
    return Example(test.values[index], test.hidden[index], imputation.point[0], interval)


def _make_record(fit: Fit, job: Job, **fields: Any) -> Record:
    task_fields = {
        "schema": SCHEMA,
        "notes": fit.imputer_type.list_notes(fit.settings),
        "variables": list(job.task.variables),
        "hidden_cells": job.task.hidden_cells,
        "rate_achieved": job.task.rate_achieved,
        "consecutive": job.task.is_consecutive,
    }
    return Record.model_validate(job.run.model_dump() | task_fields | fields)


def _make_error_sums(sums: Floats) -> ErrorSums:
    cell_counts, absolute, squared = sums
    return ErrorSums(
        cells=cell_counts.astype(int).tolist(), absolute=_round_values(absolute), squared=_round_values(squared)
    )


def _round_values(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in values]
