"""Names of games and agents. A model's name survives a plain `model.save`, so it holds the game."""

import re

_AGENT = ".agent"
_SLASH = ".."  # Keras forbids the slash of a Gymnasium namespace.


def plain_game_name(name: str) -> str:
    """The same for `pong`, `Pong`, `ALE/Pong-v5` and `PongNoFrameskip-v4`."""
    return re.sub(r"^ale/|(noframeskip|deterministic)?-v\d+$|[-_ ]", "", name.lower())


def agent_name(game: str) -> str:
    return game.replace("/", _SLASH) + _AGENT


def game_in(name: str) -> str | None:
    """The game that a model of this name plays, if it records one."""
    return name.removesuffix(_AGENT).replace(_SLASH, "/") if name.endswith(_AGENT) else None


def without_game(name: str) -> str:
    return name.removesuffix(_AGENT)
