"""The built-in data sets and the missingness patterns, by name. Functions are named, so that NumPy is not loaded."""

from typing import NamedTuple


class Dataset(NamedTuple):
    description: str
    task_builder: str  # "module:function"
    suite: str = ""  # a report gives each suite its own tables


class Pattern(NamedTuple):
    description: str
    mask_function: str  # "module:function"
    has_structure: bool  # whether its gaps have a shape that training can learn from
    crosses_windows: bool = False


DATASETS = {
    "physionet": Dataset(
        "3,997 ICU stays, 48 hours by 35 variables (PhysioNet 2012)",
        "tfdbench.protocol.task_builders:build_physionet_tasks",
    ),
    "airquality": Dataset(
        "a year of hourly PM2.5 at 36 Beijing stations; `point` is its own gaps, and has no rates or folds",
        "tfdbench.protocol.task_builders:build_air_quality_tasks",
    ),
    "tsi-etth1": Dataset(
        "TSI-Bench's ETTh1: 48 hours by 7 variables; no folds", "tfdbench.protocol.tsi_bench:build_etth1_tasks", "tsi"
    ),
    "tsi-beijing": Dataset(
        "TSI-Bench's Beijing air quality: 24 hours by 132 variables; no folds",
        "tfdbench.protocol.tsi_bench:build_beijing_tasks",
        "tsi",
    ),
    "synthetic": Dataset(
        "1,000 built-in windows, 32 steps by 6 variables; needs no download",
        "tfdbench.protocol.task_builders:build_synthetic_tasks",
    ),
}
PATTERNS = {
    "point": Pattern("single cells, at random", "tfdbench.protocol.masks:hide_points", has_structure=False),
    "block": Pattern("runs of steps in one variable", "tfdbench.protocol.masks:hide_blocks", has_structure=True),
    "blackout": Pattern("runs of steps in all variables", "tfdbench.protocol.masks:hide_blackouts", has_structure=True),
    "subsequence": Pattern(
        "runs of three quarters of a window", "tfdbench.protocol.masks:hide_subsequences", has_structure=True
    ),
    "square": Pattern("6 steps by 6 adjacent variables", "tfdbench.protocol.masks:hide_squares", has_structure=True),
    "value": Pattern(
        "single cells, high values more often", "tfdbench.protocol.masks:hide_high_values", has_structure=False
    ),
    "copy": Pattern("gaps copied from the data's own", "tfdbench.protocol.masks:hide_copied_gaps", has_structure=True),
    "mixed": Pattern(
        "gaps of 1 to 400 steps, a quarter of them in all variables",
        "tfdbench.protocol.masks:hide_mixed_gaps",
        has_structure=True,
        crosses_windows=True,
    ),
}
