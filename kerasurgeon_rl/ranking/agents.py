"""Measuring agents against a target game, by the paper's distances."""

import gc
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import keras
import numpy as np

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.callbacks import OutputSamples, RunningMax
from kerasurgeon_rl.capture.probe import capture_outputs
from kerasurgeon_rl.environments.games import Game
from kerasurgeon_rl.environments.play import sample_states
from kerasurgeon_rl.ranking.distances import action_distance, state_distance
from kerasurgeon_rl.ranking.places import Ranked
from kerasurgeon_rl.ranking.sources import Source
from kerasurgeon_rl.ranking.width import Keep, chosen_keep, convolution_outputs
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.surgery.transplant import prune_and_transplant

_MODELS_IN_MEMORY = 10


def measured_agents(
    sources: list[Source], target: Game, keep: Keep, alpha: float, samples: int, seed: int
) -> Iterator[Ranked]:
    openings = count(1)

    @lru_cache(_MODELS_IN_MEMORY)
    def opened(source: Source) -> tuple[keras.Model, Game]:
        if next(openings) % _MODELS_IN_MEMORY == 0:
            gc.collect()  # Models hold cycles, so those that left the cache would pile up.
        return source.open_agent()

    # All are opened first, so that a bad one is refused at once.
    games = {source: opened(source)[1] for source in sources}
    target_states = sample_states(target, samples, seed)

    @lru_cache(1)
    def states(of: Game) -> np.ndarray:
        return target_states if of == target else sample_states(of, samples, seed)

    for source in progress.track(sorted(games, key=lambda each: games[each].name), "Ranking"):
        model, own = opened(source)
        with progress.muted():
            layers = convolution_outputs(model, target_states, source.label)
            share, note = chosen_keep(keep, model, target_states, source.label)
            selector = KernelSelector(share, "entropy", seed=seed)
            plan = selector.select(model, target_states, outputs=len(target.action_names))
            small = prune_and_transplant(model, plan)
            on_own, _ = _responses(small, layers, states(own))
            on_target, silent_share = _responses(small, layers, target_states)
        raw, state = state_distance(on_own, on_target)
        if silent := bool((on_target == on_target[0]).all()):
            state, note = 1.0, f"silent: its deepest kernels do not respond to {target.name}"
        action = action_distance(own.action_names, target.action_names) / 2
        yield Ranked(
            name=source.label,
            keep=share,
            silent=silent,
            note=note,
            plan=plan,
            source=source,
            distance=alpha * state + (1 - alpha) * action,
            state_distance=state,
            action_distance=action,
            raw_state_distance=raw,
            silent_share=silent_share,
        )


def _responses(
    model: keras.Model, layers: list[str], states: np.ndarray
) -> tuple[np.ndarray, float]:
    """The deepest layer's outputs, and the share of all the layers' kernels that never fire."""
    peaks, deepest = RunningMax(layers), OutputSamples(layers[-1], len(states))
    capture_outputs(model, states, [peaks, deepest])
    fired = [peak.reshape(-1, peak.shape[-1]).any(axis=0) for peak in peaks.results.values()]
    return deepest.results[layers[-1]], float(1 - np.concatenate(fired).mean())
