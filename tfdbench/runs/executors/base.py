"""The interface of an executor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

from tfdbench.progress import ProgressCallback
from tfdbench.runs.execute import RunResult
from tfdbench.runs.messages import FitProgress
from tfdbench.runs.plan import Fit, Job


class Executor(ABC):
    @abstractmethod
    def describe_location(self) -> str:
        """Return where the fits run, for the plan's heading."""

    @abstractmethod
    def execute_fits(self, fits: Sequence[Fit], on_progress: ProgressCallback) -> Generator[tuple[Job, RunResult]]:
        """Yield every job with its result, as each finishes. Closing the generator releases all resources."""


class SequentialExecutor(Executor):
    """Runs one fit at a time on this machine."""

    def __init__(self, device: str) -> None:
        self.device = device

    @abstractmethod
    def execute_fit(self, fit: Fit, on_progress: Callable[[FitProgress], None]) -> Iterator[RunResult]:
        """Yield one result for each job, in order."""

    def close(self) -> None:
        """Release any resources."""

    def describe_location(self) -> str:
        return self.device

    def execute_fits(self, fits: Sequence[Fit], on_progress: ProgressCallback) -> Generator[tuple[Job, RunResult]]:
        with closing(self):
            for number, fit in enumerate(fits, start=1):
                prefix = f"[{number}/{len(fits)}] {fit.jobs[0].run.imputer}"
                results = self.execute_fit(fit, partial(_report_progress, on_progress, prefix))
                yield from zip(fit.jobs, results, strict=True)


def _report_progress(on_progress: ProgressCallback, prefix: str, progress: FitProgress) -> None:
    rate = "" if progress.rate is None else f" {progress.rate:g}"
    on_progress(f"{prefix}: {progress.phase}{rate}", progress.fraction)
