"""The table of PyPOTS's point imputers.

The defaults are the `quick` preset, chosen on validation data. TFD's paper gives no sizes for its baselines, so
`paper` has those that TSI-Bench tuned on PhysioNet, with its 100 epochs. It has none for ModernTCN,
ImputeFormer and HELIX, whose `paper` sizes are ours.
"""

from pydantic import NonNegativeInt, PositiveInt

from tfdbench.training.settings import DropoutRate, EvenWidth, LearningRate, TrainingSettings
from tfdbench_baselines.pypots import inputs
from tfdbench_baselines.pypots.adapter import SHARED_LOOP, ModelSpec, PyPotsImputer

_TSI_BENCH_LENGTH = {"steps": None, "epochs": 100, "batch_size": 32, "schedule": "constant", "validations": 100}
_TSI_BENCH_OPTIMISER = {"optimiser": "adam", "weight_decay": 0.0, "clip_norm": None}
TSI_BENCH = _TSI_BENCH_LENGTH | _TSI_BENCH_OPTIMISER
TRAINED_ON_HIDDEN = "trained on the hidden cells; PyPOTS 1.5 scores only the visible ones"
NO_MASK_INPUT = "PyPOTS gives it no mask, so it cannot tell a gap from a value at the mean"
HIDDEN_ADDED = "the MAE of the hidden cells is added to its loss"


class BritsSettings(TrainingSettings):
    batch_size: PositiveInt = 64
    learning_rate: LearningRate = 1e-2
    validations: NonNegativeInt = 10
    hidden: PositiveInt = 128
    """Width of the recurrent state."""


class Brits(PyPotsImputer[BritsSettings]):
    """BRITS (Cao et al. 2018): a bidirectional recurrent network."""

    settings_type = BritsSettings
    presets = {
        "smoke": {"steps": 60, "hidden": 32, "validations": 1},
        "long": {"steps": 15000},
        "paper": TSI_BENCH | {"hidden": 1024, "learning_rate": 1.3e-4},
    }
    notes = (SHARED_LOOP, HIDDEN_ADDED)
    spec = ModelSpec(
        "BRITS", lambda settings: {"rnn_hidden_size": settings.hidden}, inputs.make_recurrent_inputs, hidden_loss=True
    )


class SaitsSettings(TrainingSettings):
    steps: PositiveInt | None = 8000
    validations: NonNegativeInt = 10
    layers: PositiveInt = 1
    """Layers in each of the two attention blocks."""
    heads: PositiveInt = 4
    """Attention heads. The model's width is heads x key_width."""
    key_width: EvenWidth = 16
    """Width of each head's queries and keys."""
    value_width: PositiveInt = 16
    """Width of each head's values."""
    feed_forward: PositiveInt = 128
    """Hidden width of the feed-forward layers."""
    dropout: DropoutRate = 0.0
    """Dropout outside attention."""
    attention_dropout: DropoutRate = 0.0
    """Dropout on the attention weights."""


class Saits(PyPotsImputer[SaitsSettings]):
    """SAITS (Du et al. 2023): self-attention along time."""

    settings_type = SaitsSettings
    presets = {
        "smoke": {"steps": 200, "validations": 1},
        "long": {"steps": 120000},
        "paper": TSI_BENCH
        | {"layers": 3, "heads": 8, "key_width": 128, "value_width": 256, "feed_forward": 512}
        | {"dropout": 0.2, "attention_dropout": 0.1, "learning_rate": 1e-4},
    }
    notes = (SHARED_LOOP,)
    spec = ModelSpec(
        "SAITS",
        lambda settings: {
            "n_layers": settings.layers,
            "n_heads": settings.heads,
            "d_model": settings.heads * settings.key_width,  # PyPOTS would replace any other value with this
            "d_k": settings.key_width,
            "d_v": settings.value_width,
            "d_ffn": settings.feed_forward,
            "dropout": settings.dropout,
            "attn_dropout": settings.attention_dropout,
        },
        inputs.make_masked_inputs,
    )


class TimesNetSettings(TrainingSettings):
    steps: PositiveInt | None = 4000
    validations: NonNegativeInt = 10
    layers: PositiveInt = 2
    """Blocks."""
    periods: PositiveInt = 2
    """Periods that each block folds the series by."""
    channels: EvenWidth = 64
    """Width of the network."""
    feed_forward: PositiveInt = 64
    """Hidden width of each block."""
    kernels: PositiveInt = 2
    """Kernel sizes in each inception layer."""
    dropout: DropoutRate = 0.0
    """Dropout on the input embedding."""


class TimesNet(PyPotsImputer[TimesNetSettings]):
    """TimesNet (Wu et al. 2023): 2-D convolutions over the series folded by its periods."""

    settings_type = TimesNetSettings
    presets = {
        "smoke": {"steps": 200, "layers": 1, "channels": 32, "feed_forward": 32, "validations": 1},
        "long": {"steps": 60000},
        "paper": TSI_BENCH
        | {"layers": 3, "periods": 3, "channels": 128, "feed_forward": 512, "kernels": 5}
        | {"dropout": 0.0, "learning_rate": 2.2e-3},
    }
    notes = (SHARED_LOOP, TRAINED_ON_HIDDEN, NO_MASK_INPUT)
    spec = ModelSpec(
        "TimesNet",
        lambda settings: {
            "n_layers": settings.layers,
            "top_k": settings.periods,
            "d_model": settings.channels,
            "d_ffn": settings.feed_forward,
            "n_kernels": settings.kernels,
            "dropout": settings.dropout,
            "apply_nonstationary_norm": False,  # when on, it returns the visible cells normalised
        },
        inputs.make_masked_inputs,
        own_loss=False,
        hidden_loss=True,
        mixes_windows=True,
    )


class ModernTcnSettings(TrainingSettings):
    steps: PositiveInt | None = 6000
    learning_rate: LearningRate = 1e-2
    validations: NonNegativeInt = 10
    layers: PositiveInt = 1
    """Blocks."""
    patch: PositiveInt = 1
    """Time steps in a patch."""
    channels: PositiveInt = 4
    """Width of the network, for each variable."""
    expansion: PositiveInt = 1
    """Hidden width of the feed-forward layers, as a multiple of channels."""
    reach: PositiveInt = 6
    """Patches that the large kernel spans on each side."""
    dropout: DropoutRate = 0.0
    """Dropout in the blocks."""


class ModernTcn(PyPotsImputer[ModernTcnSettings]):
    """ModernTCN (Luo and Wang 2024): large-kernel convolutions along time, and mixing across variables."""

    settings_type = ModernTcnSettings
    presets = {
        "smoke": {"steps": 100, "validations": 1},
        "long": {"steps": 72000},
        "paper": TSI_BENCH | {"channels": 64, "reach": 25, "dropout": 0.1, "learning_rate": 1e-3},
    }
    notes = (SHARED_LOOP, TRAINED_ON_HIDDEN, NO_MASK_INPUT)
    spec = ModelSpec(
        "ModernTCN",
        lambda settings: {
            "patch_size": settings.patch,
            "patch_stride": settings.patch,
            "downsampling_ratio": 2,  # between stages, and there is only one
            "ffn_ratio": settings.expansion,
            "num_blocks": [settings.layers],
            "large_size": [2 * settings.reach + 1],
            "small_size": [3],
            "dims": [settings.channels],
            "backbone_dropout": settings.dropout,
            "head_dropout": 0.0,
            "use_multi_scale": False,  # when on, the head is sized for upsampling that never happens
            "apply_nonstationary_norm": False,
        },
        inputs.make_masked_inputs,
        own_loss=False,
        hidden_loss=True,
    )


class ImputeFormerSettings(TrainingSettings):
    steps: PositiveInt | None = 3500
    batch_size: PositiveInt = 8
    learning_rate: LearningRate = 3e-2
    validations: NonNegativeInt = 4
    layers: PositiveInt = 1
    """Pairs of attention layers, one along time and one across variables."""
    heads: PositiveInt = 2
    """Attention heads along time. The network's width is heads x (value_width + position_width)."""
    value_width: PositiveInt = 8
    """Width of the embedding of a cell's value, for each head."""
    position_width: PositiveInt = 8
    """Width of the learned embedding of a cell's position, for each head."""
    rank: PositiveInt = 8
    """Projections through which the time steps attend to each other."""
    feed_forward: PositiveInt = 32
    """Hidden width of the layers across variables."""
    dropout: DropoutRate = 0.0
    """Dropout in the layers along time."""


class ImputeFormer(PyPotsImputer[ImputeFormerSettings]):
    """ImputeFormer (Nie et al. 2024): low-rank attention along time and across variables."""

    settings_type = ImputeFormerSettings
    presets = {
        "smoke": {"steps": 100, "validations": 1},
        "long": {"steps": 48000},
        "paper": TSI_BENCH
        | {"layers": 3, "heads": 4, "position_width": 24, "feed_forward": 256, "dropout": 0.1, "learning_rate": 1e-3},
    }
    notes = (SHARED_LOOP, "PyPOTS 1.5 leaves out its paper's Fourier loss", NO_MASK_INPUT)
    spec = ModelSpec(
        "ImputeFormer",
        lambda settings: {
            "n_layers": settings.layers,
            "d_input_embed": settings.heads * settings.value_width,
            "d_learnable_embed": settings.heads * settings.position_width,
            "d_proj": settings.rank,
            "d_ffn": settings.feed_forward,
            "n_temporal_heads": settings.heads,
            "dropout": settings.dropout,
        },
        inputs.make_masked_inputs,
    )


class HelixSettings(TrainingSettings):
    steps: PositiveInt | None = 3000
    batch_size: PositiveInt = 4
    learning_rate: LearningRate = 1.5e-2
    layers: PositiveInt = 1
    """Encoder layers, each with attention along time and across variables."""
    heads: PositiveInt = 2
    """Attention heads. The network's width is heads x head_width."""
    head_width: PositiveInt = 16
    """Width of each head."""
    position_width: EvenWidth = 16
    """Width of the encoding of a cell's time step."""
    variable_width: PositiveInt = 16
    """Width of the learned embedding of a cell's variable."""
    dropout: DropoutRate = 0.0
    """Dropout in the layers."""


class Helix(PyPotsImputer[HelixSettings]):
    """HELIX (ICML 2026): attention along time and across variables, with a learned identity for each variable."""

    settings_type = HelixSettings
    presets = {
        "smoke": {"steps": 250, "batch_size": 2, "head_width": 8},
        "long": {"steps": 15000},
        "paper": TSI_BENCH | {"layers": 2, "heads": 8, "head_width": 32, "dropout": 0.1, "learning_rate": 1e-3},
    }
    notes = (SHARED_LOOP,)
    spec = ModelSpec(
        "HELIX",
        lambda settings: {
            "n_layers": settings.layers,
            "n_heads": settings.heads,
            "d_model": settings.heads * settings.head_width,
            "d_pe": settings.position_width,
            "d_feature_embed": settings.variable_width,
            "dropout": settings.dropout,
        },
        inputs.make_masked_inputs,
    )
