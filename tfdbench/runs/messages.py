"""The typed messages between an executor and the process that runs a fit. A `RunResult` is the third kind."""

import pickle
from enum import StrEnum
from queue import SimpleQueue
from typing import IO, Any, NamedTuple


class Phase(StrEnum):
    FIT = "fit"
    VALIDATE = "validate"
    SCORE = "score"


class FitProgress(NamedTuple):
    phase: Phase
    fraction: float
    rate: float | None = None  # of the run that is being scored


class FitRequest(NamedTuple):
    pickled_fit: bytes
    device: str
    log_level: int


class StorageFailure(NamedTuple):
    """An error that ends the whole command, such as a full disk."""

    error: OSError


def send_message(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def receive_messages(stream: IO[bytes], queue: SimpleQueue[Any]) -> None:
    """Queue messages until the other process ends, then None. Both ends of `stream` are tfdbench's own."""
    try:
        while True:
            queue.put(pickle.load(stream))
    except EOFError, OSError, ValueError, pickle.UnpicklingError:
        queue.put(None)
