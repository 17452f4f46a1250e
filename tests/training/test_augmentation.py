import numpy as np
import torch

from tfdbench.training.augmentation import augment_windows
from tfdbench.training.batches import generate_batches


def test_augmentation_adds_no_cell_and_keeps_linear_relations():
    generator = np.random.default_rng(0)
    windows = generator.normal(size=(50, 6, 1)) * [1, 2]
    windows[generator.random(windows.shape) < 0.2] = np.nan
    plain = next(generate_batches(windows, None, 50, 0, "cpu"))
    varied = next(augment_windows(iter([plain]), np.array([[[-0.5, -1.0]]]), "cpu"))
    assert (varied.visible <= plain.visible).all()
    assert (varied.targets <= plain.targets).all()
    both = varied.values[(varied.visible + varied.targets).all(dim=2)]
    assert len(both) > 100
    torch.testing.assert_close(both[:, 1], 2 * both[:, 0])
    assert not torch.equal(varied.values, plain.values)


def test_low_outlier_does_not_shift_augmented_windows():
    batches = generate_batches(np.zeros((50, 6, 1)), None, 50, 0, "cpu")
    assert not next(augment_windows(batches, np.array([[[-80.0]]]), "cpu")).values.any()
