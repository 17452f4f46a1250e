"""TSI-Bench's splits and masks, against BenchPOTS and PyGrinder, which define them."""

import zipfile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from tfdbench.datasets import tsi_bench
from tfdbench.errors import InputError
from tfdbench.options import Grid
from tfdbench.protocol.task_builders import load_tasks
from tfdbench.protocol.tsi_bench import BEIJING, ETTH1, sample_mask, split_frame
from tfdbench.storage import get_data_directory
from tfdbench_baselines.pypots.adapter import load_pypots_classes


@pytest.fixture(autouse=True)
def import_pypots():
    load_pypots_classes()  # importing its dependencies directly would write to the home directory


@pytest.fixture
def data_directory(real_data):
    for source in (tsi_bench.ETTH1_SOURCE, tsi_bench.BEIJING_SOURCE):
        if not (get_data_directory() / source.name / source.files[0]).is_file():
            pytest.skip(f"TFDBENCH_DATA has no {source.files[0]}")
    return get_data_directory()


@pytest.mark.parametrize("protocol", [ETTH1, BEIJING], ids=lambda protocol: protocol.dataset)
def test_split_and_scale_are_those_of_benchpots(data_directory, protocol):
    from benchpots import datasets

    if protocol is ETTH1:
        loaded = {"ETTh1": pd.read_csv(data_directory / "tables" / tsi_bench.ETTH1_FILE, index_col="date")}
        with patch("tsdb.load", return_value=loaded):
            expected = datasets.preprocess_ett("ETTh1", rate=0, n_steps=48)
    else:
        with zipfile.ZipFile(data_directory / "beijing" / tsi_bench.BEIJING_ARCHIVE) as archive:
            tables = [pd.read_csv(archive.open(name)) for name in sorted(archive.namelist()) if name.endswith(".csv")]
        with patch("tsdb.load", return_value={"X": pd.concat(tables)}):
            expected = datasets.preprocess_beijing_air_quality(rate=0, n_steps=24)
    windows, units = split_frame(protocol.load_frame(), protocol)
    for part, key in zip(windows, ("train_X", "val_X", "test_X"), strict=True):
        np.testing.assert_allclose(units.standardise(part), expected[key], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("pattern", ["point", "subsequence", "square"])
@pytest.mark.parametrize(("protocol", "shape"), [(ETTH1, (3000, 48, 7)), (BEIJING, (1000, 24, 132))])
def test_masks_have_the_statistics_of_pygrinder(protocol, shape, pattern):
    import pygrinder

    zeros = np.zeros(shape)
    np.random.seed(0)
    masked = {
        "point": lambda: pygrinder.mcar(zeros, 0.5),
        "subsequence": lambda: pygrinder.seq_missing(zeros, 0.5, {48: 36, 24: 18}[shape[1]]),
        "square": lambda: pygrinder.block_missing(zeros, protocol.square_factor, 6, 6),
    }[pattern]()

    def compute_statistics(mask):
        """Return the hidden fraction by step and by variable, and the fractions of adjacent cells that differ."""
        changes = [np.diff(mask, axis=axis).mean() for axis in (1, 2)]
        return np.concatenate([mask.mean(axis=(0, 2)), mask.mean(axis=(0, 1)), changes])

    hidden = sample_mask(protocol, pattern, 0.5, zeros, 0)
    assert hidden.mean() == pytest.approx(np.isnan(masked).mean(), abs=0.005)
    np.testing.assert_allclose(compute_statistics(hidden), compute_statistics(np.isnan(masked)), atol=0.06)


def test_training_never_sees_the_masked_cells(data_directory):
    low, high = load_tasks(Grid(datasets="tsi-etth1", rates=[0.1, 0.9]))
    assert [np.isnan(task.fit_data.train.windows).mean().round(2) for task in (low, high)] == [0.1, 0.9]
    with pytest.raises(InputError, match="has the patterns point, subsequence, square"):
        load_tasks(Grid(datasets="tsi-etth1", patterns="block"))


def test_edited_file_is_rejected(data_directory, tmp_path, monkeypatch):
    text = (data_directory / "tables" / tsi_bench.ETTH1_FILE).read_text()
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / tsi_bench.ETTH1_FILE).write_text(text.replace(",5.", ",6.", 1))
    monkeypatch.setenv("TFDBENCH_DATA", str(tmp_path))
    with pytest.raises(InputError, match="is damaged"):
        tsi_bench.load_etth1()
