"""A batch, in each of the layouts that PyPOTS's networks read."""

from typing import Any

import torch
from torch import Tensor

from tfdbench.training.batches import Batch


def make_masked_inputs(batch: Batch) -> dict[str, Any]:
    # PyPOTS's "missing_mask" is 1 where a cell is visible.
    return {"X": batch.known, "missing_mask": batch.visible, "X_ori": batch.values, "indicating_mask": batch.targets}


def make_recurrent_inputs(batch: Batch) -> dict[str, Any]:
    return {
        "forward": _make_direction_inputs(batch.known, batch.visible),
        "backward": _make_direction_inputs(batch.known.flip(1), batch.visible.flip(1)),
    }


def make_decay_inputs(batch: Batch) -> dict[str, Any]:
    """Return GRU-D's inputs: the last visible value, the time since it, and the mean that it decays to."""
    time = torch.arange(batch.values.shape[1], device=batch.values.device)[:, None]
    return _make_direction_inputs(batch.known, batch.visible) | {
        "X_filledLOCF": batch.known.gather(1, (time * batch.visible).cummax(dim=1).values.long()),
        "empirical_mean": torch.zeros_like(batch.values[0, 0]),  # the values are standardised
    }


def make_csdi_inputs(batch: Batch) -> dict[str, Any]:
    windows, length, _ = batch.values.shape
    return {
        "X_ori": batch.values.mT,
        "cond_mask": batch.visible.mT,
        "indicating_mask": batch.targets.mT,
        "observed_tp": torch.arange(length, dtype=torch.float32, device=batch.values.device).expand(windows, -1),
    }


def _make_direction_inputs(known: Tensor, visible: Tensor) -> dict[str, Tensor]:
    time = torch.arange(known.shape[1], device=known.device)[:, None]
    last_seen = (time * visible).cummax(dim=1).values
    since_seen = torch.cat([torch.zeros_like(known[:, :1]), time[1:] - last_seen[:, :-1]], dim=1)
    return {"X": known, "missing_mask": visible, "deltas": since_seen}
