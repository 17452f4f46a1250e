"""One imputed test window per run, for the example figures. It holds data values, so it stays in the cache."""

from pathlib import Path
from typing import NamedTuple

import safetensors.numpy
from safetensors import SafetensorError

from tfdbench.arrays import Floats, Mask
from tfdbench.storage import OWNER_READ_WRITE, get_cache_directory, write_arrays


class Example(NamedTuple):
    truth: Floats  # [time, variable]
    hidden: Mask
    point: Floats
    interval: Floats  # [2, time, variable], the 5% and 95% quantiles; empty without samples

    def save(self, run_identity: str) -> None:
        write_arrays(_get_path(run_identity), self._asdict(), max_mode=OWNER_READ_WRITE)


def read_example(run_identity: str) -> Example | None:
    """Return the example of a run. As with all of the cache, a damaged one counts as absent."""
    try:
        return Example(**safetensors.numpy.load(_get_path(run_identity).read_bytes()))
    except FileNotFoundError, SafetensorError:
        return None


def _get_path(run_identity: str) -> Path:
    return get_cache_directory() / "examples" / f"{run_identity}.safetensors"
