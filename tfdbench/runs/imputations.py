"""A run's imputations as an `.npz` file. It holds data values, so it is kept apart from the records."""

import io
from collections.abc import Sequence

import numpy as np

from tfdbench.arrays import NamedArrays
from tfdbench.imputers.contract import Imputation
from tfdbench.protocol.task import HeldOutData

OWNER_ONLY_MODE = 0o600


def serialise_imputations(batches: Sequence[Imputation], test: HeldOutData) -> bytes:
    arrays: NamedArrays = {
        "point": np.concatenate([batch.point for batch in batches]),
        "truth": test.values,
        "scored": test.scored,
    }
    if samples := [batch.samples for batch in batches if batch.samples is not None]:
        arrays["samples"] = np.concatenate(samples, axis=1)
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()
