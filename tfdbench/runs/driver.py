"""Execute a plan, and save each record as it arrives."""

from collections.abc import Iterator
from contextlib import closing

from tfdbench.options import ExecutionOptions
from tfdbench.progress import ProgressCallback
from tfdbench.records import Record
from tfdbench.runs.cache import get_fits_directory
from tfdbench.runs.executors.base import Executor
from tfdbench.runs.executors.dask import DaskExecutor
from tfdbench.runs.executors.inline import InlineExecutor
from tfdbench.runs.executors.subprocess import SubprocessExecutor
from tfdbench.runs.plan import Plan
from tfdbench.storage import require_writable
from tfdbench.training.checkpoints import get_checkpoint_interval
from tfdbench.training.devices import resolve_device


def make_executor(options: ExecutionOptions) -> Executor:
    """Return the executor that `options` select. It rejects a device that this machine lacks."""
    if options.workers or options.scheduler:
        return DaskExecutor(options)
    device = resolve_device(options.device)
    return InlineExecutor(device) if options.in_process else SubprocessExecutor(device, options.timeout)


def execute_plan(plan: Plan, executor: Executor, on_progress: ProgressCallback) -> Iterator[Record]:
    if not plan.fits:
        return
    get_checkpoint_interval()  # an invalid value must fail the command, not each run
    require_writable(plan.results_directory)
    require_writable(get_fits_directory())
    for directory in {job.imputations_path.parent for fit in plan.fits for job in fit.jobs if job.imputations_path}:
        require_writable(directory)
    with closing(executor.execute_fits(plan.fits, on_progress)) as results:
        for job, result in results:
            result.save(job)
            yield result.record
