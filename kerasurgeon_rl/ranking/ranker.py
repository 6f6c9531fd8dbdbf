"""Ranking sources for a target game."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import lru_cache
from numbers import Real
from typing import Literal

import keras
import numpy as np

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.callbacks import LayerCallback, OutputSamples, RunningMax
from kerasurgeon_rl.capture.probe import capture_outputs
from kerasurgeon_rl.environments.games import Game, GameLike, find_game
from kerasurgeon_rl.environments.play import sample_states
from kerasurgeon_rl.environments.stacked import STATE_SHAPE
from kerasurgeon_rl.errors import ArgumentError, ModelError, require_count
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.ranking.activity import ChannelCovariance, automatic_keep
from kerasurgeon_rl.ranking.distances import action_distance, state_distance
from kerasurgeon_rl.ranking.sources import Source, SourceLike, listed_sources
from kerasurgeon_rl.selection.activated import activated
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.head import is_convolution
from kerasurgeon_rl.surgery.transplant import prune_and_transplant
from kerasurgeon_rl.targets import is_data

_GAMES_IN_MEMORY, _MODELS_IN_MEMORY = 10, 10


@dataclass(frozen=True)
class Ranked:
    """One source's place. The three distances lie in [0, 1], and smaller is better."""

    name: str
    distance: float
    state_distance: float
    action_distance: float
    #: The paper's unscaled sum.
    raw_state_distance: float
    #: The share of the kept kernels that are zero all over the target's samples.
    silent_share: float
    #: Whether the deepest layer tells no two samples of the target apart. Such a source is last.
    silent: bool
    keep: float
    #: Why the source is last, or why it has this width.
    note: str
    plan: Plan = field(repr=False)
    source: Source = field(repr=False)

    def figures(self) -> dict[str, object]:
        """Everything but the plan and the source, ready for JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


@dataclass(frozen=True)
class SourceRanker:
    """Cuts each source down for the target, and measures how far apart the two tasks look to it.

    ```python
    ranking = ks.SourceRanker(keep=0.5).rank(["zoo:breakout", "runs/gopher"], "pong")
    ranking[0].name, ranking[0].plan
    ```

    Args:
        keep: The share of kernels that stays, or `"auto"` to choose it for each source.
        alpha: The weight of the state distance. The action distance has the rest.
        samples: How many states of random play are drawn from each game.
    """

    keep: float | Literal["auto"] = 0.5
    alpha: float = 0.5
    samples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        KernelSelector(1 if self.keep == "auto" else self.keep, seed=self.seed)  # Checks both.
        require_count("samples", self.samples, least=2)
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise ArgumentError(f"`alpha` must be in [0, 1]. Received: {self.alpha!r}")

    def rank(
        self, sources: SourceLike | Iterable[SourceLike] | None, target: GameLike
    ) -> list[Ranked]:
        """Best first. With `sources=None`, rank the zoo less the target's own agent."""
        if is_data(target):
            raise ArgumentError("Sources can be ranked only for a game, not for a data set.")
        game = find_game(target)
        listed = listed_sources(sources, game)
        opened = lru_cache(_MODELS_IN_MEMORY)(Source.open)
        # All are opened first, so that a bad one is refused at once.
        games = {source: opened(source)[1] for source in listed}

        @lru_cache(_GAMES_IN_MEMORY)
        def states(of: Game) -> np.ndarray:
            return sample_states(of, self.samples, self.seed)

        ranked = {}
        for source in progress.track(sorted(games, key=lambda s: games[s].name), "Ranking"):
            model, own = opened(source)
            with progress.listening(lambda *_: None):
                ranked[source] = self._measure(source, model, own, game, states(own), states(game))
        return sorted((ranked[s] for s in listed), key=lambda each: (each.silent, each.distance))

    def top_two_hold(self, ranking: list[Ranked], target: GameLike) -> bool:
        """Whether the best two keep their order on another sample of each game."""
        other = SourceRanker(self.keep, self.alpha, self.samples, self.seed + 1)
        return (
            other.rank([each.source for each in ranking[:2]], target)[0].source is ranking[0].source
        )

    def _measure(
        self,
        source: Source,
        model: keras.Model,
        own: Game,
        target: Game,
        own_states: np.ndarray,
        target_states: np.ndarray,
    ) -> Ranked:
        layers = _convolution_outputs(model, source.label)
        keep, note = self.keep, ""
        if keep == "auto":
            changes = ChannelCovariance(layers)
            capture_outputs(model, target_states, [changes])
            keep, note = automatic_keep(changes.results)
        selector = KernelSelector(keep, "entropy", seed=self.seed)
        plan = selector.select(model, target_states, outputs=len(target.action_names))
        small = prune_and_transplant(model, plan)

        peaks, deepest = RunningMax(layers), OutputSamples(layers[-1], self.samples)
        callbacks: list[LayerCallback] = [peaks, deepest]
        capture_outputs(small, own_states, callbacks)
        on_own = deepest.results[layers[-1]]
        capture_outputs(small, target_states, callbacks)
        on_target = deepest.results[layers[-1]]

        raw, state = state_distance(on_own, on_target)
        if silent := bool((on_target == on_target[0]).all()):
            state, note = 1.0, f"silent: its deepest kernels do not respond to {target.name}"
        action = action_distance(own.action_names, target.action_names) / 2
        fired = [peak.reshape(-1, peak.shape[-1]).any(axis=0) for peak in peaks.results.values()]
        silent_share = float(1 - np.concatenate(fired).mean())
        distance = self.alpha * state + (1 - self.alpha) * action
        return Ranked(
            source.label,
            distance,
            state,
            action,
            raw,
            silent_share,
            silent,
            keep,
            note,
            plan,
            source,
        )


def _convolution_outputs(model: keras.Model, label: str) -> list[str]:
    structure = Structure(model, [STATE_SHAPE])
    makers = [
        step
        for step, linear in structure.ledger.linears.items()
        if is_convolution(linear) and linear.mixes
    ]
    if not makers:
        raise ModelError(f"The source {label} has no convolution to transfer.")
    return [activated(structure, maker).path for maker in makers]
