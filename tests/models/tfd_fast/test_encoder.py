import numpy as np
import pytest
import torch

from tfdbench.models.interpolation import find_neighbours
from tfdbench.models.tfd_fast.dense_encoder import DenseEncoder, VariableMixer, compute_common_level
from tfdbench.models.tfd_fast.features import compute_estimates
from tfdbench.models.tfd_fast.settings import FastSettings
from tfdbench.models.tfd_fast.sparse_encoder import SparseEncoder, locate_tokens


@pytest.fixture
def grid():
    torch.manual_seed(0)
    visible = (torch.rand(3, 10, 4) < 0.4).float()
    visible[0, :, 0] = 0
    return torch.randn(3, 10, 4) * visible, visible


def test_estimates_use_only_other_visible_cells_of_the_series(grid):
    known, visible = grid
    (line, *_, mean), _ = compute_estimates(known, visible, find_neighbours(visible))
    for window, time, variable in np.ndindex(known.shape):
        others = [t for t in range(10) if t != time and visible[window, t, variable]]
        values = known[window, others, variable].numpy()
        expected = (np.interp(time, others, values), values.mean()) if others else (0, 0)
        actual = line[window, time, variable], mean[window, time, variable]
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_token_points_at_its_visible_neighbours(grid):
    _, visible = grid
    tokens = locate_tokens(visible, 1 - visible, find_neighbours(visible))
    for cell, series, previous, following in zip(
        *(getattr(tokens, name).tolist() for name in ("cell", "series", "previous", "following")), strict=True
    ):
        same_series = [number for number in range(tokens.visible) if tokens.series[number] == series]
        assert previous - 1 == max((number for number in same_series if tokens.cell[number] < cell), default=-1)
        assert following - 1 == min((number for number in same_series if tokens.cell[number] > cell), default=-1)


def test_common_level_interpolates_over_empty_steps():
    visible = torch.tensor([[[1.0, 1], [0, 0], [0, 1], [0, 0]]])
    known = torch.tensor([[[1.0, 3], [0, 0], [0, 6], [0, 0]]])
    assert compute_common_level(known, visible).flatten().tolist() == [2, 4, 6, 6]


def test_variables_mix_within_their_group_and_time_step_only():
    mixer, impulse = VariableMixer(90), torch.zeros(2, 3, 90, 16)
    impulse[1, 2, 40, 5] = 1
    assert mixer(impulse).nonzero().tolist() == [[1, 2, variable, 5] for variable in range(30, 60)]
    torch.testing.assert_close(mixer(torch.ones_like(impulse)), torch.ones_like(impulse))


@pytest.mark.parametrize("is_dense", [False, True])
def test_cell_output_is_independent_of_other_queries(grid, is_dense):
    known, visible = grid
    encoder = (DenseEncoder(FastSettings(), 4) if is_dense else SparseEncoder(FastSettings(), 10, 4)).eval()
    torch.nn.init.normal_(encoder.write.weight, std=0.1)
    subset = (1 - visible) * (torch.rand(visible.shape) < 0.3)
    of_all, of_some = (encoder(known, visible, queried, torch.zeros_like(known)) for queried in (1 - visible, subset))
    for everything, part in zip(of_all, of_some, strict=True):
        torch.testing.assert_close(everything[subset[visible == 0] > 0], part, atol=1e-4, rtol=1e-4)
    assert (of_all.quantiles.diff() > 0).all()
