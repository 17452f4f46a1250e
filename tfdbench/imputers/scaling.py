"""Per-variable standardisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfdbench.arrays import Floats


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, windows: Floats) -> Self:
        """Use population statistics. A variable with no values has mean 0; one with no spread has deviation 1."""
        count = np.maximum(np.count_nonzero(~np.isnan(windows), axis=(0, 1)), 1)
        mean = np.nansum(windows, axis=(0, 1)) / count
        deviation = np.sqrt(np.nansum((windows - mean) ** 2, axis=(0, 1)) / count)
        # A constant such as 0.1 leaves a deviation of rounding error, not 0.
        return cls(mean, np.where(deviation > 1e-10 * np.abs(mean), deviation, 1.0))

    def standardise(self, values: Floats) -> Floats:
        return (values - self.mean) / self.deviation

    def unstandardise(self, values: Floats) -> Floats:
        return values * self.deviation + self.mean
