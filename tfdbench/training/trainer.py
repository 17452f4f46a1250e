"""The trainers that run the stages of every network, baseline or not. Importing this does not load torch."""

import math
from dataclasses import dataclass
from statistics import median
from time import monotonic
from typing import TYPE_CHECKING, Any

from tfdbench.imputers.contract import Runtime
from tfdbench.training.checkpoints import CheckpointStore, get_checkpoint_interval

if TYPE_CHECKING:
    from tfdbench.training.stage import Stage

GPU_CHECK_STEPS = 50  # reading a number synchronises with the GPU, so divergence is checked only this often
DRY_RUN_SECONDS = 1.0
DRY_RUN_STEPS = 30


def train_stage(stage: Stage[Any], runtime: Runtime) -> int:
    """Train the stage's network in place with the runtime's trainer, and return the number of updates."""
    return (runtime.trainer or StandardTrainer()).run_stage(stage, runtime)


@dataclass(frozen=True)
class StandardTrainer:
    checkpoints: CheckpointStore | None = None

    def run_stage(self, stage: Stage[Any], runtime: Runtime) -> int:
        state = stage.start(runtime.device)
        if self.checkpoints and (checkpoint := self.checkpoints.begin_stage()):
            state.restore(checkpoint)
        checkpoint_interval = get_checkpoint_interval() if self.checkpoints else math.inf
        start_time = monotonic() - state.seconds
        checkpoint_seconds = state.seconds
        while state.progress < 1:
            state.update_weights()
            state.seconds = monotonic() - start_time
            progress = state.seconds / runtime.budget if runtime.budget else state.step / stage.total_steps
            state.progress = min(1.0, progress)
            is_checkpoint_due = state.progress == 1 or state.seconds - checkpoint_seconds > checkpoint_interval
            if runtime.device == "cpu" or state.step % GPU_CHECK_STEPS == 0 or is_checkpoint_due:
                state.require_finite_gradients()
            state.track_best_weights()
            if self.checkpoints and is_checkpoint_due:
                self.checkpoints.write(state.to_arrays())
                checkpoint_seconds = state.seconds
            runtime.on_progress(state.progress)
        return state.step


@dataclass
class DryRunTrainer:
    """Runs a few updates of each stage, and sums the time that the whole stage would take."""

    estimated_seconds: float = 0.0

    def run_stage(self, stage: Stage[Any], runtime: Runtime) -> int:
        if runtime.budget:
            self.estimated_seconds += runtime.budget
            return 0
        state = stage.start(runtime.device)
        durations: list[float] = []
        while sum(durations[1:]) < DRY_RUN_SECONDS and len(durations) < DRY_RUN_STEPS:
            start_time = monotonic()
            state.update_weights()
            state.require_finite_gradients()
            durations.append(monotonic() - start_time)
        self.estimated_seconds += stage.total_steps * median(durations[1:])  # the first update is slow
        if stage.compute_validation_error and stage.settings.validations:
            start_time = monotonic()
            stage.compute_validation_error()
            self.estimated_seconds += (stage.settings.validations - 1) * (monotonic() - start_time)
        return state.step
