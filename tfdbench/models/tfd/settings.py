"""The settings of TFD."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from tfdbench.models.diffusion.embeddings import Embedding
from tfdbench.models.diffusion.settings import RecipeSettings
from tfdbench.models.tfd.transforms import Transform


class TfdSettings(RecipeSettings):
    steps: PositiveInt | None = 4500
    transform: Transform = "dct"
    """The frequency domain; the imputer's name sets it."""
    lam: float = Field(0.75, ge=0, le=1)
    """λ, the time domain's fraction of the noise."""
    omega: NonNegativeFloat = 0.2
    """ω, the weight of the consistency loss."""
    average_split: bool = True
    """Train on the expected split of the noise between the domains: the same mean gradient, with less variance."""
    embedding: Embedding = "hp"
    """The frequency branch's level embedding. hp: as the authors released it; true-hp: as described; de: CSDI's."""
    time_layers: PositiveInt = 4
    """Blocks in the time branch."""
    frequency_layers: PositiveInt = 1
    """Blocks in the frequency branch."""

    def list_departures(self) -> list[str]:
        notes = super().list_departures()
        if self.average_split:
            notes.append(f"average_split=True is not the published method. {self.get_description('average_split')}")
        return notes

    @model_validator(mode="after")
    def _validate_split(self) -> Self:
        # The weight would multiply the variance of the drawn split by up to a million.
        if self.velocity_loss and not self.average_split:
            raise ValueError("average_split=false requires velocity_loss=false")
        return self
