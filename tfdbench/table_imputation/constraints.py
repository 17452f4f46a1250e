"""The values that a column can plausibly take, detected from its observed values or given by the user."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tfdbench.arrays import Floats, Indices
from tfdbench.errors import make_unknown_name_error
from tfdbench.options import ImputeOptions
from tfdbench.table_imputation.cells import Cells
from tfdbench.windows import SeriesSet

MIN_EVIDENCE = 20  # observed values
MAX_CODE_COUNT = 12
MIN_VALUES_PER_CODE = 8
MAX_RESET_FRACTION = 0.005
MIN_SATURATED_FRACTION = 0.02
NATURAL_LIMITS = (1.0, 100.0)
MIN_NIGHTS = 7
FULL_TURN = 360.0


class Constraint(BaseModel, frozen=True):
    low: float | None = None
    high: float | None = None
    is_whole: bool = False
    codes: list[float] = []  # the only values that occur
    is_cumulative: bool = False
    is_circular: bool = False  # in degrees
    zero_minutes: list[int] = []  # the minutes of the day at which it is always 0

    def subtract(self, first: Floats, second: Floats) -> Floats:
        difference = first - second
        return (difference + FULL_TURN / 2) % FULL_TURN - FULL_TURN / 2 if self.is_circular else difference

    def apply(self, estimates: Floats, cells: Cells, values: Floats, time_of_day: Floats | None) -> Floats:
        """Return plausible `[..., cell]` estimates for `cells`, which are in the column with these `values`."""
        if self.is_cumulative:
            estimates = _make_monotonic(estimates, cells, values)
        if self.zero_minutes and time_of_day is not None:
            estimates = np.where(np.isin(_get_minutes(time_of_day[cells.step]), self.zero_minutes), 0, estimates)
        if self.codes:
            codes = np.array(self.codes)
            estimates = codes[np.searchsorted((codes[1:] + codes[:-1]) / 2, estimates)]
        if self.is_whole:
            estimates = estimates.round()
        if self.is_circular:
            return estimates % FULL_TURN
        return estimates.clip(-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)


def detect_constraint(series: SeriesSet, column: int, time_of_day: Floats | None) -> Constraint:
    steps = np.flatnonzero(series.observed[:, column])
    values = series.values[steps, column]
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 1:
        return Constraint(codes=distinct.tolist())
    low = 0.0 if distinct[0] >= 0 else None
    if len(values) < MIN_EVIDENCE:
        return Constraint(low=low)
    is_whole = bool((distinct == distinct.round()).all())
    changes = np.diff(values)[np.diff(np.searchsorted(series.spans.ends, steps, side="right")) == 0]
    is_cumulative = bool((changes > 0).sum() >= MIN_EVIDENCE / 2 and (changes < 0).mean() <= MAX_RESET_FRACTION)
    if len(distinct) <= MAX_CODE_COUNT and len(values) >= MIN_VALUES_PER_CODE * len(distinct) and not is_cumulative:
        return Constraint(codes=distinct.tolist())
    if _is_direction(distinct, counts, changes):
        return Constraint(is_circular=True, is_whole=is_whole)
    is_saturated = counts[[0, -1]] >= max(3, MIN_SATURATED_FRACTION * len(values), 3 * np.median(counts))
    high = next((limit for limit in NATURAL_LIMITS if low == 0 and 0.95 * limit <= distinct[-1] <= limit), None)
    return Constraint(
        low=distinct[0] if is_saturated[0] else low,
        high=None if is_cumulative else distinct[-1] if is_saturated[1] else high,
        is_whole=is_whole,
        is_cumulative=is_cumulative,
        zero_minutes=[] if time_of_day is None else _find_zero_minutes(values, time_of_day[steps]),
    )


def apply_user_constraints(constraints: list[Constraint], names: list[str], options: ImputeOptions) -> list[Constraint]:
    """Replace what was detected. In a wide arrangement, a variable's name covers it in every series."""
    constraints = list(constraints)

    def find_columns(name: str) -> list[int]:
        matches = [index for index, column in enumerate(names) if column == name or column.startswith(f"{name} [")]
        if not matches:
            raise make_unknown_name_error("variable", name, names)
        return matches

    for name, (low, high) in options.bounds.items():
        for index in find_columns(name):
            changes: dict[str, Any] = {"low": low, "high": high, "is_circular": False, "codes": [], "zero_minutes": []}
            constraints[index] = constraints[index].model_copy(update=changes)
    for name in options.circular:
        for index in find_columns(name):
            constraints[index] = Constraint(is_circular=True, is_whole=constraints[index].is_whole)
    return constraints


def _is_direction(distinct: Floats, counts: Indices, changes: Floats) -> bool:
    """Return whether the values fill both ends of 0 to 360, and pass between them by small turns."""
    spans_circle = 0 <= distinct[0] <= 15 and FULL_TURN - 15 <= distinct[-1] <= FULL_TURN
    if not spans_circle or counts.max() > 0.3 * counts.sum():
        return False
    sizes = np.abs(changes)
    return bool((sizes > 0.75 * FULL_TURN).sum() > (np.abs(sizes - FULL_TURN / 2) < FULL_TURN / 8).sum())


def _find_zero_minutes(values: Floats, time_of_day: Floats) -> list[int]:
    minutes = _get_minutes(time_of_day)
    counts = np.bincount(minutes)
    nonzero_counts = np.bincount(minutes, values != 0)
    is_sampled = counts >= MIN_NIGHTS
    has_daytime = (nonzero_counts[is_sampled] > 0.7 * counts[is_sampled]).any()  # unlike rain, which is mostly 0
    return np.flatnonzero(is_sampled & (nonzero_counts == 0)).tolist() if has_daytime else []


def _get_minutes(time_of_day: Floats) -> Indices:
    return (time_of_day * 1440).round().astype(np.int64) % 1440


def _make_monotonic(estimates: Floats, cells: Cells, values: Floats) -> Floats:
    """Keep estimates non-decreasing and between their gap's neighbours, unless the meter was reset in that gap."""
    before = np.where(cells.has_before, values[cells.start - 1], -np.inf)
    after = np.where(cells.has_after, values[np.minimum(cells.end, len(values) - 1)], np.inf)
    clipped = np.minimum(np.maximum(estimates, before), after)
    monotonic = pd.DataFrame(np.atleast_2d(clipped).T).groupby(cells.gap_index).cummax().to_numpy().T
    return np.where(before <= after, monotonic.reshape(estimates.shape), estimates)
