"""Tables 2, 3 and 6 of the TFD paper. Published numbers are shown separately, and never fill a measured cell."""

from itertools import product
from typing import Any, NamedTuple

TaskKey = tuple[str, float | None, str]  # data set, rate, and pattern: empty for the data set's default
Scores = dict[tuple[TaskKey, str], float]  # by task and metric

TASKS: tuple[TaskKey, ...] = (
    ("physionet", 0.1, ""),
    ("physionet", 0.5, ""),
    ("physionet", 0.9, ""),
    ("airquality", None, ""),
)
METRICS = ("mae", "rmse")


class Ablation(NamedTuple):
    """A row of Table 3. The fields are settings of TFD."""

    lam: float
    transform: str = "dft"
    embedding: str = "hp"

    @property
    def imputer(self) -> str:
        return f"tfd-{self.transform}"

    @property
    def overrides(self) -> dict[str, Any]:
        return {"lam": self.lam, "embedding": self.embedding}


def _parse_row(*values: float | None) -> Scores:
    """Key `values`, which are the MAE and RMSE of each task in turn."""
    return {key: value for key, value in zip(product(TASKS, METRICS), values, strict=False) if value is not None}


TABLE_2 = {
    "mean": _parse_row(0.714, 1.035, 0.711, 1.091, 0.710, 1.097, 50.685, 66.558),
    "lerp": _parse_row(0.372, 0.708, 0.417, 0.840, 0.565, 0.993, 15.363, 27.658),
    "brits": _parse_row(0.278, 0.693, 0.385, 0.833, 0.560, 0.975, 16.519, 26.775),
    "gpvae": _parse_row(0.469, 0.783, 0.521, 0.907, 0.642, 1.038, 23.941, 40.586),
    "ssgan": _parse_row(0.323, 0.662, 0.449, 0.852, 0.670, 1.060, 32.999, 48.951),
    "timesnet": _parse_row(0.375, 0.690, 0.453, 0.840, 0.642, 1.031, 22.685, 39.336),
    "csdi": _parse_row(0.219, 0.545, 0.307, 0.672, 0.481, 0.834, 9.670, 19.093),
    "csbi": _parse_row(0.230, 0.547, 0.310, 0.649, None, 0.834, 9.800, 19.000),
    "saits": _parse_row(0.232, 0.583, 0.315, 0.735, 0.565, 0.971, 15.424, 30.558),
    "moderntcn": _parse_row(0.351, 0.697, 0.440, 0.803, 0.647, 1.026, 24.089, 40.052),
    "lscd": _parse_row(0.211, 0.494, 0.303, 0.664, 0.479, 0.832, 9.069, 17.914),
    "tfd-dft": _parse_row(0.211, 0.451, 0.297, 0.644, 0.459, 0.812, 9.499, 18.156),
    "tfd-dct": _parse_row(0.208, 0.446, 0.296, 0.655, 0.456, 0.808, 10.586, 21.026),
    "tfd-dwt": _parse_row(0.209, 0.451, 0.297, 0.649, 0.460, 0.815, 10.069, 18.835),
}
TABLE_3 = {  # PhysioNet only
    Ablation(0.75): _parse_row(0.212, 0.495, 0.296, 0.664, 0.459, 0.812),
    Ablation(0.75, embedding="de"): _parse_row(0.214, 0.537, 0.311, 0.683, 0.478, 0.834),
    Ablation(0.75, "dwt"): _parse_row(0.209, 0.451, 0.297, 0.649, 0.460, 0.815),
    Ablation(0.75, "dct"): _parse_row(0.208, 0.446, 0.296, 0.655, 0.456, 0.808),
    Ablation(0.0): _parse_row(0.224, 0.636, 0.299, 0.665, 0.470, 0.837),
    Ablation(0.25): _parse_row(0.211, 0.451, 0.297, 0.644, 0.466, 0.827),
    Ablation(0.5): _parse_row(0.211, 0.455, 0.297, 0.659, 0.464, 0.821),
    Ablation(1.0): _parse_row(0.244, 0.508, 0.296, 0.668, 0.522, 0.856),
}
# The rows that `ablate` runs. The last is ours: the gate that the paper's text describes.
ABLATIONS = (*TABLE_3, Ablation(0.75, embedding="true-hp"))
TFD_IMPUTERS = {ablation.imputer for ablation in ABLATIONS}

PUBLISHED_PRESET = "paper"
# Table 6 chooses λ per task; others have the preset's 0.75. Keys: preset, then imputer, data set, pattern, rate.
TASK_SETTINGS: dict[str, dict[tuple[str, str, str, float | None], dict[str, Any]]] = {
    PUBLISHED_PRESET: {
        ("tfd-dft", "physionet", "point", 0.1): {"lam": 0.25},
        ("tfd-dft", "physionet", "point", 0.5): {"lam": 0.25},
        ("tfd-dct", "physionet", "point", 0.1): {"lam": 0.25},
        ("tfd-dwt", "physionet", "point", 0.1): {"lam": 0.25},
    }
}


def get_published_score(imputer: str, task: TaskKey, metric: str) -> float | None:
    return TABLE_2.get(imputer, {}).get((task, metric))


def get_best_published_score(task: TaskKey, metric: str) -> float | None:
    return min((scores[task, metric] for scores in TABLE_2.values() if (task, metric) in scores), default=None)
