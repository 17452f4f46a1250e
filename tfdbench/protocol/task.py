"""A task holds the truth and does the scoring. An imputer receives only arrays from which the truth is removed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.catalogue import PATTERNS
from tfdbench.imputers.contract import Imputation, Imputer, TrainingData, ValidationData
from tfdbench.imputers.inference import ImputeFunction, impute_checked, impute_in_batches
from tfdbench.imputers.scaling import Scaler
from tfdbench.progress import ignore_progress
from tfdbench.protocol.metrics import Score
from tfdbench.storage import hash_arrays
from tfdbench.training.checkpoints import get_checkpoint_interval

SCORING_BATCH_SIZE = 32


@dataclass(frozen=True)
class HeldOutData:
    values: Floats
    hidden: Mask  # withheld from the imputer
    scored: Mask  # the hidden cells, except those that an overlapping window scores

    def get_visible_windows(self, batch: slice = slice(None)) -> Floats:
        return np.where(self.hidden[batch], np.nan, self.values[batch])

    def impute_batch(self, impute: ImputeFunction, batch: slice) -> Imputation:
        return impute_checked(impute, self.get_visible_windows(batch))

    def to_validation_data(self) -> ValidationData:
        return ValidationData(self.get_visible_windows(), np.where(self.scored, self.values, np.nan))


@dataclass(frozen=True)
class FitData:
    """Everything that a fit may see. It is the same for every rate of a fold."""

    train: TrainingData
    validation: ValidationData

    def __post_init__(self) -> None:
        for array in self._list_arrays():
            array.setflags(write=False)  # one imputer must not be able to change what the next is given

    @cached_property
    def fingerprint(self) -> str:
        periods = [np.array(self.train.periods)] if self.train.periods else []
        return hash_arrays(*self._list_arrays(), *periods)

    def _list_arrays(self) -> list[Floats | Mask]:
        arrays = (self.train.windows, self.train.gap_patterns, self.validation.windows, self.validation.truth)
        return [array for array in arrays if array is not None]


@dataclass(frozen=True, kw_only=True)
class Task:
    dataset: str
    pattern: str
    rate: float | None
    fold: int
    fit_data: FitData
    test: HeldOutData
    units: Scaler  # the unit of the error only; no imputer sees it
    variables: tuple[str, ...] = ()  # their names
    is_consecutive: bool = False  # whether the test windows follow each other in a series
    series_task: Task | None = None  # the same task with whole series as context, if the data has any

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {
            "train": self.fit_data.fingerprint,
            "test": hash_arrays(self.test.values),
            "mask": hash_arrays(self.test.hidden, self.test.scored),
        }

    @property
    def hidden_cells(self) -> int:
        return int(self.test.scored.sum())

    @property
    def rate_achieved(self) -> float:
        return float(self.test.hidden.sum() / np.count_nonzero(~np.isnan(self.test.values)))

    def select_context(self, imputer_type: type[Imputer[Any]]) -> Task:
        """Return the form of this task that `imputer_type` is scored on."""
        has_long_gaps = self.pattern in PATTERNS and PATTERNS[self.pattern].crosses_windows
        needs_series = imputer_type.needs_long_context or (imputer_type.fills_any_length and has_long_gaps)
        return self.series_task if self.series_task and needs_series else self._windowed_task

    def get_test_imputer(self, impute: ImputeFunction) -> Callable[[slice], Imputation]:
        """Return a function from a slice of the test windows to their imputation."""
        return partial(self.test.impute_batch, impute)

    @cached_property
    def _windowed_task(self) -> Task:
        return replace(self, series_task=None) if self.series_task else self  # so that workers are not sent the series

    def score_test(
        self,
        impute: ImputeFunction,
        on_progress: Callable[[float], None] = ignore_progress,
        checkpoint_path: Path | None = None,
        on_batch: Callable[[Imputation], None] = ignore_progress,
    ) -> Score:
        """Score the test windows. Finished batches are saved to `checkpoint_path`, and restored from it."""
        return self._score(self.test, partial(self.get_test_imputer, impute), on_progress, checkpoint_path, on_batch)

    def score_validation(self, impute: ImputeFunction, on_progress: Callable[[float], None]) -> Score:
        validation = self.fit_data.validation
        scored = ~np.isnan(validation.truth)
        held_out = HeldOutData(np.where(scored, validation.truth, validation.windows), scored, scored)
        return self._score(held_out, lambda: partial(held_out.impute_batch, impute), on_progress)

    def _score(
        self,
        held_out: HeldOutData,
        make_batch_imputer: Callable[[], Callable[[slice], Imputation]],
        on_progress: Callable[[float], None],
        checkpoint_path: Path | None = None,
        on_batch: Callable[[Imputation], None] = ignore_progress,
    ) -> Score:
        score = Score(self.units)
        if checkpoint_path:
            score.restore(checkpoint_path)
        checkpoint_seconds = score.seconds
        start_time = perf_counter() - score.seconds
        batch_starts = range(score.window_count, len(held_out.values), SCORING_BATCH_SIZE)
        for batch, imputation in impute_in_batches(make_batch_imputer(), batch_starts, on_progress):
            on_batch(imputation)
            score.add_batch(imputation, held_out.values[batch], held_out.scored[batch])
            score.seconds = perf_counter() - start_time
            if checkpoint_path and score.seconds - checkpoint_seconds > get_checkpoint_interval():
                score.save(checkpoint_path)
                checkpoint_seconds = score.seconds
        return score
