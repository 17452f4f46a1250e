"""Tasks from windows that are already split, for any pattern and rate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tfdbench.arrays import Floats, Mask
from tfdbench.catalogue import PATTERNS
from tfdbench.imputers.contract import TrainingData
from tfdbench.imputers.scaling import Scaler
from tfdbench.protocol.masks import MaskRequest, make_mask
from tfdbench.protocol.splits import Fold
from tfdbench.protocol.task import FitData, HeldOutData, Task
from tfdbench.windows import MAX_GAP_PATTERN_CELLS

VALIDATION_RATES = (0.1, 0.5, 0.9)  # fixed, so that one fit serves whichever rates are requested
TRAINING_RATES = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
MAX_TRAINING_PATTERNS = 4000


@dataclass(frozen=True, kw_only=True)
class SplitData:
    dataset: str
    fold: int
    windows: Fold[Floats]
    native_gaps: Mask | None  # of the training windows
    units: Scaler
    variables: tuple[str, ...]
    is_consecutive: bool = False

    def make_tasks(
        self, pattern: str, rates: Sequence[float], make_test_mask: Callable[[float], Mask] | None = None
    ) -> list[Task]:
        fit_data = self._make_fit_data(pattern)
        tasks = []
        for rate in rates:
            request = MaskRequest(self.windows.test, [rate], self.native_gaps)
            hidden = make_test_mask(rate) if make_test_mask else make_mask(pattern, request)
            task = Task(
                dataset=self.dataset,
                pattern=pattern,
                rate=rate,
                fold=self.fold,
                fit_data=fit_data,
                test=HeldOutData(self.windows.test, hidden, hidden),
                units=self.units,
                variables=self.variables,
                is_consecutive=self.is_consecutive,
            )
            tasks.append(task)
        return tasks

    def _make_fit_data(self, pattern: str) -> FitData:
        train, validation, _ = self.windows
        gap_patterns = make_gap_patterns(pattern, train, TRAINING_RATES, self.native_gaps)
        if len(validation) < len(VALIDATION_RATES):
            validation = validation.repeat(len(VALIDATION_RATES), axis=0)
        hidden = make_mask(pattern, MaskRequest(validation, VALIDATION_RATES, self.native_gaps, stream=2))
        return FitData(TrainingData(train, gap_patterns), HeldOutData(validation, hidden, hidden).to_validation_data())


def make_gap_patterns(
    pattern: str, train: Floats, rates: Sequence[float], native_gaps: Mask | None = None
) -> Mask | None:
    """Return masks of `pattern` for training, if its gaps have a shape to learn from."""
    if not PATTERNS[pattern].has_structure:
        return None
    count = max(len(rates), min(MAX_TRAINING_PATTERNS, MAX_GAP_PATTERN_CELLS // train[0].size))
    return make_mask(pattern, MaskRequest(np.zeros((count, *train.shape[1:])), rates, native_gaps, stream=1))


def find_native_gaps(windows: Floats) -> Mask | None:
    """Return the gap masks of those windows that have any gap."""
    gaps = np.isnan(windows)
    return gaps[gaps.any(axis=(1, 2))] if gaps.any() else None
