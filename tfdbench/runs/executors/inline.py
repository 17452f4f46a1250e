"""Run fits in this process, where a debugger can reach them."""

from collections.abc import Callable, Iterator

from tfdbench.runs.execute import RunResult, execute_fit
from tfdbench.runs.executors.base import SequentialExecutor
from tfdbench.runs.messages import FitProgress
from tfdbench.runs.plan import Fit


class InlineExecutor(SequentialExecutor):
    def execute_fit(self, fit: Fit, on_progress: Callable[[FitProgress], None]) -> Iterator[RunResult]:
        return execute_fit(fit, self.device, on_progress)
