"""Write tiny saved models and records from synthetic data, with the outputs that they must keep giving.

Run it once per release, with that release installed: `python write_fixtures.py OUTPUT_DIRECTORY`.
It uses the public interface alone.
"""

import sys
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

import tfdbench
from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData

DIFFUSION = {"channels": 8, "level_width": 4, "time_width": 4, "variable_width": 2}
TFD = DIFFUSION | {"time_layers": 1, "feed_forward": 8}
TIME_DENOISER = DIFFUSION | {"layers": 1, "feed_forward": 8}
FAST = {"gaussian_steps": 3, "head_steps": 3, "blocks": 1, "cell_width": 8, "step_width": 8, "dense_width": 8}
SAMPLING = {"sampler": "calibrated", "draws": 3, "sample_steps": 3}
# A fixture's name is its imputer's, then any variant after a dot.
MODELS = {
    "mean": {},
    "lerp": {},
    "gaussian": {},
    "brits": {"hidden": 8},
    "saits": {"heads": 1, "key_width": 4, "value_width": 4, "feed_forward": 8},
    "timesnet": {"channels": 4, "feed_forward": 4},
    "gpvae": {"latent": 2, "hidden": 8},
    "ssgan": {"hidden": 8},
    "moderntcn": {},
    "imputeformer": {"heads": 1, "feed_forward": 8},
    "csdi": DIFFUSION | {"layers": 1},
    "lscd": TIME_DENOISER | {"spectrum_channels": 4},
    "csbi": TIME_DENOISER,
    "csbi-warmup": TIME_DENOISER,
    "tfd-dft": TFD | {"sampler": "paper"},
    "tfd-dct": TFD,
    "tfd-dwt": TFD | SAMPLING,
    "tfd-fast.sparse": FAST | {"encoder": "sparse", "draws": 3},
    "tfd-fast.dense": FAST | {"encoder": "dense", "draws": 3},
    "tfd-fast.joint": FAST | {"encoder": "dense", "draws": 3, "joint_width": 8},
}
TABLE_MODELS = {"lerp": {}, "gaussian": {}, "csdi": MODELS["csdi"], "tfd-dct": TFD, "tfd-fast": FAST}


def make_windows(count, seed):
    """Return visible values, and the values hidden from them."""
    generator = np.random.RandomState(seed)
    values = 100 + 7 * generator.normal(size=(count, 12, 3)).cumsum(axis=1)
    hidden = generator.random_sample(values.shape) < 0.3
    return np.where(hidden, np.nan, values), np.where(hidden, values, np.nan)


def make_frame():
    """Return nine days of hourly values, which is enough for the time of day to be an input."""
    values = make_windows(18, seed=3)[0].reshape(-1, 3)
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=len(values), freq="h"), ["a", "b", "c"])


def load_imputer_type(fixture_name):
    return entry_points(group="tfdbench.imputers")[fixture_name.partition(".")[0]].load()


def add_steps(name, settings):
    return settings | {"steps": 10} if "steps" in load_imputer_type(name).settings_type.model_fields else settings


def write_fixtures(directory):
    expected = {}
    for name, settings in MODELS.items():
        imputer_type = load_imputer_type(name)
        imputer = imputer_type(imputer_type.configure("smoke", add_steps(name, settings)), Runtime())
        imputer.fit(TrainingData(make_windows(20, seed=0)[0]), ValidationData(*make_windows(6, seed=1)))
        imputer.save(directory / "models" / f"{name}.safetensors")
        imputation = imputer.impute(make_windows(2, seed=2)[0])
        expected[f"models/{name}"] = imputation.point if imputation.samples is None else imputation.samples
    for name, settings in TABLE_MODELS.items():
        path = directory / "table_models" / f"{name}.safetensors"
        options = {"preset": "smoke", "settings": add_steps(name, settings), "window": 12}
        tfdbench.impute(make_frame(), name, save_model=path, **options)
        expected[f"table_models/{name}"] = tfdbench.impute(make_frame(), name, model=path).to_numpy()
    arrays = {name: np.ascontiguousarray(array) for name, array in expected.items()}
    safetensors.numpy.save_file(arrays, directory / "expected.safetensors")

    settings = {f"tfd-dct.{key}": value for key, value in (TFD | SAMPLING | {"steps": 10}).items()}
    options = {"rates": 0.5, "preset": "smoke", "results": directory / "records", "in_process": True}
    tfdbench.run(make_frame(), ["lerp", "tfd-dct"], patterns=["point", "block"], settings=settings, **options)
    tfdbench.run("synthetic", "lerp", **options)


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
