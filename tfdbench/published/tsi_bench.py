"""Published MAEs on TSI-Bench, from the repository of HELIX (arXiv 2605.02278), at milaogou/HELIX e80afe9b."""

from itertools import product

from tfdbench.published.tfd_paper import TaskKey

SUITE = "tsi"
_CONDITIONS = ((0.1, ""), (0.5, ""), (0.9, ""), (0.5, "subsequence"), (0.5, "square"))
TASKS: list[TaskKey] = [
    (dataset, *condition) for dataset, condition in product(("tsi-etth1", "tsi-beijing"), _CONDITIONS)
]
_ROWS = {
    "Lerp": (0.197, 0.267, 0.616, 0.722, 0.527, 0.112, 0.165, 0.366, 0.358, 0.285),
    "Best of TSI-Bench's 24 networks": (0.144, 0.223, 0.507, 0.558, 0.401, 0.102, 0.144, 0.258, 0.193, 0.181),
    "HELIX": (0.128, 0.189, 0.429, 0.489, 0.372, 0.073, 0.102, 0.190, 0.166, 0.131),
}
MAE_BY_LABEL = {label: dict(zip(TASKS, errors, strict=True)) for label, errors in _ROWS.items()}
