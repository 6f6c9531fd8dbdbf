"""Running the loop: resuming, saving, metrics and callbacks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from kerasurgeon_rl import machine, progress, run_folder
from kerasurgeon_rl.dqn.checkpoint import Checkpoints
from kerasurgeon_rl.dqn.interrupts import deferred_interrupts
from kerasurgeon_rl.dqn.learner import Learner
from kerasurgeon_rl.dqn.loop import TrainingState, ticks
from kerasurgeon_rl.dqn.metrics import ROW_EVERY, Metrics, to_csv
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.dqn.replay import TRANSITION_BYTES, Replay
from kerasurgeon_rl.dqn.strategy import Strategy, is_chief, is_cluster
from kerasurgeon_rl.dqn.tf_learner import TfLearner
from kerasurgeon_rl.environments.games import TRAINING, Game
from kerasurgeon_rl.environments.stacked import Environments
from kerasurgeon_rl.errors import ArgumentError, TrainingError, require_count
from kerasurgeon_rl.files import write_text, written_whole

SAVE_EVERY_SECONDS = 50.0


@dataclass(frozen=True)
class Trainer:
    """Checks its settings when it is made, so that nothing is refused after work has begun."""

    game: Game
    recipe: Recipe
    steps: int
    seed: int
    strategy: Strategy
    precision: str = "auto"

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require_count("seed", self.seed, least=0)
        if self.precision not in ("auto", "float32", "bfloat16"):
            raise ArgumentError(
                f"`precision` must be 'auto', 'float32' or 'bfloat16'. Received: {self.precision!r}"
            )
        if self.precision == "bfloat16" and (not self.strategy or is_cluster(self.strategy)):
            raise ArgumentError("bfloat16 works on TensorFlow on one machine. Use float32.")
        self.game.action_names  # noqa: B018 (Starting the game shows whether a DQN can play it.)
        if self.strategy and self.strategy.num_replicas_in_sync > self.recipe.batch_size:
            raise ArgumentError(f"A batch of {self.recipe.batch_size} is too few for the replicas.")
        held = min(self.recipe.replay_capacity, self.steps)
        fits = int(0.8 * machine.available_memory()) // TRANSITION_BYTES
        if held > fits:
            raise TrainingError(
                f"A replay of {held:,} steps needs {held * TRANSITION_BYTES / 1e9:.1f} GB, more "
                f"than is free. {fits:,} would fit: set it with --replay (`replay_capacity`)."
            )

    @property
    def dtype(self) -> str:
        if self.precision != "auto":
            return self.precision
        on_one_cpu = not (is_cluster(self.strategy) or tf.config.list_physical_devices("GPU"))
        return "bfloat16" if on_one_cpu and machine.cpu_has_bfloat16() else "float32"

    def run(
        self, model: keras.Model, folder: Path, callbacks: Sequence[keras.callbacks.Callback] = ()
    ) -> tuple[int, Metrics]:
        """Train `model` in place, from the folder's checkpoint if it has one."""
        machine.keep_freed_memory()
        recipe = self.recipe
        state = TrainingState(
            self.learner(model),
            Replay(recipe.replay_capacity, recipe.environments, recipe.horizon, recipe.discount),
            np.random.default_rng([TRAINING, self.seed]),
        )
        checkpoints = Checkpoints(folder)
        metrics = checkpoints.restore(state)
        if is_cluster(self.strategy):
            _check_workers_agree(self.strategy, state.step)
        watchers = keras.callbacks.CallbackList(list(callbacks), model=model)
        model.stop_training = False

        def save(environments: Environments) -> None:
            if is_chief(self.strategy):
                checkpoints.save(state, metrics, environments.frames)
                with written_whole(folder / run_folder.MODEL) as staged:
                    state.learner.export().save(staged)
                write_text(folder / run_folder.METRICS, to_csv(metrics.rows))

        def close_row() -> None:
            row = metrics.close_row(state.step, recipe.epsilon(state.step))
            if is_chief(self.strategy):
                write_text(folder / run_folder.METRICS, to_csv(metrics.rows))
            if callbacks:
                state.learner.export()
                logs = {name: value for name, value in row.items() if value is not None}
                watchers.on_epoch_end(len(metrics.rows) - 1, logs)
                if state.step < self.steps and not model.stop_training:
                    watchers.on_epoch_begin(len(metrics.rows))

        with (
            self.game.start(recipe.environments, TRAINING, self.seed, state.step) as environments,
            deferred_interrupts() as interrupts,
        ):
            save(environments)
            watchers.on_train_begin()
            watchers.on_epoch_begin(len(metrics.rows))
            loop = ticks(state, environments, recipe)
            saved_at = clock = time.monotonic()
            while state.step < self.steps and not interrupts and not model.stop_training:
                tick = next(loop)
                metrics.scores += tick.scores.tolist()
                metrics.losses += tick.losses
                previous, clock = clock, time.monotonic()
                metrics.seconds += clock - previous
                if state.step % ROW_EVERY < recipe.environments or state.step >= self.steps:
                    close_row()
                if clock - saved_at > SAVE_EVERY_SECONDS:
                    saved_at = clock
                    save(environments)
                if state.step % 250 < recipe.environments or state.step >= self.steps:
                    progress.report("Training", state.step, self.steps, _remark(state, metrics))
            save(environments)
        state.learner.export()
        watchers.on_train_end()
        return state.step, metrics

    def learner(self, model: keras.Model) -> Learner:
        if self.strategy:
            return TfLearner(model, self.recipe, self.strategy, self.dtype)
        from kerasurgeon_rl.dqn.jax_learner import JaxLearner  # JAX need not be installed.

        return JaxLearner(model, self.recipe)


def _check_workers_agree(strategy: tf.distribute.Strategy, step: int) -> None:
    mine = tf.function(strategy.run, autograph=False)(lambda: tf.constant([step], tf.int64))
    if len(set(strategy.gather(mine, axis=0).numpy())) > 1:
        raise TrainingError("The workers would resume at different steps. Share one folder.")


def _remark(state: TrainingState, metrics: Metrics) -> str:
    score = metrics.recent_score()
    speed = f"{state.step / metrics.seconds:,.0f} steps/s"
    return speed if score is None else f"score {score:,.1f}, {speed}"
