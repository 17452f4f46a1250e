"""The entry point of the subprocess. It reads `FitRequest`s from stdin and writes its messages to stdout."""

import logging
import os
import pickle
import signal
import threading
from queue import SimpleQueue
from time import monotonic
from typing import IO

from tfdbench.runs.messages import FitProgress, FitRequest, StorageFailure, receive_messages, send_message

PROGRESS_INTERVAL = 0.2  # seconds


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    request_stream = os.fdopen(os.dup(0), "rb")
    response_stream = os.fdopen(os.dup(1), "wb")
    # On Windows, importing NumPy deadlocks while a thread blocks on a pipe that is descriptor 0 (NumPy issue 24290).
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an imputer prints must not mix with the messages
    requests: SimpleQueue[FitRequest | None] = SimpleQueue()

    def listen_to_parent() -> None:
        receive_messages(request_stream, requests)
        os._exit(1)  # an orphan would keep holding its fit's lock

    threading.Thread(target=listen_to_parent, daemon=True).start()
    while request := requests.get():
        _execute_request(request, response_stream)


def _execute_request(request: FitRequest, response_stream: IO[bytes]) -> None:
    from tfdbench.runs.execute import execute_fit

    last_time = 0.0

    def send_progress(progress: FitProgress) -> None:
        nonlocal last_time
        if progress.fraction == 0 or monotonic() - last_time > PROGRESS_INTERVAL:  # 0 announces a phase
            last_time = monotonic()
            send_message(response_stream, progress)

    if request.log_level == logging.DEBUG:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("tfdbench").setLevel(request.log_level)
    try:
        for result in execute_fit(pickle.loads(request.pickled_fit), request.device, send_progress):
            send_message(response_stream, result)
    except OSError as error:
        send_message(response_stream, StorageFailure(error))
