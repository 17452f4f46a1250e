"""The bridge's variance-exploding process and its loss, as plain functions of a policy. Steps count from 0."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from tfdbench.models.diffusion.samplers import DrawNoise

Policy = Callable[[Tensor, Tensor], Tensor]  # z, from windows and the step of each
STEPS = 100
MIN_DEVIATION = 1e-3
PRIOR_DEVIATION = 20.0
GROWTH = math.sqrt(2 * math.log(PRIOR_DEVIATION / MIN_DEVIATION))  # g / σ
INTERVAL = 0.999 / (STEPS - 1)


def get_deviation(step: Tensor) -> Tensor:
    """Return σ, as `[step, 1, 1]`."""
    return MIN_DEVIATION * (PRIOR_DEVIATION / MIN_DEVIATION) ** (0.001 + INTERVAL * step[:, None, None])


def simulate_trajectory(
    x: Tensor, policy: Policy, steps: range, draw_noise: DrawNoise
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Take Euler steps, in either direction. Each yields the state before it, the policy there, and the next."""
    for index in steps:
        step = torch.full((len(x),), index, device=x.device)
        rate, z = GROWTH * get_deviation(step), policy(x, step)
        next_x = x + rate * (z * INTERVAL + math.sqrt(INTERVAL) * draw_noise())
        yield x, z, next_x
        x = next_x


def sample(backward: Policy, draw_noise: DrawNoise) -> Tensor:
    """Sample from the prior. The released code starts from unit noise instead."""
    for _, _, x in simulate_trajectory(PRIOR_DEVIATION * draw_noise(), backward, range(STEPS)[::-1], draw_noise):  # noqa: B007
        pass
    return x


def compute_divergence_loss(policy: Policy, x: Tensor, step: Tensor, other: Tensor, mask: Tensor) -> Tensor:
    """Return the loss of `policy` on states that the `other` one reached, with Hutchinson's divergence estimate."""
    x, probe = x.detach().requires_grad_(), torch.randn_like(x)
    z = policy(x, step)
    (vector_jacobian,) = torch.autograd.grad(GROWTH * get_deviation(step) * z, x, probe, create_graph=True)
    return INTERVAL * (mask * (z**2 / 2 + z * other + probe * vector_jacobian)).sum() / len(x)
