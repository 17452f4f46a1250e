from pathlib import Path

import numpy as np
import pytest

import tfdbench
from tfdbench.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(90, 12, 2)).cumsum(axis=1)
MASK = np.broadcast_to(np.arange(12)[:, None] == 5, (40, 12, 2))
SPLIT = {"train": VALUES[:40], "validation": VALUES[40:50], "test": VALUES[50:]}


def test_own_mask_is_scored_and_the_imputations_are_saved():
    np.savez("own.npz", **SPLIT, test_mask=MASK)
    expected = (SPLIT["test"][:, 4] + SPLIT["test"][:, 6]) / 2
    expected_mae = (np.abs(expected - SPLIT["test"][:, 5]) / SPLIT["train"].std(axis=(0, 1))).mean()
    assert tfdbench.run("own.npz", "lerp")["mae"].item() == pytest.approx(expected_mae)

    scores = tfdbench.run("own.npz", ["lerp", "spectral"], settings={"draws": 3}, save_imputations="saved")
    lerp, spectral = (np.load(Path("saved", record).with_suffix(".npz")) for record in scores["record"])
    np.testing.assert_allclose(lerp["point"][:, 5], expected)
    np.testing.assert_array_equal(lerp["scored"], MASK)
    assert ("samples" in lerp, spectral["samples"].shape) == (False, (3, 40, 12, 2))


def test_split_without_a_mask_takes_rates():
    np.savez("own.npz", **SPLIT)
    assert tfdbench.run("own.npz", "lerp", rates=[0.25, 0.5])["hidden_cells"].tolist() == [240, 480]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mask": MASK}, "optionally test_mask"),
        ({"test": VALUES[50:, :5]}, "test has shape"),
        ({"train": np.full((2, 12, 2), None)}, "allow_pickle"),
        ({"test_mask": MASK.astype(float)}, "must be Boolean"),
        ({"test_mask": MASK, "test": np.where(MASK, np.nan, SPLIT["test"])}, "only cells that have a value"),
    ],
)
def test_invalid_split_names_the_cause(changes, cause):
    np.savez("own.npz", **SPLIT | changes)
    with pytest.raises(InputError, match=cause):
        tfdbench.run("own.npz", "lerp")
