"""One adapter for PyPOTS's networks.

PyPOTS builds the network and supplies its loss, but its `fit` is never called: that hides crashes, masks a fixed
20% of cells, and has no schedule, progress or budget. The shared training loop does that job instead.
"""

import contextlib
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar
from unittest.mock import patch

import torch
from torch import Tensor, nn

from tfdbench.imputers.network import NetworkImputer
from tfdbench.training.batches import Batch, compute_masked_mean
from tfdbench.training.settings import TrainingSettings

SHARED_LOOP = "PyPOTS's network, trained by tfdbench's loop on masks that span the rates"


@dataclass(frozen=True)
class ModelSpec:
    """How PyPOTS builds, feeds and scores one model."""

    class_name: str
    arguments: Callable[[Any], dict[str, Any]]  # settings -> constructor arguments
    inputs: Callable[[Batch], dict[str, Any]]
    own_loss: bool = True
    hidden_loss: bool = False  # add the MAE of the hidden cells, for a model whose own loss never looks at them
    mixes_windows: bool = False  # its output depends on the rest of the batch, so predict one window at a time


@contextlib.contextmanager
def _silence_output() -> Iterator[None]:
    """Hide PyPOTS's banner, and its warnings about features that we do not use."""
    # The banner needs a real file with an encoding.
    with Path(os.devnull).open("w", encoding="utf-8") as sink, contextlib.redirect_stdout(sink):
        disabled = logging.root.manager.disable
        logging.disable(logging.WARNING)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            logging.disable(disabled)


@contextlib.contextmanager
def _redirect_home() -> Iterator[None]:
    """Importing PyPOTS writes `~/.pypots`, and the home directory may be read-only."""
    with tempfile.TemporaryDirectory() as directory:
        with patch.dict(os.environ, HOME=directory, USERPROFILE=directory):
            import tsdb  # noqa: F401 (the dependency of PyPOTS that writes the file)
        yield


@cache
def load_pypots_classes() -> dict[str, Any]:
    # The import takes seconds, and it must not consume seeded random numbers on the first call alone.
    with _silence_output(), _redirect_home(), torch.random.fork_rng(devices=[]):
        import pypots.imputation

    return {name: getattr(pypots.imputation, name) for name in pypots.imputation.__all__}


class PyPotsImputer[SettingsType: TrainingSettings](NetworkImputer[SettingsType]):
    spec: ClassVar[ModelSpec]

    def build(self, length: int, variables: int) -> nn.Module:
        constructor, arguments = load_pypots_classes()[self.spec.class_name], self.spec.arguments(self.settings)
        with _silence_output():
            return constructor(n_steps=length, n_features=variables, device="cpu", **arguments).model

    def loss(self, batch: Batch) -> Tensor:
        output = self.network(self.spec.inputs(batch), calc_criterion=self.spec.own_loss)
        loss = output.get("loss", 0)
        if self.spec.hidden_loss:
            loss = loss + compute_masked_mean((output["imputation"] - batch.values).abs(), batch.targets)
        return loss

    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        batch = Batch(known, visible, torch.zeros_like(visible))
        micro_batches = batch.split(1) if self.spec.mixes_windows else [batch]
        return torch.cat([self.network(self.spec.inputs(micro_batch))["imputation"] for micro_batch in micro_batches])[
            None
        ]
