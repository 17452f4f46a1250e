"""The two networks of the bridge."""

from torch import Tensor, nn
from torch.nn import functional

from tfdbench.models.diffusion.embeddings import make_level_table
from tfdbench_baselines.csbi.bridge import STEPS
from tfdbench_baselines.time_denoiser import TimeDenoiser, TimeDenoiserSettings

WIDTH, BLOCK_COUNT = 16, 2


def make_backward_policy(settings: TimeDenoiserSettings, length: int, variables: int) -> TimeDenoiser:
    """CSDI's denoiser, with a leaky head that does not start at zero."""
    denoiser = TimeDenoiser(settings, length, variables, STEPS)
    denoiser.branch.write[1], denoiser.branch.write[2] = nn.LeakyReLU(0.1), nn.Linear(settings.channels, 1)
    return denoiser


class ForwardPolicy(nn.Module):
    """Unconditional, and 0 at the start. A small residual network stands in for the released U-Net."""

    def __init__(self) -> None:
        super().__init__()
        self.step_table = nn.Buffer(make_level_table("de", 2 * WIDTH, STEPS), persistent=False)
        self.read, self.write = nn.Conv2d(1, WIDTH, 3, padding=1), nn.Conv2d(WIDTH, 1, 1)
        self.of_step = nn.ModuleList(nn.Linear(2 * WIDTH, 2 * WIDTH) for _ in range(BLOCK_COUNT))
        self.blocks = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(BLOCK_COUNT))
        for weight in self.write.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor, step: Tensor) -> Tensor:
        image = self.read(x[:, None])
        for step_projection, block in zip(self.of_step, self.blocks, strict=True):
            scale, shift = step_projection(self.step_table[step])[..., None, None].chunk(2, dim=1)
            image = image + block(functional.silu(functional.group_norm(image, 4) * (1 + scale) + shift))
        return self.write(functional.silu(functional.group_norm(image, 4)))[:, 0]
