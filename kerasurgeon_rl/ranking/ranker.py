"""Ranking sources for a target."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import keras

from kerasurgeon_rl.environments.games import GameLike, find_game
from kerasurgeon_rl.errors import ArgumentError, require_count
from kerasurgeon_rl.io.datasets import DataLike, read_data
from kerasurgeon_rl.ranking.agents import measured_agents
from kerasurgeon_rl.ranking.classifiers import measured_classifiers
from kerasurgeon_rl.ranking.places import Scored
from kerasurgeon_rl.ranking.sources import Sources, listed_sources
from kerasurgeon_rl.ranking.transferability import SCORES
from kerasurgeon_rl.ranking.width import Keep
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.targets import is_data


@dataclass(frozen=True)
class SourceRanker:
    """Cuts each source down for the target, and measures how well what is left suits it.

    ```python
    ranking = ks.SourceRanker(keep=0.5).rank(["zoo:breakout", "runs/gopher"], "pong")
    ranking = ks.SourceRanker(keep=0.5).rank(["a.keras", "b.keras"], (x, y))
    ranking[0].name, ranking[0].plan
    ```

    Args:
        keep: The share of kernels that stays, or `"auto"` to choose it for each source.
        alpha: For a game, the weight of the state distance. The action distance has the rest.
        samples: How many states of random play, or at most how many images, are looked at.
        score: For data: `logme`, `h-score` or `neighbours`.
        preprocess: For data, how pixels are converted: `0-1`, `-1-1`, `caffe` or `torch`.
    """

    keep: Keep = 0.5
    alpha: float = 0.5
    _: KW_ONLY
    samples: int = 1000
    seed: int = 0
    score: str = "h-score"
    preprocess: str | None = None

    def __post_init__(self) -> None:
        KernelSelector(1 if self.keep == "auto" else self.keep, seed=self.seed)  # Checks both.
        require_count("samples", self.samples, least=2)
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise ArgumentError(f"`alpha` must be in [0, 1]. Received: {self.alpha!r}")
        if self.score not in SCORES:
            raise ArgumentError(f"`score` must be one of {list(SCORES)}. Received: {self.score!r}")

    def rank(self, sources: Sources, target: GameLike | DataLike) -> list[Any]:
        """Best first: a `Ranked` for a game, and a `Scored` for labelled data.

        For a game, `sources=None` ranks the zoo less the target's own agent.
        """
        places: Iterable[Any]
        if is_data(target):
            places = (place for place, _ in self.candidates(sources, target))  # type: ignore[arg-type]
        else:
            game = find_game(target)  # type: ignore[arg-type]
            listed = listed_sources(sources, game)
            places = measured_agents(listed, game, self.keep, self.alpha, self.samples, self.seed)
        return sorted(places, key=lambda place: place.order())

    def candidates(self, sources: Sources, data: DataLike) -> Iterator[tuple[Scored, keras.Model]]:
        """Score one source after another, and yield each with its cut and repaired model."""
        listed, seen = listed_sources(sources, None), read_data(data).shuffled(self.seed)
        return measured_classifiers(
            listed, seen[: self.samples], self.keep, self.score, self.seed, self.preprocess
        )

    def top_two_hold(self, ranking: list[Any], game: GameLike) -> bool:
        """Whether the best two keep their order on another sample of each game."""
        again = replace(self, seed=self.seed + 1).rank([each.source for each in ranking[:2]], game)
        return again[0].source is ranking[0].source
