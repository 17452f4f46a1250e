"""`pypots:<Class>`: any other PyPOTS network, with its constructor's arguments as settings. None of them is tuned."""

import inspect
from functools import cache
from typing import Any

import torch
from pydantic import Field, JsonValue, create_model
from torch import Tensor, nn

from tfdbench.errors import InputError, make_unknown_name_error
from tfdbench.imputers.network import seed_generators
from tfdbench.training.batches import Batch
from tfdbench.training.settings import TrainingSettings
from tfdbench_baselines.pypots import inputs
from tfdbench_baselines.pypots.adapter import SHARED_LOOP, ModelSpec, PyPotsImputer, load_pypots_classes
from tfdbench_baselines.pypots.models import HIDDEN_ADDED

_PRETRAINED = "it downloads a pretrained model, which its settings and saved weights would not identify"
_COMPLEX = "its weights are complex, and the shared optimisers take real ones"
_TEST_STATISTIC = "it takes its statistic from the windows that it fills, so they affect each other. See `mean`"
UNSUPPORTED = {
    "Mean": _TEST_STATISTIC,
    "Median": _TEST_STATISTIC,
    "Lerp": "it has no network to train, and fills the edges of a series with 0. Use `lerp`",
    "LOCF": "it has no network to train. See `lerp`",
    "TRMF": "it factorises the data that it was fitted on, and cannot fill new windows",
    "CSAI": "its inputs come from statistics that only its own `fit` computes",
    "Koopa": "it needs a spectrum that only its own `fit` computes",
    "FiLM": _COMPLEX,
    "FEDformer": _COMPLEX,
    "TSLANet": "in training, its network gives a pretraining loss and no imputation",
    "ImputeFormer": "its arguments depend on each other. Use `imputeformer`",
    "ModernTCN": "its arguments depend on each other. Use `moderntcn`",
    "TimeLLM": _PRETRAINED,
    "GPT4TS": _PRETRAINED,
    "MOMENT": _PRETRAINED,
    "CSDI": "it needs a sampler. Use `csdi`",
    "GPVAE": "it has a loss of its own. Use `gpvae`",
    "USGAN": "it trains two networks. Use `ssgan`",
}
# Set by the data, the shared loop or the command line.
_NOT_SETTINGS = {
    "n_steps", "n_features", "batch_size", "epochs", "patience", "training_loss", "validation_metric", "optimizer",
    "num_workers", "device", "saving_path", "model_saving_strategy", "verbose",
}  # fmt: skip
# Small values for the arguments to which PyPOTS gives no default.
_DEFAULT_ARGUMENTS: dict[str, Any] = {
    "n_layers": 2, "n_encoder_layers": 2, "n_decoder_layers": 2, "n_hidden_layers": 2, "n_residual_layers": 2,
    "n_projector_hidden_layers": 1, "n_levels": 2, "n_stacks": 2, "n_groups": 1, "n_blocks": 2, "n_kernels": 2,
    "d_model": 64, "n_heads": 4, "d_k": 16, "d_v": 16, "d_ffn": 64, "d_hidden": 64, "rnn_hidden_size": 64,
    "d_embedding": 32, "d_dynamic": 32, "d_block_hidden": 32, "d_residual_hidden": 32, "d_feature_encode": 8,
    "d_temporal_decoder_hidden": 32, "d_projector_hidden": [32], "n_embeddings": 64, "dropout": 0.0,
    "attn_dropout": 0.0, "top_k": 2, "factor": 3, "moving_avg_window_size": 5, "kernel_size": 3, "patch_size": 4,
    "patch_stride": 4, "seg_len": 4, "n_seg_steps": 4, "win_size": 2, "window_size": [2], "multiscale": [1],
    "inner_size": 3, "conv_kernel": [4], "bucket_size": 2, "n_hashes": 2, "causal": False,
}  # fmt: skip


class _GenericImputer(PyPotsImputer[Any]):
    presets = {"smoke": {"steps": 20}, "long": {"steps": 10000}}
    notes = (SHARED_LOOP, HIDDEN_ADDED, "its settings are not tuned")

    def build(self, length: int, variables: int) -> nn.Module:
        try:
            return super().build(length, variables)
        except Exception as error:
            name, shape = self.spec.class_name, f"{length} steps by {variables} variables"
            raise ValueError(f"PyPOTS cannot build {name} with these settings for {shape}: {error!r}") from error

    def predict(self, known: Tensor, visible: Tensor) -> Tensor:
        # Several of these networks mix the windows of a batch, and some draw random numbers as they predict.
        filled = []
        for window in zip(known.split(1), visible.split(1), strict=True):
            with seed_generators(self.runtime.seed, self.device):
                filled.append(super().predict(*window))
        return torch.cat(filled, dim=1)


def _make_all_inputs(batch: Batch) -> dict[str, Any]:
    return inputs.make_masked_inputs(batch) | inputs.make_recurrent_inputs(batch) | inputs.make_decay_inputs(batch)


@cache
def make_imputer_type(name: str) -> type[_GenericImputer]:
    classes = load_pypots_classes()
    if name not in classes:
        raise make_unknown_name_error("PyPOTS imputer", name, classes.keys() - UNSUPPORTED.keys())
    if name in UNSUPPORTED:
        raise InputError(f"pypots:{name} does not fit the imputer contract: {UNSUPPORTED[name]}.")
    fields: dict[str, Any] = {}
    for key, parameter in inspect.signature(classes[name]).parameters.items():
        if key not in _NOT_SETTINGS:
            default = _DEFAULT_ARGUMENTS.get(key) if parameter.default in (parameter.empty, None) else parameter.default
            fields[key] = (_infer_type(default), Field(default, description=f"An argument of PyPOTS's {name}."))
    attributes = {
        "__doc__": f"PyPOTS's {name}.",
        "settings_type": create_model(f"{name}Settings", __base__=TrainingSettings, **fields),
        "spec": ModelSpec(
            name, lambda settings: settings.model_dump(include=set(fields)), _make_all_inputs, hidden_loss=True
        ),
    }
    return type(f"PyPots{name}", (_GenericImputer,), attributes)


def _infer_type(default: object) -> Any:
    if isinstance(default, bool | str):
        return type(default)
    return int | float if isinstance(default, int | float) else JsonValue  # PyPOTS writes some rates as 0
