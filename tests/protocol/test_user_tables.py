from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfdbench
from tfdbench.catalogue import PATTERNS
from tfdbench.gaps import find_runs
from tfdbench.options import Grid, TableOptions
from tfdbench.protocol.masks import MaskRequest, make_mask
from tfdbench.protocol.task_builders import load_tasks
from tfdbench.records import require_records

VALUES = np.random.default_rng(0).normal(size=(200, 24, 4))
NATIVE_GAPS = np.zeros((24, 24, 4), dtype=bool)
NATIVE_GAPS[np.arange(24), np.arange(24), :2] = True


def get_split_values(task):
    validation = task.fit_data.validation
    arrays = task.fit_data.train.windows, np.fmax(validation.windows, validation.truth), task.test.values
    return [array[..., 0] for array in arrays]


@pytest.mark.parametrize("fold", range(5))
def test_one_series_is_split_by_time_with_no_window_across_a_border(fold):
    (task,) = load_tasks(Grid(datasets=pd.DataFrame({"x": np.arange(1000.0)}), rates=0.5, folds=fold))
    train, validation, test = (set(part[~np.isnan(part)]) for part in get_split_values(task))
    assert test == set(range(800 - 200 * fold, 1000 - 200 * fold))
    assert (len(train), len(validation), len(train | validation | test)) == (700, 100, 1000)
    assert all(np.nanmax(np.diff(part)) == 1 for part in get_split_values(task))


def test_many_series_are_split_by_id():
    ids = np.arange(30).repeat(np.arange(30) + 5)
    (task,) = load_tasks(
        Grid(datasets=pd.DataFrame({"id": ids, "x": ids}), rates=0.5, folds=0, table=TableOptions(id="id"))
    )
    assert all((np.nanmin(part, axis=1) == np.nanmax(part, axis=1)).all() for part in get_split_values(task))
    assert sorted(item for part in get_split_values(task) for item in set(part[:, 0])) == list(range(30))
    assert task.test.values.shape == (6, 34, 1)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_each_pattern_hides_its_rate_of_the_observed_cells(pattern):
    values = np.where(VALUES > 1.5, np.nan, VALUES)
    hidden = make_mask(pattern, MaskRequest(values, [0.2], NATIVE_GAPS))
    assert not np.isnan(values[hidden]).any()
    assert hidden.sum() / np.isfinite(values).sum() == pytest.approx(0.2, abs=0.01)


def test_each_pattern_has_its_shape():
    point, block, blackout, value, copy, mixed = (
        make_mask(pattern, MaskRequest(VALUES, [0.2], NATIVE_GAPS))
        for pattern in ("point", "block", "blackout", "value", "copy", "mixed")
    )
    assert point[:, 1:][point[:, :-1]].mean() < 0.25 < 0.8 < block[:, 1:][block[:, :-1]].mean()
    assert block.all(axis=2).mean() < 0.01
    assert (blackout.all(axis=2) == blackout.any(axis=2)).all()
    assert VALUES[value].mean() > 0.5
    assert (copy[..., 0] == copy[..., 1]).all()
    assert not copy[..., 2:].any()
    run_lengths = find_runs(mixed.reshape(-1, 4).T).length
    assert run_lengths.min() == 1 and run_lengths.max() > 24


def test_file_is_scored_in_both_units_with_a_column_for_each_pattern(cli, tmp_path):
    walk = VALUES[..., 0].flatten().cumsum()
    pd.DataFrame({"metres": walk, "millimetres": 1000 * walk}).to_csv("walk.csv", index=False)
    result = cli(f"run --datasets {tmp_path}/walk.csv --rates 0.2 --patterns point blackout --imputers lerp")
    assert all(text in result.stdout for text in ("walk.csv 20%", "walk.csv blackout 20%", "millimetres"))
    (record,) = (item for item in require_records(Path("results")) if item.pattern == "blackout")
    assert record.variable_mae == pytest.approx(record.metrics.mae * walk.std() * np.array([1, 1000]), rel=1e-3)
    assert record.rate_achieved == record.hidden_cells / (2 * 960)
    assert str(tmp_path) not in record.model_dump_json()
    assert cli("report --no-figures").exit_code == 0


def test_edited_imputer_file_is_run_again():
    scores = []
    for name in ("Mean", "Lerp"):
        Path("plugin.py").write_text(f"from tfdbench_baselines.simple import {name} as Own")
        scores.append(tfdbench.run(VALUES.cumsum(axis=1), "plugin.py:Own", rates=0.5)["mae"].item())
    assert scores[1] < 0.6 * scores[0]


def test_air_quality_data_takes_other_patterns(real_data):
    given, block = load_tasks(Grid(datasets="airquality", rates=0.3, patterns=["point", "block"]))
    assert (given.rate, block.rate_achieved) == (None, pytest.approx(0.3, abs=0.01))
