"""Settings of tfd-fast. The defaults are the `quick` preset, chosen on validation data."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from tfdbench.models.diffusion.samplers import CALIBRATED_START
from tfdbench.models.tfd.transforms import Transform
from tfdbench.training.settings import DropoutRate, LearningRate, TrainingSettings

DENSE_HEADS = 8


class FastSettings(TrainingSettings):
    steps: PositiveInt | None = 2000
    """Updates of the encoder. The other training settings are the encoder's too."""
    batch_size: PositiveInt = 64
    """At most this many windows per update."""
    batch_cells: PositiveInt = 6000
    """About this many observed cells per update, if that means fewer windows."""
    learning_rate: LearningRate = 1e-2
    weight_decay: NonNegativeFloat = 0.1
    encoder: Literal["auto", "sparse", "dense"] = "auto"
    """auto: dense if most of the training cells are observed."""
    blocks: PositiveInt = 3
    """Blocks in the encoder."""
    cell_width: PositiveInt = 64
    """Width of a cell's token in the sparse encoder."""
    step_width: PositiveInt = 128
    """Width of a time step's state in the sparse encoder."""
    dropout: DropoutRate = 0.1
    """Dropout on the states of the time steps in the sparse encoder."""
    dense_width: PositiveInt = Field(32, multiple_of=DENSE_HEADS)
    """Width of a cell in the dense encoder."""
    dense_repeats: PositiveInt = 3
    """The dense encoder's updates are cheaper, so it gets this many times as many."""
    joint_width: NonNegativeInt = Field(0, exclude_if=lambda width: not width)  # unused, it changes no run's identity
    """Above 0, the dense encoder has one block and a state this wide for each step, for heterogeneous variables."""
    bfloat16: bool = True
    """Train the encoder in bfloat16 where the processor has it. Imputing is always in float32."""
    gaussian_steps: NonNegativeInt = 1500
    """Updates of the Gaussian conditional; 0 disables it."""
    head_steps: NonNegativeInt = 400
    """Updates of the head; with 0, the draws of different cells are independent."""
    transform: Transform = "dct"
    """The head's frequency domain."""
    lam: float = Field(0.75, ge=0, le=1)
    """λ, the time domain's fraction of the head's noise: 1 is a time-only head, 0 a frequency-only one."""
    omega: NonNegativeFloat = 0.2
    """ω, the weight of the head's consistency loss."""
    sample_steps: int = Field(6, ge=2, le=CALIBRATED_START)
    """At most this many passes of the head for each draw."""
    draws: int = Field(100, ge=1, le=1000)
    """Draws per window; 1 gives the encoder's median alone, which is much faster."""

    def dump_fit_values(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"sample_steps", "draws"})
