"""The figures that CSDI's own loader gives."""

import gzip
import io
import tarfile

import numpy as np
import pytest

from tfdbench.datasets import airquality, physionet
from tfdbench.imputers.contract_suite import make_imputer
from tfdbench.options import Grid
from tfdbench.protocol.air_quality import make_given_gaps_task
from tfdbench.protocol.splits import split_indices
from tfdbench.protocol.task_builders import load_tasks


def test_fold_zero():
    train, validation, test = split_indices(3997, 0)
    assert (len(train), len(validation), len(test)) == (2797, 401, 799)
    assert test[:3].tolist() == [200, 2861, 610]
    assert train[:3].tolist() == [2243, 1996, 377]


def test_physionet_content(real_data):
    values = physionet.load_values()
    assert values.shape == (3997, 48, 35)
    assert np.isfinite(values).sum() == 1_308_246
    assert np.nansum(values) == pytest.approx(98_293_165.752, abs=1e-3)


def test_physionet_drops_the_three_empty_stays(real_data):
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress((real_data / "physionet/set-a.tar.gz").read_bytes()))) as tar:
        for stay in (140501, 140936, 141264):
            assert np.isnan(physionet._parse_stay(tar.extractfile(f"set-a/{stay}.txt").read())).all()


def test_air_quality_content_and_split(real_data):
    data = airquality.load_data()
    assert data.values.shape == (8759, 36)
    assert (np.isfinite(data.values).sum(), np.nansum(data.values)) == (273_553, 22_704_904)
    task = make_given_gaps_task(data)
    assert task.fit_data.train.windows.shape == (4842, 36, 36)
    assert task.test.values.shape == (82, 36, 36)
    assert np.isfinite(task.fit_data.validation.truth).sum() == 2937


def test_air_quality_provides_only_allowed_gap_patterns(real_data):
    data = airquality.load_data()
    gaps = [np.isnan(data.values[data.months == month]) for month in (2, 5, 8, 11)]
    allowed = [month[start : start + 36] for month in gaps for start in range(len(month) - 35)]
    np.testing.assert_array_equal(make_given_gaps_task(data).fit_data.train.gap_patterns, allowed)


@pytest.mark.parametrize(
    ("dataset", "fold", "rate", "hidden_cells", "mean", "lerp"),
    [
        ("physionet", 0, 0.1, 25_718, (0.7056, 1.0221), (0.3714, 0.6477)),
        ("physionet", 0, 0.5, 130_214, (0.7078, 1.0452), (0.4191, 0.7793)),
        ("physionet", 0, 0.9, 234_397, (0.7081, 1.0272), (0.5533, 0.9234)),
        ("physionet", 1, 0.1, 25_833, (0.7085, 0.9758), (0.3646, 0.6411)),
        ("airquality", 0, 0.1, 20_434, (53.1128, 67.2944), (15.2942, 27.6836)),
    ],
)
def test_mean_and_lerp_scores(real_data, dataset, fold, rate, hidden_cells, mean, lerp):
    (task,) = load_tasks(Grid(datasets=dataset, rates=rate, folds=fold))
    assert task.hidden_cells == hidden_cells
    for name, expected in (("mean", mean), ("lerp", lerp)):
        imputer = make_imputer(name)
        imputer.fit(task.fit_data.train, task.fit_data.validation)
        metrics = task.score_test(imputer.impute).compute_metrics()
        assert (metrics.mae, metrics.rmse) == pytest.approx(expected, abs=5e-5)
