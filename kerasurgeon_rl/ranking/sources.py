"""A source is a trained model, with the game that it was trained on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import keras

from kerasurgeon_rl import run_folder, zoo
from kerasurgeon_rl.agents import check_sees_frames
from kerasurgeon_rl.environments.games import Game, GameLike, find_game
from kerasurgeon_rl.errors import ArgumentError, ModelError
from kerasurgeon_rl.io.models import ModelLike, as_model
from kerasurgeon_rl.naming import game_in


@dataclass(frozen=True, eq=False)
class Source:
    """For a model that does not record its game. As text, write `path@game`."""

    model: ModelLike
    game: GameLike | None = None
    name: str | None = None

    @property
    def label(self) -> str:
        own = self.model.name if isinstance(self.model, keras.Model) else os.fspath(self.model)
        return self.name or own

    def open_agent(self) -> tuple[keras.Model, Game]:
        model = as_model(self.model)
        check_sees_frames(model, f"The source {self.label}")
        if not (game := self.game or game_in(model.name)):
            raise ModelError(
                f"The source {self.label} does not record its game. Add it, as in "
                f"{self.label}@pong, or pass `ks.Source(model, game=...)`."
            )
        return model, find_game(game)


type SourceLike = Source | ModelLike
type Sources = SourceLike | Iterable[SourceLike] | None


def listed_sources(given: Sources, target: Game | None) -> list[Source]:
    """With none given, the zoo less the target's own agent."""
    if given is None:
        if target is None:
            raise ArgumentError("The zoo holds only agents. For a data set, give --source.")
        given = [card.name for card in zoo.cards() if card.game != target.name]
    elif isinstance(given, Source | keras.Model | str | os.PathLike):
        given = [given]
    if not (sources := [source for each in given for source in _expanded(each)]):
        raise ArgumentError("There are no sources to rank.")
    return sources


def _expanded(given: SourceLike) -> list[Source]:
    if isinstance(given, Source):
        return [given]
    if isinstance(given, keras.Model):
        return [Source(given)]
    if not isinstance(given, str | os.PathLike):
        raise ArgumentError(
            f"A source is a model, a path or a `ks.Source`. Received: {given!r:.80}"
        )
    text = os.fspath(given)
    path, _, game = text.rpartition("@")
    if path and not Path(text).exists():
        return [Source(path, game, text)]
    if not (Path(text) / run_folder.MODEL).exists():
        if runs := sorted(Path(text).glob(f"*/{run_folder.MODEL}")):
            return [Source(run.parent) for run in runs]
    return [Source(text)]
