"""Array types. Windows are `[window, time, variable]`, with NaN where a value is unknown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
NamedArrays = dict[str, NDArray[Any]]
