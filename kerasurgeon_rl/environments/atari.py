"""The Atari emulator, under Dopamine's protocol."""

import ale_py
import numpy as np
from ale_py.vector_env import AtariVectorEnv

from kerasurgeon_rl.machine import usable_cores

MAX_EPISODE_STEPS = 27_000
FRAME_SKIP = 4


class AtariEmulator:
    def __init__(self, rom: str, count: int) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._vector = AtariVectorEnv(
            rom,
            count,
            num_threads=min(count, usable_cores()),
            frameskip=FRAME_SKIP,
            max_num_frames_per_episode=MAX_EPISODE_STEPS * FRAME_SKIP,
            repeat_action_probability=0.25,
            noop_max=0,
            use_fire_reset=False,
            reward_clipping=False,
            stack_num=1,
        )
        self.action_names = tuple(action.name for action in self._vector.ale.get_action_set())

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        return self._vector.reset(seed=seeds)[0][:, 0]

    def send(self, actions: np.ndarray) -> None:
        self._vector.send(actions)

    def receive(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        frames, rewards, terminated, truncated, _ = self._vector.recv()
        return frames[:, 0], rewards, terminated, truncated

    def close(self) -> None:
        self._vector.close()
