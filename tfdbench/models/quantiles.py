"""A distribution as its quantiles at fixed normal scores, `[..., knot]`, joined and extended by straight lines."""

import torch
from torch import Tensor

SCORES = torch.tensor([-2.6, -1.645, -1.0, -0.45, 0.0, 0.45, 1.0, 1.645, 2.6])
PROBABILITIES = torch.special.ndtr(SCORES)
LOW, MEDIAN, HIGH = 1, 4, 7  # the knots at 5%, 50% and 95%
MAX_SCORE = 5.0  # so that an outlier has a bounded effect on its neighbours


def to_scores(values: Tensor, quantiles: Tensor) -> Tensor:
    """Return normal scores. A value that equals several knots gets the score of their middle."""
    middles = (quantiles[..., 1:] + quantiles[..., :-1]) / 2
    fractions = _clamp_fractions(0.5 + (values[..., None] - middles) / (quantiles.diff() + 1e-5))
    return (SCORES[0] + fractions @ SCORES.diff().to(values.device)).clamp(-MAX_SCORE, MAX_SCORE)


def from_scores(scores: Tensor, quantiles: Tensor) -> Tensor:
    return quantiles[..., 0] + (_get_segment_fractions(scores) * quantiles.diff()).sum(dim=-1)


def make_stratified_draws(quantiles: Tensor, draws: int) -> Tensor:
    """Return `[..., draw]` values, ascending: the middle of each of `draws` equally likely slices."""
    scores = torch.special.ndtri((torch.arange(draws, device=quantiles.device) + 0.5) / draws)
    return quantiles[..., :1] + quantiles.diff() @ _get_segment_fractions(scores).T


def compute_pinball_loss(quantiles: Tensor, truth: Tensor) -> Tensor:
    error = truth[..., None] - quantiles
    return error * (PROBABILITIES.to(error.device) - (error < 0).float())


def _get_segment_fractions(scores: Tensor) -> Tensor:
    knots = SCORES.to(scores.device)
    return _clamp_fractions((scores[..., None] - knots[:-1]) / knots.diff())


def _clamp_fractions(fractions: Tensor) -> Tensor:
    """Clamp to 0 to 1, but for the open ends of the first and last segment."""
    return torch.cat(
        [fractions[..., :1].clamp(max=1), fractions[..., 1:-1].clamp(0, 1), fractions[..., -1:].clamp(min=0)], -1
    )
