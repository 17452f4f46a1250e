"""A user's own split, and optionally their own test mask, from an `.npz` file."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfdbench.arrays import Floats, Mask, NamedArrays
from tfdbench.errors import InputError
from tfdbench.imputers.scaling import Scaler
from tfdbench.options import Grid
from tfdbench.protocol.split_data import SplitData, find_native_gaps
from tfdbench.protocol.splits import Fold
from tfdbench.protocol.task import Task
from tfdbench.tables.limits import MAX_BYTES

SUFFIX = ".npz"
MASK_KEY = "test_mask"


def build_own_split_tasks(path: Path, pattern: str, grid: Grid) -> list[Task]:
    """With a test mask, `point` stands for that mask, as it does for air quality's own gaps."""
    try:
        arrays = _read_arrays(path)
        windows = _get_windows(arrays)
        mask = _get_test_mask(arrays, windows.test)
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} is not a valid split: {error}.") from error
    split = SplitData(
        dataset=path.name,
        fold=0,
        windows=windows,
        native_gaps=find_native_gaps(windows.train),
        units=Scaler.fit(windows.train),
        variables=(),
    )
    if mask is None or pattern != "point":
        return split.make_tasks(pattern, grid.rates)
    (task,) = split.make_tasks(pattern, grid.rates[:1], lambda rate: mask)
    return [replace(task, pattern="given", rate=None)]


def _read_arrays(path: Path) -> NamedArrays:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"its arrays exceed the limit of {MAX_BYTES:,} bytes")
    with np.load(path, allow_pickle=False) as arrays:
        if not {*Fold._fields} <= {*arrays} <= {*Fold._fields, MASK_KEY}:
            expected = f"{', '.join(Fold._fields)} and optionally {MASK_KEY}"
            raise ValueError(f"it has the arrays {', '.join(arrays)}, not {expected}")
        return {name: np.asarray(array) for name, array in arrays.items()}


def _get_windows(arrays: NamedArrays) -> Fold[Floats]:
    for name in Fold._fields:
        array = arrays[name]
        if array.ndim != 3 or not array.size or array.shape[1:] != arrays["train"].shape[1:]:
            raise ValueError(f"{name} has shape {array.shape}; all parts must be [window, time, variable] of one size")
        if array.dtype.kind not in "fiu" or np.isinf(array).any() or np.isnan(array).all():
            raise ValueError(f"{name} must hold finite numbers, with NaN for a gap")
    return Fold(*(arrays[name].astype(np.float64) for name in Fold._fields))


def _get_test_mask(arrays: NamedArrays, test: Floats) -> Mask | None:
    if (mask := arrays.get(MASK_KEY)) is None:
        return None
    if mask.dtype != bool or mask.shape != test.shape:
        raise ValueError(f"{MASK_KEY} must be Boolean with the shape of test, and true where a cell is hidden")
    if not mask.any() or np.isnan(test[mask]).any():
        raise ValueError(f"{MASK_KEY} must hide at least one cell, and only cells that have a value in test")
    return mask
