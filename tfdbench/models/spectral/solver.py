"""The conditional mean of a periodic Gaussian process, by preconditioned conjugate gradients."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg

from tfdbench.arrays import Floats, Mask
from tfdbench.gaps import enumerate_groups, find_runs
from tfdbench.models.spectral.spectrum import SpectralDensity
from tfdbench.windows import Spans

MAX_BLOCK_LENGTH = 512
MAX_FACTOR_CELLS = 2**24
TOLERANCE = 0.02
MAX_ITERATIONS = 40


class ConditionalSolver:
    """Applies the precision matrix Q by FFT, and solves Q_mm x_m = -Q_mo x_o for the unknown cells m."""

    def __init__(self, density: SpectralDensity, fft_length: int) -> None:
        self.fft_length = fft_length
        self._coherence = density.coherence
        self._inverse_coherence = np.linalg.inv(density.coherence)
        self._bands = density.get_band_slices(fft_length)
        self._scale = 1 / np.sqrt(density.resample_power(fft_length))
        self._inverse_factors = self._factorise_blocks()

    def apply_precision(self, values: Floats) -> Floats:
        return self._filter(values, self._scale, self._inverse_coherence, self._scale)

    def simulate(self, noise: Floats) -> Floats:
        """Turn white `noise` into a draw of the process."""
        return self._filter(noise, 1.0, np.linalg.cholesky(self._coherence), 1 / self._scale)

    def solve(
        self, initial: Floats, is_unknown: Mask, tolerance: float = TOLERANCE, max_iterations: int = MAX_ITERATIONS
    ) -> Floats:
        """Return `initial` with its unknown cells at their conditional mean. Each series converges on its own."""
        series_count = len(initial)
        cells = np.flatnonzero(is_unknown)
        series = cells // initial[0].size
        precondition = self._make_preconditioner(is_unknown)

        def multiply_by_series(first: Floats, second: Floats) -> Floats:
            return np.bincount(series, first * second, series_count)

        buffer = np.zeros(initial.shape)
        correction = np.zeros(len(cells))
        residual = -self.apply_precision(initial).reshape(-1)[cells]
        direction = precondition(residual)
        norm = multiply_by_series(residual, direction)
        # The preconditioned residual is in units of the conditional standard deviation.
        threshold = tolerance**2 * np.bincount(series, minlength=series_count)
        for _ in range(max_iterations):
            is_active = norm > threshold
            if not is_active.any():
                break
            buffer.reshape(-1)[cells] = direction
            product = self.apply_precision(buffer).reshape(-1)[cells]
            step = np.divide(norm, multiply_by_series(direction, product), out=np.zeros_like(norm), where=is_active)
            correction += step[series] * direction
            residual -= step[series] * product
            preconditioned = precondition(residual)
            previous_norm, norm = norm, multiply_by_series(residual, preconditioned)
            momentum = np.divide(norm, previous_norm, out=np.zeros_like(norm), where=is_active)
            direction = preconditioned + momentum[series] * direction
        buffer[:] = initial
        buffer.reshape(-1)[cells] += correction
        return buffer

    def _filter(self, values: Floats, before: Floats | float, matrices: NDArray[Any], after: Floats) -> Floats:
        coefficients = fft.rfft(values)
        coefficients *= before
        for band, matrix in zip(self._bands, matrices, strict=True):
            coefficients[..., band] = matrix @ coefficients[..., band]
        coefficients *= after
        return fft.irfft(coefficients, self.fft_length, overwrite_x=True)

    def _factorise_blocks(self) -> Floats:
        """Return the inverse Cholesky factor of each variable's Toeplitz block of Q.

        A leading block of it is the inverse factor for any shorter gap.
        """
        diagonal = self._scale**2
        for band, matrix in zip(self._bands, self._inverse_coherence, strict=True):
            diagonal[:, band] *= matrix.diagonal().real[:, None]
        size = min(MAX_BLOCK_LENGTH, self.fft_length, math.isqrt(MAX_FACTOR_CELLS // len(diagonal)))
        factors = []
        for column in fft.irfft(diagonal, self.fft_length)[:, :size]:
            column[0] *= 1 + 1e-12
            # Both calls are SciPy's: NumPy has its own BLAS threads, and alternating the two is 20 times slower.
            factors.append(linalg.lapack.dtrtri(linalg.cholesky(linalg.toeplitz(column), lower=True), lower=True)[0])
        return np.array(factors)

    def _make_preconditioner(self, is_unknown: Mask) -> Callable[[Floats], Floats]:
        """Return a function that solves each gap on its own. Gaps of similar length are solved as one batch."""
        variable_count, max_length, _ = self._inverse_factors.shape
        runs = find_runs(is_unknown)
        ends = runs.length.cumsum()
        blocks = Spans(ends - runs.length, ends).make_tiles(max_length)  # ranges of the unknown cells
        variables = runs.series[np.searchsorted(ends, blocks.starts, side="right")] % variable_count
        size_classes = np.ceil(np.log2(blocks.lengths))
        batches = []
        for size_class in np.unique(size_classes):
            members = np.flatnonzero(size_classes == size_class)
            members = members[np.argsort(variables[members], kind="stable")]
            size = int(blocks.lengths[members].max())
            cells, is_inside = blocks.select(members).get_step_indices(size)
            counts = np.bincount(variables[members], minlength=variable_count)
            mask = np.zeros((variable_count, counts.max(), size), dtype=bool)
            mask[enumerate_groups(counts)] = is_inside
            batches.append((cells[is_inside], mask, np.ascontiguousarray(self._inverse_factors[:, :size, :size])))

        def precondition(residual: Floats) -> Floats:
            result = np.empty_like(residual)
            for batch_cells, mask, factors in batches:
                padded = np.zeros(mask.shape)
                padded[mask] = residual[batch_cells]
                result[batch_cells] = ((padded @ factors.mT * mask) @ factors)[mask]
            return result

        return precondition
