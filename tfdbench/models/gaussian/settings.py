"""The training settings of the Gaussian conditional."""

from pydantic import PositiveInt

from tfdbench.training.settings import LearningRate, TrainingSettings


class GaussianSettings(TrainingSettings):
    steps: PositiveInt | None = 1500
    batch_size: PositiveInt = 8
    learning_rate: LearningRate = 3e-2
