"""How long a plan would take, from a few measured steps. Nothing is cached or recorded."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any, NamedTuple

from tfdbench.arrays import Floats
from tfdbench.imputers.contract import Imputer, Runtime
from tfdbench.protocol.task import SCORING_BATCH_SIZE
from tfdbench.runs.cache import read_cached_fit
from tfdbench.runs.plan import Fit
from tfdbench.storage import hash_json
from tfdbench.training.trainer import DryRunTrainer

MIN_TIMING_SECONDS = 0.5


class _Timing(NamedTuple):
    fit_seconds: float
    seconds_per_window: float


def estimate_durations(fits: list[Fit], device: str) -> Iterator[float | None]:
    """Yield the seconds for each fit and its runs, or None where the imputer fails."""
    timings: dict[str, _Timing | None] = {}
    counted_keys = set()
    for fit in fits:
        run = fit.jobs[0].run
        timing_key = hash_json([run.dataset, run.imputer, run.settings])  # folds and seeds cost the same
        if timing_key not in timings:
            try:
                timings[timing_key] = _measure_timing(fit, device)
            except Exception:
                timings[timing_key] = None
        if (timing := timings[timing_key]) is None:
            yield None
            continue
        seconds = timing.seconds_per_window * sum(len(job.task.test.values) for job in fit.jobs)
        if fit.key not in counted_keys and (fit.force or not read_cached_fit(fit.key)):
            seconds += timing.fit_seconds
        counted_keys.add(fit.key)
        yield seconds


def _measure_timing(fit: Fit, device: str) -> _Timing:
    job = fit.jobs[len(fit.jobs) // 2]
    trainer = DryRunTrainer()
    settings, reduction_factor = fit.imputer_type.reduce_for_dry_run(fit.settings)
    imputer = fit.imputer_type(settings, Runtime(job.run.seed, device, job.run.budget, trainer=trainer))
    start_time = perf_counter()
    imputer.fit(job.task.fit_data.train, job.task.fit_data.validation)
    fit_seconds = perf_counter() - start_time + trainer.estimated_seconds
    windows = job.task.test.get_visible_windows(slice(SCORING_BATCH_SIZE))
    return _Timing(fit_seconds, _measure_seconds_per_window(imputer, windows) * reduction_factor)


def _measure_seconds_per_window(imputer: Imputer[Any], windows: Floats) -> float:
    """Time larger and larger batches until one is long enough. The first call also pays for warming up."""
    for count, min_seconds in ((1, 10 * MIN_TIMING_SECONDS), (4, MIN_TIMING_SECONDS), (len(windows), 0)):
        start_time = perf_counter()
        imputer.impute(windows[:count])
        if (seconds := perf_counter() - start_time) > min_seconds:
            break
    return seconds / min(count, len(windows))
