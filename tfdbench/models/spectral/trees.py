"""Gradient-boosted trees, stored as text."""

import sys
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from tfdbench.arrays import Floats

# On macOS, torch and LightGBM each load an OpenMP runtime, and LightGBM can crash if it starts threads.
THREAD_COUNT = 1 if sys.platform == "darwin" else 0


class Trees:
    def __init__(self, booster: lightgbm.Booster) -> None:
        self._booster = booster

    @classmethod
    def fit(
        cls, features: NDArray[Any], target: Floats, tree_count: int, weights: Floats | None = None, **parameters: Any
    ) -> Trees:
        parameters |= {"verbosity": -1, "deterministic": True, "force_col_wise": True, "num_threads": THREAD_COUNT}
        dataset = lightgbm.Dataset(features, target, weight=weights, params={"bin_construct_sample_cnt": 10_000})
        return cls(lightgbm.train(parameters, dataset, tree_count))

    @classmethod
    def from_array(cls, text: NDArray[np.uint8]) -> Trees:
        try:
            return cls(lightgbm.Booster(model_str=text.tobytes().decode()))
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(str(error)) from error

    def to_array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self._booster.model_to_string().encode(), np.uint8)

    def predict(self, features: NDArray[Any]) -> Floats:
        return np.asarray(self._booster.predict(features, num_threads=THREAD_COUNT))
