"""Prioritized replay that stores each frame once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kerasurgeon_rl.dqn.priorities import PriorityTree
from kerasurgeon_rl.environments.stacked import FRAME_SHAPE, STACK

# A frame, with room for the action, reward, flags and priority that go with it.
TRANSITION_BYTES = FRAME_SHAPE[0] * FRAME_SHAPE[1] + 24


class Batch(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_states: np.ndarray
    weights: np.ndarray


class Replay:
    """A ring of rows, one row for each tick of the environments.

    A slot holds a frame, the action taken on seeing it and what followed. The last frame of an
    episode has a slot of its own that is never drawn, so a time limit can be bootstrapped from.
    """

    def __init__(
        self,
        capacity: int,
        environments: int,
        horizon: int,
        discount: float,
        frame_shape: tuple[int, int] = FRAME_SHAPE,
    ) -> None:
        self.rows = max(capacity // environments, 2 * (horizon + STACK))
        self.environments = environments
        self.horizon = horizon
        self.discount = discount
        self.ticks = 0
        self.top_priority = 1.0
        slots = (self.rows, environments)
        self.frames = np.zeros((*slots, *frame_shape), np.uint8)
        self.actions = np.zeros(slots, np.int32)
        self.rewards = np.zeros(slots, np.float32)
        self.terminated = np.zeros(slots, bool)
        self.final = np.zeros(slots, bool)
        # How many earlier frames of the same episode the slot's stack may use.
        self.history = np.zeros(slots, np.int8)
        self.priorities = PriorityTree(self.rows * environments)

    def add(
        self,
        frames: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        terminated: np.ndarray,
        final: np.ndarray,
    ) -> None:
        """Record one tick. `final` marks frames that end an episode: their action was ignored."""
        row, previous = self.ticks % self.rows, (self.ticks - 1) % self.rows
        continues = ~self.final[previous] & (self.ticks > 0)
        self.history[row] = np.minimum(self.history[previous] + 1, STACK - 1) * continues
        self.frames[row] = frames
        self.actions[row] = actions
        self.rewards[row] = rewards
        self.terminated[row] = terminated
        self.final[row] = final

        # The oldest rows have just lost a frame of their stacks; one row has gained its future.
        changed = (row + np.array([*range(STACK), -self.horizon])) % self.rows
        priorities = np.zeros((len(changed), self.environments))
        if self.ticks >= self.horizon:
            priorities[-1] = self.top_priority * ~self.final[changed[-1]]
        slots = changed[:, None] * self.environments + np.arange(self.environments)
        self.priorities.set(slots.ravel(), priorities.ravel())
        self.ticks += 1

    def sample(
        self, size: int, rng: np.random.Generator, horizon: int | None = None
    ) -> tuple[np.ndarray, Batch]:
        """Draw slots by priority, with transitions over the replay's horizon or a shorter one."""
        slots = self.priorities.draw(size, rng)
        rows, columns = np.divmod(slots, self.environments)
        offsets = np.arange(horizon or self.horizon)
        window = ((rows[:, None] + offsets) % self.rows, columns[:, None])
        inside = ~np.logical_or.accumulate(self.final[window], axis=1)
        lengths = inside.sum(axis=1)
        returns = (self.rewards[window] * inside) @ self.discount**offsets
        ended = (self.terminated[window] & inside).any(axis=1)
        weights = self.priorities.leaves[slots] ** -0.5
        return slots, Batch(
            states=self._stacks(rows, columns),
            actions=self.actions[rows, columns],
            returns=returns.astype(np.float32),
            discounts=(self.discount**lengths * ~ended).astype(np.float32),
            next_states=self._stacks((rows + lengths) % self.rows, columns),
            weights=(weights / weights.max()).astype(np.float32),
        )

    def reprioritize(self, slots: np.ndarray, losses: np.ndarray) -> None:
        priorities = np.sqrt(losses.astype(np.float64) + 1e-10)
        self.top_priority = max(self.top_priority, float(priorities.max()))
        self.priorities.set(slots, priorities)

    def cut_episodes(self, frames: np.ndarray) -> None:
        """End every episode at `frames`, as a time limit would."""
        nothing = np.zeros(self.environments, bool)
        self.add(frames, nothing, nothing, nothing, ~nothing)

    def bookkeeping(self) -> dict[str, np.ndarray]:
        """Every array but the frames."""
        return {
            "actions": self.actions,
            "rewards": self.rewards,
            "terminated": self.terminated,
            "final": self.final,
            "history": self.history,
            "priorities": self.priorities.leaves,
            "ticks": np.array(self.ticks),
            "top_priority": np.array(self.top_priority),
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name, array in self.bookkeeping().items():
            array[...] = saved[name]
        self.priorities.set(np.arange(len(self.priorities.leaves)), saved["priorities"])
        self.ticks, self.top_priority = int(saved["ticks"]), float(saved["top_priority"])

    def _stacks(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        # Shifting four frames into one word interleaves them faster than a transpose does.
        history = self.history[rows, columns]
        words = self.frames[rows, columns].astype("<u4")
        for age in range(1, STACK):
            words <<= 8
            words |= self.frames[(rows - np.minimum(age, history)) % self.rows, columns]
        return words[..., None].view(np.uint8)
