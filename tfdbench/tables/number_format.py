"""How a column writes its numbers, so that a fill can be written the same way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tfdbench.arrays import Floats

TEXT_DTYPE = pd.StringDtype("pyarrow")
MAX_FIXED_DECIMALS = 9  # more decimals than this come from printing floats in full


@dataclass(frozen=True)
class NumberFormat:
    decimals: int | None = None  # None: as many as a value needs
    mark: str = "."
    prefix: str = ""
    suffix: str = ""
    width: int = 1  # to which leading zeros pad a number

    def round_values(self, values: Floats) -> Floats:
        if self.decimals is None or self.decimals > MAX_FIXED_DECIMALS:
            return values
        return np.round(values, self.decimals) + 0.0  # never -0

    def format_values(self, values: Floats) -> list[str]:
        precision = "12g" if self.decimals is None or self.decimals > MAX_FIXED_DECIMALS else f"{self.decimals}f"
        template = f"{self.prefix}{{:0{self.width}.{precision}}}{self.suffix}"
        return [
            template.format(value).replace(".", self.mark) for value in self.round_values(values.astype(float)).tolist()
        ]
