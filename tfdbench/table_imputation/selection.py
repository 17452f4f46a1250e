"""Which imputers `impute` tries on a table, and with what settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfdbench.imputers.contract import Imputer, Runtime, TableSize
from tfdbench.imputers.registry import get_public_name, group_overrides_by_imputer, load_imputer_type
from tfdbench.options import AUTO_IMPUTER, ImputeOptions
from tfdbench.progress import ProgressCallback, ignore_progress
from tfdbench.table_imputation.arrangement import Arrangement
from tfdbench.table_imputation.candidate import Candidate, Encoding
from tfdbench.training.devices import resolve_device
from tfdbench.windows import SeriesSet

BASELINE_IMPUTER = "lerp"
LONG_GAP_IMPUTER = "spectral"  # it also correlates the draws of different cells
DEFAULT_IMPUTER = "spectral-boost"
NETWORK_IMPUTERS = ("gaussian", "tfd-fast")
MIN_AUTO_VALUES = 100
MAX_MIXED_CELLS = 2_000_000
MIN_SHORT_SERIES_COUNT = 30
MAX_SHORT_SERIES_STEPS = 200
MIN_DAYS_FOR_TIME_OF_DAY = 7


def list_auto_imputers(series: SeriesSet, options: ImputeOptions) -> list[str]:
    """Return the candidates of `auto`, with the one that is preferred on weak evidence last."""
    if series.observed.sum() < MIN_AUTO_VALUES:
        return [BASELINE_IMPUTER]
    has_many_short_series = (
        series.spans.size >= MIN_SHORT_SERIES_COUNT and np.median(series.spans.lengths) <= MAX_SHORT_SERIES_STEPS
    )
    if has_many_short_series and series.observed.mean() < 0.5:
        return [BASELINE_IMPUTER, *NETWORK_IMPUTERS]
    names = [BASELINE_IMPUTER, LONG_GAP_IMPUTER, DEFAULT_IMPUTER]
    if series.values.size > MAX_MIXED_CELLS:  # the correction has enough data, and a second solve would double the time
        names.remove(LONG_GAP_IMPUTER)
    return [*NETWORK_IMPUTERS[-1:], *names] if options.preset == "long" or options.budget else names


def make_candidates(
    names: Sequence[str],
    arrangement: Arrangement,
    encoding: Encoding,
    window: int,
    options: ImputeOptions,
    on_progress: ProgressCallback,
) -> list[Candidate]:
    """Return unfitted candidates. Making them all first rejects a bad setting before any training."""
    series = arrangement.series
    value_count = int(series.observed.sum())
    size = TableSize(value_count, max(1, value_count * window / len(series.values)))
    imputer_types = {get_public_name(name): load_imputer_type(name) for name in names}
    configurable_types = imputer_types
    if options.settings and options.imputer == AUTO_IMPUTER:  # a setting is valid whichever of them this table needs
        others = (LONG_GAP_IMPUTER, DEFAULT_IMPUTER, *NETWORK_IMPUTERS)
        configurable_types = imputer_types | {name: load_imputer_type(name) for name in others}
    user_overrides = group_overrides_by_imputer(options.settings, configurable_types)
    time_of_day = arrangement.time_of_day
    day_count = 0 if time_of_day is None else np.count_nonzero(np.diff(time_of_day) < 0)
    candidates = []
    for name, imputer_type in imputer_types.items():
        overrides = imputer_type.get_table_overrides(options.preset, size) | dict(imputer_type.point_estimate_overrides)
        settings = imputer_type.configure(options.preset, overrides | user_overrides[name])
        imputer = imputer_type(settings, make_runtime(imputer_type, options, partial(on_progress, f"fit {name}")))
        has_time_of_day = bool(day_count >= MIN_DAYS_FOR_TIME_OF_DAY) and not imputer_type.fills_any_length
        candidates.append(
            Candidate(
                name=name, imputer=imputer, encoding=replace(encoding, has_time_of_day=has_time_of_day), window=window
            )
        )
    return candidates


def make_runtime(
    imputer_type: type[Imputer[Any]], options: ImputeOptions, on_progress: Callable[[float], None] = ignore_progress
) -> Runtime:
    device = "cpu" if imputer_type.fills_any_length else resolve_device(options.device)  # resolving it loads torch
    return Runtime(options.seed, device, options.budget, on_progress)
