"""A tiny image game that a DQN learns in seconds."""

import gymnasium
import numpy as np


class Corner(gymnasium.Env):
    """A square shows on the left or the right. Naming its side scores a point, ten times."""

    observation_space = gymnasium.spaces.Box(0, 1, (20, 30, 3), np.float32)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turns = 0
        return self._show(), {}

    def step(self, action):
        reward, self.turns = float(action - 5 == self.side), self.turns + 1
        return self._show(), reward, self.turns == 10, False, {}

    def _show(self):
        self.side = int(self.np_random.integers(2))
        image = np.zeros(self.observation_space.shape, np.float32)
        image[5:15, 2 + 16 * self.side : 12 + 16 * self.side] = 1
        return image


gymnasium.register("Toy/Corner-v0", Corner)
