"""Adam and Muon."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tfdbench.training.settings import TrainingSettings

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def make_optimisers(
    parameters: Sequence[nn.Parameter], settings: TrainingSettings, muon_dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    matrices: list[nn.Parameter] = []
    other_weights: list[nn.Parameter] = []
    for weight in (weight for weight in parameters if weight.requires_grad):
        (matrices if settings.optimiser == "muon" and is_matrix(weight) else other_weights).append(weight)
    optimisers: list[torch.optim.Optimizer] = []
    if other_weights:
        optimisers.append(torch.optim.AdamW(other_weights, weight_decay=settings.weight_decay, fused=True))
    if matrices:
        optimisers.append(Muon(matrices, settings.weight_decay, muon_dtype))
    return optimisers


def is_matrix(weight: Tensor) -> bool:
    return weight.ndim >= 2 and min(len(weight), weight[0].numel()) >= 8


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of `[matrix, row, column]` near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024): momentum whose update of each weight matrix is orthogonalised.

    torch's implementation takes only 2-D weights, one at a time. This one also takes convolutions, and batches all
    weights of one shape, which matters when the matrices are small.
    """

    def __init__(self, weights: Sequence[nn.Parameter], weight_decay: float, dtype: torch.dtype) -> None:
        self.dtype = dtype
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack(
                [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
            ).flatten(2)
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp(momentum, MOMENTUM).to(self.dtype))
            step_size = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5  # about the size of Adam's steps at this rate
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.reshape(weight.shape), alpha=step_size)
