"""Any Gymnasium environment with image observations, made to look like an Atari game."""

from collections.abc import Callable

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit
from PIL import Image

from kerasurgeon_rl.environments.atari import MAX_EPISODE_STEPS
from kerasurgeon_rl.environments.stacked import FRAME_SHAPE
from kerasurgeon_rl.errors import GameError

type Factory = Callable[[], gymnasium.Env]
_COLOUR_WIDTHS = (1, 3)


class ImageEmulator:
    def __init__(self, name: str, factory: Factory, count: int) -> None:
        self._vector = gymnasium.vector.SyncVectorEnv(
            [lambda: TimeLimit(factory(), MAX_EPISODE_STEPS)] * count
        )
        pixels, actions = self._vector.single_observation_space, self._vector.single_action_space
        if not isinstance(actions, Discrete):
            raise GameError(f"A DQN needs discrete actions, and {name} has {actions}.")
        if not (isinstance(pixels, Box) and _is_image(pixels)):
            raise GameError(
                f"{name} must show one grey or RGB image with bounded values. It shows {pixels}."
            )
        self._low = float(pixels.low.min())
        self._scale = 255 / (float(pixels.high.max()) - self._low)
        self._first_action = int(actions.start)
        meanings = getattr(self._vector.envs[0].unwrapped, "get_action_meanings", None)
        self.action_names = tuple(
            meanings() if meanings else (f"{name}:{index}" for index in range(actions.n))
        )

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        return self._frames(self._vector.reset(seed=seeds.tolist())[0])

    def send(self, actions: np.ndarray) -> None:
        self._actions = actions + self._first_action

    def receive(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        images, rewards, terminated, truncated, _ = self._vector.step(self._actions)
        return self._frames(images), rewards, terminated, truncated

    def close(self) -> None:
        self._vector.close()

    def _frames(self, images: np.ndarray) -> np.ndarray:
        if images.ndim == 4 and images.shape[-1] not in _COLOUR_WIDTHS:
            images = np.moveaxis(images, 1, -1)
        if images.ndim == 4 and images.shape[-1] == 1:
            images = images[..., 0]
        pixels = np.rint((images - self._low) * self._scale).clip(0, 255).astype(np.uint8)
        grey = (Image.fromarray(image).convert("L") for image in pixels)
        return np.stack([np.asarray(im.resize(FRAME_SHAPE, Image.Resampling.BOX)) for im in grey])


def _is_image(space: Box) -> bool:
    shape = space.shape
    coloured = len(shape) == 3 and (shape[0] in _COLOUR_WIDTHS or shape[-1] in _COLOUR_WIDTHS)
    return (len(shape) == 2 or coloured) and space.is_bounded()
