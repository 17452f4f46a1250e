"""The progress bar of the CLI and the Python API. It writes to stderr, which leaves stdout to the result."""

import sys
from collections.abc import Callable
from typing import Any, Self

from tqdm import tqdm

ProgressCallback = Callable[[str, float], None]  # a label, and the fraction of its work that is done
TERMINAL_INTERVAL = 0.5  # seconds between updates
LOG_INTERVAL = 60


def ignore_progress(*arguments: object) -> None:
    """Serve as any progress callback, and do nothing."""


class ProgressBar:
    """A bar that restarts, with a new estimate of the remaining time, whenever the label changes."""

    def __init__(self, enabled: bool = True) -> None:
        self._enabled = enabled and sys.stderr is not None
        self._label = ""
        self._bar: tqdm[Any] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def update(self, label: str, fraction: float) -> None:
        if not self._enabled:
            return
        if self._bar is None or label != self._label:
            self.close()
            is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
            interval = TERMINAL_INTERVAL if is_interactive else LOG_INTERVAL
            self._label = label
            self._bar = tqdm(
                desc=label,
                total=1,
                initial=fraction,
                leave=False,
                delay=interval,
                mininterval=interval,
                maxinterval=interval,
                miniters=0,
                bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed} done, {remaining} left",
            )
        self._bar.update(fraction - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
