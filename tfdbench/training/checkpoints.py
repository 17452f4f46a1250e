"""Checkpoint files. Each has a checksum, and one that is damaged in any way counts as absent."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy

from tfdbench.arrays import NamedArrays
from tfdbench.errors import InputError
from tfdbench.storage import serialise_arrays, write_atomically

INTERVAL_VARIABLE = "TFDBENCH_CHECKPOINT_SECONDS"
_DIGEST_SIZE = hashlib.sha256().digest_size


def get_checkpoint_interval() -> float:
    """Return the seconds between checkpoints."""
    text = os.environ.get(INTERVAL_VARIABLE) or "30"
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{INTERVAL_VARIABLE} must be a number of seconds, not {text!r}.") from None


def write_checksummed_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    content = serialise_arrays(arrays)
    write_atomically(path, hashlib.sha256(content).digest() + content)


def read_checksummed_arrays(path: Path) -> NamedArrays | None:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    content = data[_DIGEST_SIZE:]
    return safetensors.numpy.load(content) if hashlib.sha256(content).digest() == data[:_DIGEST_SIZE] else None


@dataclass
class CheckpointStore:
    """The checkpoints of one fit. A resumed fit runs again from its start, and each stage restores its own file."""

    directory: Path
    stage_number: int = 0
    resumed_steps: int = 0
    resumed_seconds: float = 0.0

    def begin_stage(self) -> NamedArrays | None:
        """Advance to the next stage, and return its checkpoint if there is one."""
        self.stage_number += 1
        checkpoint = read_checksummed_arrays(self._path)
        if checkpoint is None or checkpoint["progress"] < 1:  # later stages depend on a result that is lost
            for path in self.directory.glob("stage-*"):
                if int(path.name.removeprefix("stage-")) > self.stage_number:
                    path.unlink()
        if checkpoint is not None:
            self.resumed_steps += int(checkpoint["step"])
            self.resumed_seconds += float(checkpoint["seconds"])
        return checkpoint

    def write(self, arrays: Mapping[str, Any]) -> None:
        write_checksummed_arrays(self._path, arrays)

    @property
    def _path(self) -> Path:
        return self.directory / f"stage-{self.stage_number}"
