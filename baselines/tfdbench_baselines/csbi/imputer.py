"""`csbi`, and `csbi-warmup`, which stops before there is a bridge."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from tfdbench.imputers.contract import Runtime, TrainingData, ValidationData
from tfdbench.models.diffusion.imputer import DiffusionImputer
from tfdbench.models.diffusion.samplers import CALIBRATED_START, DiffusionModel
from tfdbench.models.diffusion.schedule import LEVELS
from tfdbench.models.diffusion.settings import Level
from tfdbench.training.batches import Batch, compute_masked_mean
from tfdbench.training.settings import LearningRate, TrainingSettings
from tfdbench.training.stage import Stage
from tfdbench.training.trainer import train_stage
from tfdbench_baselines.csbi import bridge
from tfdbench_baselines.csbi.bridge import GROWTH, PRIOR_DEVIATION, STEPS, Policy
from tfdbench_baselines.csbi.policies import ForwardPolicy, make_backward_policy
from tfdbench_baselines.time_denoiser import PAPER, SHARED_SAMPLERS, SMOKE, TimeDenoiserSettings

WARM_UP_END = 0.8  # as a fraction of a time budget
# The shared samplers count 50 levels. The one at which they start stands for the prior.
_STEP_OF_LEVEL = (STEPS - 1 - 2 * (CALIBRATED_START - torch.arange(LEVELS))).clamp(max=STEPS - 1)


class Policies(nn.Module):
    def __init__(self, settings: TimeDenoiserSettings, length: int, variables: int) -> None:
        super().__init__()
        self.backward_policy, self.forward_policy = make_backward_policy(settings, length, variables), ForwardPolicy()


class _ScoreMatching[SettingsType: TimeDenoiserSettings](DiffusionImputer[SettingsType]):
    supports_cuda_graph = True
    gap_pattern_probability = 0.0
    network: Policies

    def build(self, length: int, variables: int) -> Policies:
        return Policies(self.settings, length, variables)

    def loss(self, batch: Batch) -> Tensor:
        step, noise = torch.randint(STEPS, (len(batch.values),), device=self.device), torch.randn_like(batch.values)
        z = self.get_backward_policy(batch.known, batch.visible)(
            batch.values + bridge.get_deviation(step) * noise, step
        )
        return compute_masked_mean((z + GROWTH * noise) ** 2, batch.targets)

    def get_backward_policy(self, known: Tensor, visible: Tensor) -> Policy:
        """Return the backward policy, conditioned on these windows."""
        return lambda x, step: self.network.backward_policy(x, known, visible, step)

    def make_diffusion(self, known: Tensor, visible: Tensor) -> DiffusionModel:
        policy, steps = self.get_backward_policy(known, visible), _STEP_OF_LEVEL.to(self.device)
        noise = bridge.get_deviation(steps)
        return DiffusionModel(
            torch.ones_like(noise), noise, lambda x, k: -noise[k] / GROWTH * policy(x, steps[k, None])
        )

    def predict_as_published(self, known: Tensor, visible: Tensor) -> Tensor:
        return self.sample(
            known, visible, lambda inputs, noise: bridge.sample(self.get_backward_policy(*inputs), noise)
        )


class WarmUpSettings(TimeDenoiserSettings):
    point_start: Level = 28
    point_end: Level = 16


class WarmUp(_ScoreMatching[WarmUpSettings]):
    """CSBI's warm-up alone. It is not a bridge: it is CSDI with a variance-exploding schedule."""

    settings_type = WarmUpSettings
    presets = {"smoke": SMOKE, "long": {"steps": 34000}, "paper": PAPER}
    notes = (SHARED_SAMPLERS,)


class CsbiSettings(WarmUpSettings):
    rounds: PositiveInt = 2
    """Pairs of a forward and a backward phase, after the warm-up. The other training settings are the warm-up's."""
    trajectories: PositiveInt = 16
    """Trajectories of the frozen policy in each phase."""
    phase_steps: PositiveInt = 40
    """Updates in each phase."""
    phase_batch_size: PositiveInt = 4
    """States per update."""
    forward_rate: LearningRate = 1e-6
    """The forward policy's learning rate."""
    backward_rate: LearningRate = 5e-6
    """The backward policy's learning rate."""
    average: float = Field(0.9, ge=0, lt=1)
    """Decay of the moving average of the weights, which each phase ends on."""


class States(NamedTuple):
    """Points on the trajectories of a frozen policy."""

    x: Tensor
    other: Tensor  # that policy's output
    step: Tensor
    window: Tensor  # the trajectory's number


class Csbi(_ScoreMatching[CsbiSettings]):
    """CSBI (Chen et al. 2023), reduced: a Schrödinger bridge, with a few alternating phases after its warm-up."""

    settings_type = CsbiSettings
    presets = {
        "smoke": SMOKE | {"rounds": 1, "trajectories": 2, "phase_steps": 2},
        "long": {"steps": 34000, "rounds": 3, "trajectories": 64, "phase_steps": 200},
        "paper": PAPER
        | {"rounds": 3, "trajectories": 256, "phase_steps": 200, "phase_batch_size": 32, "average": 0.99},
    }
    notes = ("reduced: far fewer alternating phases, a small forward policy, and no corrector", SHARED_SAMPLERS)

    def train(self, data: TrainingData, validation: ValidationData) -> int:
        steps = self.train_on_loss(data, validation, self.runtime.slice(0, WARM_UP_END))
        batches = self.generate_batches(data, self.settings.trajectories)
        phase_runtime = self.runtime.slice(WARM_UP_END, 1)
        pair: list[Callable[[Runtime], int]] = [self.train_forward_policy, partial(self.train_backward_policy, batches)]
        phases = pair * self.settings.rounds
        for index, phase in enumerate(phases):
            steps += phase(phase_runtime.slice(index / len(phases), (index + 1) / len(phases)))
        return steps

    def train_forward_policy(self, runtime: Runtime) -> int:
        """The trajectories run back from the prior, with nothing visible."""
        zeros = torch.zeros(self.settings.trajectories, *self.window_shape, device=self.device)
        policy = self.network.forward_policy

        def simulate_paths() -> Iterator[States]:
            for micro_batch in zeros.split(self.get_micro_batch_size()):
                yield self._collect_states(
                    PRIOR_DEVIATION * torch.randn_like(micro_batch),
                    self.get_backward_policy(micro_batch, micro_batch),
                    range(STEPS)[::-1],
                )

        def loss(states: States) -> Tensor:
            return bridge.compute_divergence_loss(
                policy, states.x, states.step, states.other, torch.ones_like(states.x)
            )

        return self._train_phase(policy, simulate_paths, loss, self.settings.forward_rate, runtime)

    def train_backward_policy(self, batches: Iterator[Batch], runtime: Runtime) -> int:
        """The trajectories run forward from training windows, with every cell diffusing."""
        batch = next(batches)

        def simulate_paths() -> Iterator[States]:
            yield self._collect_states(batch.values, self.network.forward_policy, range(STEPS))

        def loss(states: States) -> Tensor:
            windows = Batch(*(tensor[states.window] for tensor in batch))
            return bridge.compute_divergence_loss(
                self.get_backward_policy(windows.known, windows.visible),
                states.x,
                states.step,
                states.other,
                windows.targets,
            )

        return self._train_phase(
            self.network.backward_policy, simulate_paths, loss, self.settings.backward_rate, runtime
        )

    @torch.no_grad()
    def _collect_states(self, start: Tensor, policy: Policy, steps: range) -> States:
        x, z, _ = zip(*bridge.simulate_trajectory(start, policy, steps, partial(torch.randn_like, start)), strict=True)
        indices = torch.cartesian_prod(torch.tensor(steps), torch.arange(len(start))).to(self.device)
        return States(torch.cat(x), torch.cat(z), *indices.T)

    def _train_phase(
        self,
        policy: nn.Module,
        simulate_paths: Callable[[], Iterator[States]],
        loss: Callable[[States], Tensor],
        rate: float,
        runtime: Runtime,
    ) -> int:
        settings = self.settings
        start = monotonic()
        self.network.eval()
        states = States(*map(torch.cat, zip(*simulate_paths(), strict=True)))
        if runtime.budget:  # the trajectories are part of the training time
            runtime = replace(runtime, budget=max(runtime.budget - (monotonic() - start), 1e-9))
        average = AveragedModel(policy, multi_avg_fn=get_ema_multi_avg_fn(settings.average))

        def generate_states() -> Iterator[States]:
            while True:
                rows = torch.randint(len(states.x), (settings.phase_batch_size,), device=self.device)
                yield States(*(tensor[rows] for tensor in states))
                average.update_parameters(policy)

        both = nn.ModuleList([policy, average])  # so that a checkpoint holds the average too
        training = TrainingSettings(optimiser="adam", learning_rate=rate, schedule="constant", weight_decay=1e-6)
        # The loss has second derivatives, which the fused attention kernels lack.
        stage = Stage(
            network=both,
            batches=generate_states(),
            backward=lambda states: loss(states).backward(),
            settings=training,
            total_steps=settings.phase_steps,
        )
        with sdpa_kernel(SDPBackend.MATH):
            steps = train_stage(stage, runtime)
        average.update_parameters(policy)
        policy.load_state_dict(average.module.state_dict())
        return steps
