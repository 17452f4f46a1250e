"""`gaussian`: the first stage of tfd-fast, as an imputer of its own."""

from torch import Tensor

from tfdbench.imputers.contract import TrainingData, ValidationData
from tfdbench.models.gaussian.conditional import GaussianConditional
from tfdbench.models.gaussian.grouping import GroupedImputer
from tfdbench.models.gaussian.settings import GaussianSettings
from tfdbench.training.batches import Batch


class Gaussian(GroupedImputer[GaussianSettings]):
    """The conditional median of a Gaussian copula with a learned space-time covariance."""

    settings_type = GaussianSettings
    presets = {"smoke": {"steps": 100}, "long": {"steps": 6000}}
    network: GaussianConditional

    def build(self, length: int, variables: int) -> GaussianConditional:
        return GaussianConditional(length, variables)

    def train(self, data: TrainingData, validation: ValidationData) -> int:
        self.network.fit_marginals(data.windows)
        return super().train(data, validation)

    def loss(self, batch: Batch) -> Tensor:
        return self.network.loss(batch)

    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        return self.network(known, visible)[None]
