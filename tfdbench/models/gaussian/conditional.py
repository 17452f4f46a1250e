"""The Gaussian conditional: the expected normal score of each cell, given the visible cells around it."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from tfdbench.arrays import Floats
from tfdbench.models import quantiles
from tfdbench.training.batches import Batch

# A solve is cubic in its cells, so a larger window is cut into tiles of at most this size.
TILE_STEPS = 48
TILE_VARIABLES = 40
TIME_SCALES = (1.5, 5.0, 16.0, 100.0)  # at the start of training, in steps
FACTORS = 12
DELAYS = 3
LIKELIHOOD_CELLS = 160
DEGREES_OF_FREEDOM = 8
MIN_VARIANCE = 1e-3


class Covariance(nn.Module):
    """A stationary covariance. At each time scale, a variable has its own process and reads shared factors.

    It reads them with several delays, so one variable can lead another.
    """

    def __init__(self, length: int, variables: int) -> None:
        super().__init__()
        self.length, self.variables = length, variables
        self.log_scales = nn.Parameter(torch.tensor(TIME_SCALES).log())
        self.loadings = nn.Parameter(0.1 * torch.randn(len(TIME_SCALES), DELAYS, variables, FACTORS))
        self.log_own = nn.Parameter(torch.full((len(TIME_SCALES), variables), -0.5))
        self.log_noise = nn.Parameter(torch.full((variables,), -0.6))
        self._matrices: tuple[Tensor, Tensor] | None = None
        self.register_load_state_dict_post_hook(  # type: ignore[no-untyped-call]
            lambda module, keys: setattr(module, "_matrices", None)
        )

    def get_cell_covariance(self, cells: Tensor) -> Tensor:
        """Return the `[..., cell, cell]` covariance of cells numbered time x variables + variable."""
        time, variable, count = cells // self.variables, cells % self.variables, self.variables
        row, column = ((time + self.length - 1) * count + variable) * count, variable - time * count**2
        indices = row[..., :, None] + column[..., None, :]
        return self._compute_lag_covariances().flatten().gather(0, indices.flatten()).view(indices.shape)

    def loss(self, scores: Tensor, observed: Tensor) -> Tensor:
        """Return the negative log likelihood of a sample of the observed cells: Student's, for robustness."""
        self._matrices = None
        cells = _sample_clustered_cells(observed)
        used = observed.flatten(1).gather(1, cells)
        covariance = self.get_cell_covariance(cells) * (used[:, :, None] * used[:, None]) + torch.diag_embed(1 - used)
        cholesky_factor = torch.linalg.cholesky(covariance)
        values = scores.flatten(1).gather(1, cells) * used
        distance = (
            torch.linalg.solve_triangular(cholesky_factor, values[..., None], upper=False).square().sum(dim=(1, 2))
        )
        data_term = (DEGREES_OF_FREEDOM + used.sum(dim=1)) / 2 * torch.log1p(distance / DEGREES_OF_FREEDOM)
        return (data_term.sum() + cholesky_factor.diagonal(dim1=1, dim2=2).log().sum()) / used.numel()

    @torch.no_grad()
    def compute_conditional_mean(self, scores: Tensor, visible: Tensor) -> Tensor:
        """Return each unknown cell's conditional mean, and each visible cell's leave-one-out mean."""
        if self._matrices is None:
            covariance = self.get_cell_covariance(torch.arange(self.length * self.variables, device=scores.device))
            self._matrices = covariance, torch.cholesky_inverse(torch.linalg.cholesky(covariance.double())).float()
        covariance, precision = self._matrices
        filled = (scores * visible).flatten(1)
        for window, is_visible in zip(filled, visible.flatten(1), strict=True):
            visible_cells, unknown = is_visible.nonzero()[:, 0], (1 - is_visible).nonzero()[:, 0]
            if len(visible_cells) < len(unknown):  # the two agree; this selects the smaller system
                rows = covariance.index_select(0, visible_cells)
                window[unknown] = (_solve(rows.index_select(1, visible_cells), window[visible_cells]) @ rows)[unknown]
            else:
                rows = precision.index_select(0, unknown)
                window[unknown] = -_solve(rows.index_select(1, unknown), rows @ window)
        return (filled - visible.flatten(1) * (filled @ precision) / precision.diagonal()).view(scores.shape)

    def _compute_lag_covariances(self) -> Tensor:
        """Return `[lag, variable, variable]` covariances. The constants let one learning rate suit every parameter."""
        device, scales, loadings = self.loadings.device, self.log_scales.exp(), 0.3 * self.loadings
        lag, delay = torch.arange(1 - self.length, self.length, device=device), torch.arange(DELAYS, device=device)
        decay = torch.exp(-(lag[:, None, None] - delay[:, None] + delay).abs() / scales[:, None, None, None])
        shared = torch.einsum("slab,sabuv->luv", decay, torch.einsum("sauf,sbvf->sabuv", loadings, loadings))
        noise = (lag == 0)[:, None] * (torch.exp(4 * self.log_noise) + MIN_VARIANCE)
        return shared + torch.diag_embed(decay[:, :, 0, 0].T @ torch.exp(4 * self.log_own) + noise)


class GaussianConditional(nn.Module):
    def __init__(self, length: int, variables: int) -> None:
        super().__init__()
        self.length, self.tile_steps = length, min(length, TILE_STEPS)
        self.groups = get_group_sizes(variables)
        self.covariances = nn.ModuleList(Covariance(self.tile_steps, size) for size in self.groups)
        self.marginals = nn.Buffer(torch.zeros(variables, len(quantiles.SCORES)))

    def fit_marginals(self, windows: Floats) -> None:
        for marginal, values in zip(self.marginals, np.moveaxis(windows, -1, 0), strict=True):
            if (observed := values[~np.isnan(values)]).size:
                marginal.copy_(torch.from_numpy(np.quantile(observed, quantiles.PROBABILITIES.numpy())))

    def loss(self, batch: Batch) -> Tensor:
        start = int(torch.randint(self.length - self.tile_steps + 1, ()))
        tiles = self._split_tiles(batch.values, batch.visible + batch.targets, start)
        return torch.stack([covariance.loss(scores, observed) for covariance, scores, observed in tiles]).sum()

    def forward(self, known: Tensor, visible: Tensor) -> Tensor:
        """Return the conditional median. Tiles overlap by about half along time, weighted towards their middle."""
        steps, max_start = self.tile_steps, self.length - self.tile_steps
        time = torch.arange(steps, device=known.device)[:, None]
        weight = torch.minimum(time + 1, steps - time) ** 2
        total, weights = torch.zeros_like(known), torch.zeros_like(known)
        for start in np.linspace(0, max_start, 1 + math.ceil(2 * max_start / steps)).round().astype(int).tolist():
            tiles = [
                covariance.compute_conditional_mean(*tile)
                for covariance, *tile in self._split_tiles(known, visible, start)
            ]
            total[:, start : start + steps] += weight * torch.cat(tiles, dim=-1)
            weights[:, start : start + steps] += weight
        return quantiles.from_scores(total / weights, self.marginals)

    def _split_tiles(self, values: Tensor, mask: Tensor, start: int) -> Iterator[tuple[Covariance, Tensor, Tensor]]:
        steps = slice(start, start + self.tile_steps)
        scores, masks = quantiles.to_scores(values[:, steps], self.marginals), mask[:, steps].split(self.groups, -1)
        return zip(self.covariances, scores.split(self.groups, -1), masks, strict=True)  # type: ignore[arg-type]


def get_group_sizes(variables: int) -> list[int]:
    """Return the sizes of the fewest equal groups of variables that each fit a tile."""
    return [len(group) for group in torch.arange(variables).tensor_split(math.ceil(variables / TILE_VARIABLES))]


def _sample_clustered_cells(observed: Tensor) -> Tensor:
    """Return `[window, cell]` indices, observed first. They cluster at random, to cover short and long lags."""
    windows, length, variables = observed.shape
    centre, by_time, by_variable = torch.rand(3, windows, 1, 1, device=observed.device)
    distance = (torch.linspace(0, 1, length, device=observed.device)[:, None] - centre).abs()
    priority = torch.rand(windows, 1, variables, device=observed.device)
    order = torch.rand_like(observed) + 16 * by_time**2 * distance + 8 * by_variable**2 * priority - 100 * observed
    return order.flatten(1).topk(min(LIKELIHOOD_CELLS, length * variables), largest=False).indices


def _solve(matrix: Tensor, vector: Tensor) -> Tensor:
    return torch.cholesky_solve(vector.double()[:, None], torch.linalg.cholesky(matrix.double()))[:, 0].float()
