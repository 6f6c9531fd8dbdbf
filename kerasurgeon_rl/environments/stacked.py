"""Several copies of a game, seen as stacks of the last four frames."""

from typing import NamedTuple, Protocol

import numpy as np

FRAME_SHAPE = (84, 84)
STACK = 4
STATE_SHAPE = (*FRAME_SHAPE, STACK)


class Emulator(Protocol):
    """Copies of a game that give grey frames. The step after an episode's end only resets."""

    action_names: tuple[str, ...]

    def reset(self, seeds: np.ndarray) -> np.ndarray: ...

    def send(self, actions: np.ndarray) -> None: ...

    def receive(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Frames, rewards, and which copies terminated and which were cut short."""

    def close(self) -> None: ...


class Outcome(NamedTuple):
    rewards: np.ndarray
    terminated: np.ndarray
    finished: np.ndarray  # Which copies ended an episode, by its rules or by a time limit.
    scores: np.ndarray  # The unclipped score of each copy's episode so far.


class Environments:
    """`send` starts a step and `receive` waits for it, so that work can go on in between."""

    def __init__(self, emulator: Emulator, count: int, seed: np.random.SeedSequence) -> None:
        self._emulator = emulator
        self.count = count
        self.action_names = emulator.action_names
        self.frames = emulator.reset((seed.generate_state(count) >> 1).astype(np.int32))
        self.final = np.zeros(count, bool)
        self._scores = np.zeros(count)
        # A pixel's four frames are the four bytes of one word, the newest last.
        self._words = self.frames.astype("<u4") * 0x01010101

    @property
    def states(self) -> np.ndarray:
        return self._words[..., None].view(np.uint8)

    def send(self, actions: np.ndarray) -> None:
        self._emulator.send(actions)

    def receive(self) -> Outcome:
        self.frames, rewards, terminated, truncated = self._emulator.receive()
        newest = self.frames.astype("<u4")
        self._words = (self._words >> 8) | (newest << 24)
        self._words[self.final] = newest[self.final] * 0x01010101
        self._scores = np.where(self.final, 0, self._scores + rewards)
        self.final = terminated | truncated
        return Outcome(rewards, terminated, self.final, self._scores)

    def step(self, actions: np.ndarray) -> Outcome:
        self.send(actions)
        return self.receive()

    def __enter__(self) -> Environments:
        return self

    def __exit__(self, *_: object) -> None:
        self._emulator.close()
