"""Finding a game by any of its names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import gymnasium
import numpy as np

from kerasurgeon_rl.environments.atari import AtariEmulator
from kerasurgeon_rl.environments.images import Factory, ImageEmulator
from kerasurgeon_rl.environments.stacked import Emulator, Environments
from kerasurgeon_rl.errors import GameError, first_line, suggestion
from kerasurgeon_rl.naming import plain_game_name

# Each use of a seed has a stream of its own, so no agent is scored on episodes it trained on.
TRAINING, SAMPLING, EVALUATION = range(3)


@dataclass(frozen=True)
class Game:
    name: str
    emulator: Callable[[int], Emulator] = field(repr=False)

    def start(self, count: int, *seed: int) -> Environments:
        return Environments(self.emulator(count), count, np.random.SeedSequence(seed))

    @property
    def action_names(self) -> tuple[str, ...]:
        return _action_names(self)


type GameLike = str | Game | Factory


def find_game(target: GameLike) -> Game:
    """Look up an Atari game or a Gymnasium id, or wrap a function that makes an environment.

    ```python
    find_game("space_invaders") == find_game("ALE/SpaceInvaders-v5")
    ```
    """
    if isinstance(target, Game):
        return target
    if callable(target):
        name = re.sub(r"\W", "", getattr(target, "__name__", "")) or "custom"
        return Game(name, partial(ImageEmulator, name, target))
    if not isinstance(target, str):
        raise GameError(f"A game is a name, or a function that makes one. Received: {target!r}")
    return _atari_games().get(plain_game_name(target)) or _registered_game(target)


def is_atari(name: str) -> bool:
    return plain_game_name(name) in _atari_games()


@cache
def _atari_games() -> dict[str, Game]:
    return {
        plain_game_name(spec.name): Game(spec.name, partial(AtariEmulator, spec.kwargs["game"]))
        for spec in gymnasium.registry.values()
        if spec.namespace == "ALE"
    }


@cache
def _registered_game(name: str) -> Game:
    spelled = {known.lower().replace("_", ""): known for known in gymnasium.registry}
    name = spelled.get(name.lower().replace("_", ""), name)
    try:
        with gymnasium.make(name) as environment:
            identifier = environment.spec.id if environment.spec else name
    except gymnasium.error.UnregisteredEnv as error:
        others = [key for key in gymnasium.registry if not is_atari(key)]
        known = [game.name for game in _atari_games().values()] + others
        raise GameError(f"Unknown game {name!r}.{suggestion(name, known)}") from error
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise GameError(f"Cannot start the game {name!r}: {first_line(error)}") from error
    return Game(identifier, partial(ImageEmulator, identifier, partial(gymnasium.make, name)))


@cache
def _action_names(game: Game) -> tuple[str, ...]:
    emulator = game.emulator(1)
    emulator.close()
    return emulator.action_names
