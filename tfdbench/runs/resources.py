"""The time, memory and hardware that a job used."""

import platform
import sys
import threading
import time
from functools import cache
from importlib.metadata import version
from typing import Self

import psutil

from tfdbench.records import Machine


class ResourceMonitor:
    """Measures a block's wall-clock time and, by sampling, the whole process's peak resident memory."""

    seconds: float

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._stop_event = threading.Event()
        self._sampler = threading.Thread(target=self._sample_memory, daemon=True)

    def __enter__(self) -> Self:
        self._sampler.start()
        self._start_time = time.perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        self.seconds = round(time.perf_counter() - self._start_time, 3)
        self._stop_event.set()
        self._sampler.join()

    def describe_machine(self, device: str) -> Machine:
        torch = sys.modules.get("torch")
        return Machine(
            device=torch.cuda.get_device_name() if torch and device == "cuda" else device,
            threads=torch.get_num_threads() if torch else None,
            peak_memory_mb=round(self.peak_bytes / 1e6),
            versions=_get_versions(),
        )

    def _sample_memory(self) -> None:
        process = psutil.Process()
        while True:
            self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)
            if self._stop_event.wait(0.1):
                return


@cache
def _get_versions() -> dict[str, str]:
    packages = ("tfdbench", "numpy", "torch", "pypots")
    return {"python": platform.python_version()} | {package: version(package) for package in packages}
