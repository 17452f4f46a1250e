"""The three transforms, each a real orthonormal matrix along time. So G = I, and the inverse is the transpose."""

from typing import Literal

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.spectral import packed_dft

Transform = Literal["dft", "dct", "dwt"]


def make_transform_matrix(name: Transform, length: int) -> Floats:
    """Return the `[coefficient, time]` matrix."""
    return {"dft": _make_dft_matrix, "dct": _make_dct_matrix, "dwt": _make_haar_matrix}[name](length)


def _make_dft_matrix(length: int) -> Floats:
    return _normalise_rows(packed_dft(np.eye(length)[None])[0])


def _make_dct_matrix(length: int) -> Floats:
    index = np.arange(length)
    return _normalise_rows(np.cos(np.pi / length * np.outer(index, index + 0.5)))


def _make_haar_matrix(length: int) -> Floats:
    """One level: averages, then differences. The last point of an odd length passes through."""
    points, paired = np.eye(length), length - length % 2
    first, second = points[0:paired:2], points[1:paired:2]
    return _normalise_rows(np.concatenate([first + second, first - second, points[paired:]]))


def _normalise_rows(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
