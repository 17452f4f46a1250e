"""Distribute fits over a Dask cluster. The workers need no shared file system."""

import logging
import os
import pickle
import threading
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import cloudpickle
import psutil

from tfdbench.errors import InputError, Option
from tfdbench.options import ExecutionOptions
from tfdbench.progress import ProgressCallback, ignore_progress
from tfdbench.runs.execute import RunResult, make_failed_result
from tfdbench.runs.executors.base import Executor
from tfdbench.runs.executors.subprocess import SubprocessExecutor
from tfdbench.runs.plan import Fit, Job
from tfdbench.training.devices import resolve_device

LOOPBACK = "127.0.0.1"
_thread_state = threading.local()


class DaskExecutor(Executor):
    def __init__(self, options: ExecutionOptions) -> None:
        self._options = options
        # A remote worker resolves the device itself.
        self._device = options.device if options.scheduler else resolve_device(options.device)

    def describe_location(self) -> str:
        if self._options.scheduler:
            return f"the cluster at {self._options.scheduler}"
        return f"{self._device}, with {self._options.workers} workers"

    def execute_fits(self, fits: Sequence[Fit], on_progress: ProgressCallback) -> Generator[tuple[Job, RunResult]]:
        try:
            import distributed
        except ImportError as error:
            hint = " need Dask: pip install 'tfdbench[dask]'."
            raise InputError(Option("workers"), " and ", Option("scheduler"), hint) from error

        fits_by_key = defaultdict(list)
        for fit in fits:  # those that share a model go to one worker, so that it is trained once
            fits_by_key[fit.key].append(fit)
        with ExitStack() as stack:
            worker_count = min(self._options.workers or 1, len(fits))
            address = self._options.scheduler or stack.enter_context(_start_local_cluster(worker_count))
            try:
                client = stack.enter_context(distributed.Client(address, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"Could not reach the scheduler {address}: {error}") from error
            submitter = _Submitter(client, self._device, self._options.timeout)
            groups_by_future = {submitter.submit_fits(group): group for group in fits_by_key.values()}
            completed = distributed.as_completed(groups_by_future, loop=client.loop)
            for count, future in enumerate(completed, start=1):
                jobs = [(fit, job) for fit in groups_by_future[future] for job in fit.jobs]
                try:
                    results = future.result()
                except distributed.KilledWorker:
                    cause = ChildProcessError("every worker that tried it was lost")
                    results = [make_failed_result(fit, job, cause) for fit, job in jobs]
                except Exception as error:
                    raise InputError(f"The cluster failed: {error!r}. Repeat the command to resume.") from error
                yield from zip((job for _, job in jobs), results, strict=True)
                on_progress("fits", count / len(groups_by_future))


@contextmanager
def _start_local_cluster(worker_count: int) -> Iterator[Any]:
    import dask
    import distributed

    core_count = psutil.cpu_count(logical=False) or 1
    thread_count = os.environ.get("OMP_NUM_THREADS") or str(max(1, core_count // worker_count))
    environment = {"OMP_NUM_THREADS": thread_count, "MKL_NUM_THREADS": thread_count, "MALLOC_TRIM_THRESHOLD_": None}
    with (
        patch.dict(os.environ),  # Dask sets the workers' variables in this process, and never restores them
        dask.config.set({"distributed.nanny.pre-spawn-environ": environment}),
        distributed.LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


class _Submitter:
    """Submits each array of data as a Dask task, which a worker fetches once and the scheduler can recompute."""

    def __init__(self, client: Any, device: str, timeout: float | None) -> None:
        self._client = client
        self._device = device
        self._timeout = timeout
        self._futures_by_id: dict[int, Any] = {}

    def submit_fits(self, fits: list[Fit]) -> Any:
        tasks = [job.task for fit in fits for job in fit.jobs]
        omitted: Any = None  # the worker puts the parts together again
        fit_data = self._submit_data(id(tasks[0].fit_data), tasks[0].fit_data)
        test_data = [self._submit_data(id(task), replace(task, fit_data=omitted)) for task in tasks]
        bare_fits = [replace(fit, jobs=[replace(job, task=omitted) for job in fit.jobs]) for fit in fits]
        arguments = (cloudpickle.dumps(bare_fits), fit_data, test_data, self._device, self._timeout)
        return self._client.submit(_execute_on_worker, *arguments, pure=False)

    def _submit_data(self, object_id: int, data: object) -> Any:
        if object_id not in self._futures_by_id:
            # Dask advises scattering, but scattered data is lost with its worker.
            with warnings.catch_warnings(action="ignore"):
                self._futures_by_id[object_id] = self._client.submit(bytes, pickle.dumps(data, protocol=5), pure=False)
        return self._futures_by_id[object_id]


def _execute_on_worker(
    pickled_fits: bytes, pickled_fit_data: bytes, pickled_tasks: list[bytes], device: str, timeout: float | None
) -> list[RunResult]:
    executor = vars(_thread_state).setdefault(f"{device} {timeout}", SubprocessExecutor(device, timeout))
    fit_data = pickle.loads(pickled_fit_data)
    tasks = (replace(pickle.loads(pickled_task), fit_data=fit_data) for pickled_task in pickled_tasks)
    results: list[RunResult] = []
    for bare_fit in pickle.loads(pickled_fits):
        fit = replace(bare_fit, jobs=[replace(job, task=next(tasks)) for job in bare_fit.jobs])
        results += executor.execute_fit(fit, ignore_progress)
    return results
