"""Run fits in a subprocess, so that an imputer that hangs, crashes or runs out of memory fails only its own runs."""

import logging
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from time import monotonic

import cloudpickle

from tfdbench.runs.execute import RunResult, make_failed_result
from tfdbench.runs.executors.base import SequentialExecutor
from tfdbench.runs.messages import FitProgress, FitRequest, Phase, StorageFailure, receive_messages, send_message
from tfdbench.runs.plan import Fit

# The arguments are the parent's sys.path, so that the child imports the same modules.
CHILD_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from tfdbench.runs.executors.child import main; main()"


class SubprocessExecutor(SequentialExecutor):
    """One child serves every fit, and is replaced only if it dies. `timeout` applies to each run, with its fit."""

    def __init__(self, device: str, timeout: float | None) -> None:
        super().__init__(device)
        self._timeout = timeout
        self._child: _Child | None = None

    def execute_fit(self, fit: Fit, on_progress: Callable[[FitProgress], None]) -> Iterator[RunResult]:
        pending_jobs = list(fit.jobs)
        while pending_jobs:
            if self._child is None or not self._child.is_running:
                self._child = _Child()
            child = self._child
            phase = Phase.FIT
            try:
                child.send_request(replace(fit, jobs=pending_jobs), self.device)
                while pending_jobs:
                    start_time = monotonic()
                    while isinstance(message := child.receive_message(start_time, self._timeout), FitProgress):
                        phase = message.phase
                        on_progress(message)
                    pending_jobs.pop(0)
                    yield message
            except (TimeoutError, ChildProcessError) as error:
                self.close()
                # Once scoring has begun the fit is cached, so the remaining runs can still succeed.
                failed_count = 1 if phase == Phase.SCORE else len(pending_jobs)
                yield from (make_failed_result(fit, job, error) for job in pending_jobs[:failed_count])
                del pending_jobs[:failed_count]

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None


class _Child:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", CHILD_PROGRAM, *map(str, sys.path)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin
        self._request_stream = self._process.stdin
        self._messages: SimpleQueue[FitProgress | RunResult | StorageFailure | None] = SimpleQueue()
        threading.Thread(target=receive_messages, args=(self._process.stdout, self._messages), daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send_request(self, fit: Fit, device: str) -> None:
        request = FitRequest(cloudpickle.dumps(fit, protocol=5), device, logging.getLogger("tfdbench").level)
        with suppress(OSError):  # if the child has died, `receive_message` reports how
            send_message(self._request_stream, request)

    def receive_message(self, start_time: float, timeout: float | None) -> FitProgress | RunResult:
        remaining_seconds = None if timeout is None else start_time + timeout - monotonic()
        try:
            if remaining_seconds is not None and remaining_seconds < 0:
                raise Empty
            message = self._messages.get(timeout=remaining_seconds)
        except Empty:
            raise TimeoutError(f"it was stopped after the timeout of {timeout:g} s") from None
        if isinstance(message, StorageFailure):
            raise message.error
        if message is None:
            raise ChildProcessError(_describe_exit(self._process.wait()))
        return message

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._request_stream.close()


def _describe_exit(return_code: int) -> str:
    if return_code >= 0:
        return f"the imputer's process ended with status {return_code}"
    signal_name = signal.Signals(-return_code).name
    hint = ", perhaps for lack of memory" if signal_name == "SIGKILL" else ""
    return f"the imputer's process was ended by {signal_name}{hint}"
