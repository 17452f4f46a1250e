"""Settings of the whole-series imputers. The defaults are the `quick` preset."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from tfdbench.imputers.contract import Settings


class SpectralSettings(Settings):
    power_transform: bool = True
    """Take the square root or logarithm of a variable whose changes grow with its level."""
    periods: list[Annotated[int, Field(gt=2)]] | None = None
    """Seasonal periods, in steps. null takes them from the calendar or, without one, from the spectrum."""


class SamplingSettings(SpectralSettings):
    draws: int = Field(1, ge=1, le=1000)
    """Draws by conditional simulation; 1 gives the point estimate alone."""

    def dump_fit_values(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"draws"})


class BoostSettings(SpectralSettings):
    training_cells: PositiveInt = 120_000
    """Cells hidden in copies of the series, from which the correction learns."""
    trees: NonNegativeInt = 200
    """Trees of the correction."""
    leaves: int = Field(63, ge=2)
    """Leaves in each of them."""
    shrinkage: float = Field(0.15, gt=0, le=1)
    """Their learning rate."""
    regression_trees: NonNegativeInt = 50
    """Trees of each variable's regression on the others; 0 leaves only the linear regression."""
