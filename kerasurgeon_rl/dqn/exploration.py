"""ε-greedy exploration that may hold a random action for several steps (Dabney et al. 2021)."""

import numpy as np


class Explorer:
    def __init__(self, environments: int, actions: int, longest_repeat: int) -> None:
        self._actions, self._longest_repeat = actions, longest_repeat
        self._held = np.zeros(environments, np.int64)
        self._steps_left = np.zeros(environments, np.int64)

    def choose(self, greedy: np.ndarray, epsilon: float, rng: np.random.Generator) -> np.ndarray:
        starts = (rng.random(len(greedy)) < epsilon) & (self._steps_left <= 0)
        if count := int(starts.sum()):
            self._held[starts] = rng.integers(self._actions, size=count)
            longest = max(1, round(epsilon * self._longest_repeat))
            self._steps_left[starts] = np.minimum(rng.zipf(2, count), longest)
        actions = np.where(self._steps_left > 0, self._held, greedy)
        self._steps_left -= 1
        return actions
