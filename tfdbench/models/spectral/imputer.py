"""`spectral` and `spectral-boost`."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tfdbench.arrays import Floats, NamedArrays
from tfdbench.gaps import find_runs
from tfdbench.imputers.contract import Imputation, Imputer, TrainingData, ValidationData
from tfdbench.imputers.scaling import Scaler
from tfdbench.models.spectral.process import GaussianProcess
from tfdbench.models.spectral.seasonal import detect_periods, filter_periods
from tfdbench.models.spectral.settings import BoostSettings, SamplingSettings, SpectralSettings
from tfdbench.models.spectral.spectrum import SpectralDensity
from tfdbench.models.spectral.transform import PowerTransform
from tfdbench.models.spectral.view import SeriesView

if TYPE_CHECKING:
    from tfdbench.models.spectral.correction import Correction

MAX_FIT_CELLS = 2**20
MIN_FIT_TILE_STEPS = 4096
BATCH_CELLS = 2**20
MIN_CHUNK_STEPS = 2**14
CHUNK_MARGIN = 1024


class _WholeSeriesImputer[SettingsType: SpectralSettings](Imputer[SettingsType]):
    fills_any_length = True
    needs_long_context = True
    notes = ("tfdbench's own method, not the TFD paper's",)

    scaler: Scaler
    transform: PowerTransform
    process: GaussianProcess

    @abstractmethod
    def fill_gaps(self, view: SeriesView) -> Floats:
        """Return the view's raw values with the gaps filled."""

    def fit_process(self, train: TrainingData) -> SeriesView:
        self.scaler = Scaler.fit(train.windows)
        values = self._standardise(_subsample_windows(train.windows))
        self.transform = PowerTransform.fit(values, self.settings.power_transform)
        transformed = self.transform.apply(values)
        periods = self.settings.periods
        if periods is None:
            periods = filter_periods(train.periods, values.shape[-1]) or detect_periods(transformed)
        self.process = GaussianProcess.fit(transformed, periods)
        return SeriesView(values, self.transform, self.process)

    def impute(self, windows: Floats) -> Imputation:
        return Imputation(self.fill_in_chunks(windows, self.fill_gaps))

    def fill_in_chunks(self, windows: Floats, fill_gaps: Callable[[SeriesView], Floats]) -> Floats:
        """Apply `fill_gaps` to parts of bounded size, so that time and memory grow linearly."""
        if windows.shape[2] != len(self.scaler.mean):
            raise ValueError(f"fitted on {len(self.scaler.mean)} variables, but given {windows.shape[2]}")
        filled = windows.copy()
        batch_size = max(1, BATCH_CELLS // windows[0].size)
        for start in range(0, len(windows), batch_size):
            batch = slice(start, start + batch_size)
            for context, core in _split_time(windows[batch]):
                is_gap = np.isnan(windows[batch, core])
                if is_gap.any():
                    view = SeriesView(self._standardise(windows[batch, context]), self.transform, self.process)
                    estimates = fill_gaps(view).mT[:, core.start - context.start : core.stop - context.start]
                    np.copyto(filled[batch, core], self.scaler.unstandardise(estimates), where=is_gap)
        return filled

    def state(self) -> NamedArrays:
        density = self.process.density
        return {
            "mean": self.scaler.mean,
            "deviation": self.scaler.deviation,
            **{f"transform.{name}": array for name, array in vars(self.transform).items()},
            "power": density.power,
            "band_edges": density.band_edges,
            "coherence": density.coherence.view(np.float64),  # safetensors has no complex128
            "covariance": self.process.covariance,
            "periods": np.array(self.process.periods, dtype=np.int64),
        }

    def restore(self, state: NamedArrays) -> None:
        self.scaler = Scaler(state["mean"], state["deviation"])
        self.transform = PowerTransform(*(state[f"transform.{field.name}"] for field in fields(PowerTransform)))
        density = SpectralDensity(state["power"], state["band_edges"], state["coherence"].view(np.complex128))
        self.process = GaussianProcess(density, state["covariance"], state["periods"].tolist())

    def _standardise(self, windows: Floats) -> Floats:
        return np.ascontiguousarray(self.scaler.standardise(windows).mT)


class Spectral(_WholeSeriesImputer[SamplingSettings]):
    """The conditional median of a stationary Gaussian process over the whole series, solved by FFT."""

    settings_type = SamplingSettings

    def fit(self, train: TrainingData, validation: ValidationData) -> None:
        self.fit_process(train)

    def fill_gaps(self, view: SeriesView) -> Floats:
        return view.filled

    def impute(self, windows: Floats) -> Imputation:
        point = super().impute(windows).point
        if self.settings.draws == 1:
            return Imputation(point)
        draws = [self.fill_in_chunks(windows, partial(self._sample, draw)) for draw in range(self.settings.draws)]
        return Imputation(point, np.array(draws))

    def _sample(self, draw: int, view: SeriesView) -> Floats:
        # Each series has its own generator, so that its draws do not depend on the others.
        seeds = [[self.runtime.seed, draw, zlib.crc32(np.nan_to_num(series).tobytes())] for series in view.raw_values]
        errors = self.process.simulate_errors(view.values, [np.random.default_rng(seed) for seed in seeds])
        return self.transform.invert(view.conditional + errors)


class SpectralBoost(_WholeSeriesImputer[BoostSettings]):
    """`spectral`, with a gradient-boosted correction that is learned from copies of the series' own gaps."""

    settings_type = BoostSettings
    presets = {
        "smoke": {"training_cells": 5000, "trees": 20, "leaves": 15, "regression_trees": 10},
        "long": {"training_cells": 600_000, "trees": 800, "shrinkage": 0.08, "regression_trees": 150},
    }
    correction: Correction

    def fit(self, train: TrainingData, validation: ValidationData) -> None:
        from tfdbench.models.spectral.correction import Correction

        self.correction = Correction.fit(self.fit_process(train), self.settings, self.runtime)

    def fill_gaps(self, view: SeriesView) -> Floats:
        return self.correction.fill_gaps(view)

    def state(self) -> NamedArrays:
        return super().state() | self.correction.to_arrays()

    def restore(self, state: NamedArrays) -> None:
        from tfdbench.models.spectral.correction import Correction

        super().restore(state)
        self.correction = Correction.from_arrays(state)


def _subsample_windows(windows: Floats) -> Floats:
    """Return evenly spaced windows or tiles, with about MAX_FIT_CELLS cells."""
    _, length, variable_count = windows.shape
    tile_length = max(MAX_FIT_CELLS // (3 * variable_count), MIN_FIT_TILE_STEPS)
    if length * variable_count > MAX_FIT_CELLS and length >= 2 * tile_length:
        windows = windows[:, : length - length % tile_length].reshape(-1, tile_length, variable_count)
    count = min(len(windows), max(1, MAX_FIT_CELLS // windows[0].size))
    return windows[np.linspace(0, len(windows) - 1, count).round().astype(int)]


def _split_time(windows: Floats) -> Iterator[tuple[slice, slice]]:
    """Yield each chunk's context and core. The context reaches past both ends of every gap in the core."""
    _, length, variable_count = windows.shape
    chunk_length = max(BATCH_CELLS // variable_count, MIN_CHUNK_STEPS)
    margin = 0
    if length > chunk_length:
        gap_lengths = find_runs(np.isnan(windows).mT).length
        margin = CHUNK_MARGIN + int(gap_lengths[gap_lengths < length].max(initial=0))
        chunk_length = max(chunk_length, 4 * margin)
    context_length = min(length, chunk_length + 2 * margin)  # equal lengths share one solver
    for start in range(0, length, chunk_length):
        context_start = min(max(start - margin, 0), length - context_length)
        yield slice(context_start, context_start + context_length), slice(start, min(start + chunk_length, length))
