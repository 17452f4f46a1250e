"""The two classical baselines. PyPOTS's own would average the test set and fill a series' edges with 0."""

import numpy as np

from tfdbench.arrays import Floats, NamedArrays
from tfdbench.gaps import interpolate_gaps
from tfdbench.imputers.contract import Imputation, Imputer, Settings, TrainingData, ValidationData
from tfdbench.imputers.scaling import Scaler


class Mean(Imputer[Settings]):
    """Each variable's mean over the training windows."""

    fills_any_length = True
    mean: Floats

    def fit(self, train: TrainingData, validation: ValidationData) -> None:
        self.mean = Scaler.fit(train.windows).mean

    def impute(self, windows: Floats) -> Imputation:
        return Imputation(np.where(np.isnan(windows), self.mean, windows))

    def state(self) -> NamedArrays:
        return {"mean": self.mean}

    def restore(self, state: NamedArrays) -> None:
        self.mean = state["mean"]


class Lerp(Mean):
    """Linear interpolation that holds the first and last visible value, and uses the mean in an empty series."""

    def impute(self, windows: Floats) -> Imputation:
        return super().impute(np.ascontiguousarray(interpolate_gaps(windows.mT).mT))
