"""A monotone transform of each variable that makes its changes equally large at every level."""

from dataclasses import dataclass

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.imputers.scaling import Scaler

EXPONENTS = (1.0, 0.5, 0.01)  # the last is nearly a logarithm
MIN_PAIR_COUNT = 100
MIN_GAIN = 0.05  # in log likelihood per cell
OFFSET = 0.05  # in standard deviations, added below the minimum


@dataclass(frozen=True)
class PowerTransform:
    """z = ((x - origin)^exponent - mean) / deviation, for x above `floor`. Each field is `[variable, 1]`."""

    origin: Floats
    floor: Floats
    exponent: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, values: Floats, allow_powers: bool) -> PowerTransform:
        scaler = Scaler.fit(values.mT)
        floor = np.fmin.reduce(values, axis=(0, 2))
        origin = floor - OFFSET * scaler.deviation
        exponent = np.ones(len(floor))
        if allow_powers:
            exponent = np.array([_select_exponent(values[:, index] - origin[index]) for index in range(len(floor))])
        origin, floor = np.where(exponent == 1, 0, origin), np.where(exponent == 1, -np.inf, floor)
        scaler = Scaler.fit((values.mT - origin) ** exponent)
        return cls(*(array[:, None] for array in (origin, floor, exponent, scaler.mean, scaler.deviation)))

    def apply(self, values: Floats) -> Floats:
        result = np.maximum(values, self.floor) - self.origin
        curved = self.exponent[:, 0] != 1
        result[:, curved] **= self.exponent[curved]
        return (result - self.mean) / self.deviation

    def invert(self, transformed: Floats) -> Floats:
        result = transformed * self.deviation + self.mean
        curved = self.exponent[:, 0] != 1
        lowest = (self.floor - self.origin)[curved] ** self.exponent[curved]
        result[:, curved] = np.maximum(result[:, curved], lowest) ** (1 / self.exponent[curved])
        return result + self.origin


def _select_exponent(values: Floats) -> float:
    """Return the Box-Cox exponent under which the steps of the positive `values` are most likely."""
    previous, current = values[:, :-1], values[:, 1:]
    is_change = np.abs(current - previous) > 0  # repeated values, such as zero rain, say nothing about the scale
    if is_change.sum() < MIN_PAIR_COUNT:
        return 1.0
    previous, current = previous[is_change], current[is_change]
    mean_log = np.log(previous * current).mean() / 2
    costs = [
        np.log(np.abs(current**exponent - previous**exponent).mean() / exponent)
        + (1 - exponent) * mean_log
        + MIN_GAIN * index
        for index, exponent in enumerate(EXPONENTS)
    ]
    return EXPONENTS[int(np.argmin(costs))]
