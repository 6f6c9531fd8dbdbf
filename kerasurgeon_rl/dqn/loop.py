"""The training loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerasurgeon_rl.dqn.exploration import Explorer
from kerasurgeon_rl.dqn.learner import Learner
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.dqn.replay import Replay
from kerasurgeon_rl.environments.stacked import STACK, Environments
from kerasurgeon_rl.errors import TrainingError

AVERAGE_EVERY = 500


@dataclass
class TrainingState:
    """All that a run needs in order to go on."""

    learner: Learner
    replay: Replay
    rng: np.random.Generator
    step: int = 0


class Tick(NamedTuple):
    scores: np.ndarray  # Of the episodes that ended in this tick.
    losses: list[float]  # One for each update.


def ticks(state: TrainingState, environments: Environments, recipe: Recipe) -> Iterator[Tick]:
    """Step every environment once, learn what is due and yield, for as long as it is asked."""
    learner, replay, rng = state.learner, state.replay, state.rng
    explorer = Explorer(environments.count, len(environments.action_names), recipe.longest_repeat)
    first_update = max(recipe.learning_starts, (recipe.horizon + STACK) * environments.count)

    def due(every: int) -> int:
        if state.step <= first_update:
            return 0
        return state.step // every - (state.step - environments.count) // every

    while True:
        epsilon = recipe.epsilon(state.step)
        frames, final = environments.frames, environments.final
        greedy = learner.act(environments.states) if epsilon < 1 else np.zeros(len(final), int)
        actions = explorer.choose(greedy, epsilon, rng)
        environments.send(actions)  # The emulator runs while the learner works.
        state.step += environments.count

        mean_losses = []
        for _ in range(due(recipe.update_every)):
            slots, batch = replay.sample(recipe.batch_size, rng, recipe.horizon_at(state.step))
            losses = learner.update(batch, recipe.rate(state.step))
            if not np.isfinite(losses).all():
                raise TrainingError(
                    f"The loss turned NaN at step {state.step:,}. The run folder holds the last "
                    "good model. Try a lower learning rate."
                )
            replay.reprioritize(slots, losses)
            mean_losses.append(float(losses.mean()))
        if due(recipe.target_every):
            learner.copy_target()
        if recipe.average_over and (blends := due(AVERAGE_EVERY)):
            # Early on the average is shorter, so that it soon forgets the starting weights.
            span = min(recipe.average_over, (state.step - first_update) / 10)
            learner.blend_average(min(1, blends * AVERAGE_EVERY / span))

        outcome = environments.receive()
        replay.add(frames, actions, outcome.rewards.clip(-1, 1), outcome.terminated, final)
        yield Tick(outcome.scores[outcome.finished], mean_losses)
