"""Series together with the estimates that are derived from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.models.spectral.process import GaussianProcess
from tfdbench.models.spectral.seasonal import compute_profile, compute_seasonal_component
from tfdbench.models.spectral.transform import PowerTransform

GLOBAL_PROFILE_CYCLES = 50.0


@dataclass(frozen=True)
class SeriesView:
    """Each array is `[series, variable, time]`, and transformed unless stated."""

    raw_values: Floats  # standardised, but not transformed
    transform: PowerTransform
    process: GaussianProcess

    @cached_property
    def values(self) -> Floats:
        return self.transform.apply(self.raw_values)

    @cached_property
    def conditional(self) -> Floats:
        return self.process.compute_conditional_mean(self.values)

    @cached_property
    def filled(self) -> Floats:
        """`raw_values`, with the conditional median in the gaps."""
        return np.where(np.isnan(self.raw_values), self.transform.invert(self.conditional), self.raw_values)

    @cached_property
    def seasonal(self) -> Floats:
        return compute_seasonal_component(self.values, self.process.periods)

    @cached_property
    def profiles(self) -> list[Floats]:
        """The mean at the same phase, for each period."""
        return [compute_profile(self.values, period, GLOBAL_PROFILE_CYCLES) for period in self.process.periods]
