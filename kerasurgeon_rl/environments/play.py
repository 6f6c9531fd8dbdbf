"""Playing a game with a policy: for samples of what it sees, or for its score."""

from collections.abc import Callable

import numpy as np

from kerasurgeon_rl import progress
from kerasurgeon_rl.environments.games import EVALUATION, SAMPLING, Game
from kerasurgeon_rl.environments.stacked import STATE_SHAPE, Environments

type Policy = Callable[[np.ndarray], np.ndarray]
EVALUATION_EPSILON = 0.001


def sample_states(
    game: Game,
    count: int,
    seed: int = 0,
    policy: Policy | None = None,
    epsilon: float = 0.05,
    every: int = 1,
    copies: int = 2,
) -> np.ndarray:
    """`count` states from random play, or from `policy` with some random actions mixed in."""
    rng = np.random.default_rng([SAMPLING, seed])
    states = np.empty((-(-count // copies), copies, *STATE_SHAPE), np.uint8)
    with game.start(copies, SAMPLING, seed) as environments:
        for row in states:
            for _ in range(every):
                environments.step(_actions(environments, policy, epsilon, rng))
            row[:] = environments.states
    return states.reshape(-1, *STATE_SHAPE)[:count]


def play_episodes(
    game: Game,
    policy: Policy | None,
    episodes: int,
    seed: int = 0,
    watch: Callable[[np.ndarray], None] | None = None,
) -> np.ndarray:
    """The score of each episode. `watch` is shown every frame of the first one."""
    rng = np.random.default_rng([EVALUATION, seed])
    copies = min(episodes, 10)
    # Each copy plays a fixed number: taking the first to finish would favour short episodes.
    owed = np.bincount(np.arange(episodes) % copies)
    first_quota = owed[0]
    scores: list[float] = []
    with game.start(copies, EVALUATION, seed) as environments:
        while owed.any():
            progress.report("Playing", len(scores), episodes)
            if watch and owed[0] == first_quota:
                watch(environments.frames[0])
            outcome = environments.step(_actions(environments, policy, EVALUATION_EPSILON, rng))
            counted = outcome.finished & (owed > 0)
            scores.extend(outcome.scores[counted])
            owed -= counted
    progress.report("Playing", episodes, episodes)
    return np.array(scores)


def _actions(
    environments: Environments, policy: Policy | None, epsilon: float, rng: np.random.Generator
) -> np.ndarray:
    random = rng.integers(len(environments.action_names), size=environments.count)
    if policy is None:
        return random
    return np.where(rng.random(environments.count) < epsilon, random, policy(environments.states))
