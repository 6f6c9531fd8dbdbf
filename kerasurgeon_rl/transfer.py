"""Rank, prune, train."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import keras

from kerasurgeon_rl import run_folder
from kerasurgeon_rl.agents import restandardise
from kerasurgeon_rl.dqn.recipe import Recipe, find_recipe
from kerasurgeon_rl.dqn.strategy import Strategy, checked_strategy, is_chief
from kerasurgeon_rl.dqn.trainer import Trainer
from kerasurgeon_rl.environments.games import Game, GameLike, find_game
from kerasurgeon_rl.environments.play import sample_states
from kerasurgeon_rl.errors import ArgumentError, ModelError
from kerasurgeon_rl.files import PathLike, write_text
from kerasurgeon_rl.fitting import Fitter
from kerasurgeon_rl.io.datasets import DataLike, read_data
from kerasurgeon_rl.io.models import load_model
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.ranking.places import Place, Scored
from kerasurgeon_rl.ranking.ranker import SourceRanker
from kerasurgeon_rl.ranking.sources import Source, Sources, listed_sources
from kerasurgeon_rl.ranking.width import Keep
from kerasurgeon_rl.run_folder import Run
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.surgery.transplant import copy_of, prune_and_transplant
from kerasurgeon_rl.targets import is_data
from kerasurgeon_rl.training import DEFAULT_STEPS, run_agent


def transfer_agent(
    target: GameLike,
    output: PathLike,
    *,
    sources: Sources = None,
    keep: Keep = 0.5,
    alpha: float = 0.5,
    method: str = "default",
    recipe: str | Recipe = "fast",
    steps: int | None = None,
    seed: int = 0,
    precision: str = "auto",
    strategy: Strategy = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    tensorboard: bool = False,
    overwrite: bool = False,
) -> Run:
    """Cut the source that suits `target` best, give it a fresh head, and train it.

    ```python
    run = ks.transfer_agent("pong", "runs/pong")
    ```

    The folder also gets `ranking.json` and `plan.json`. The same call resumes, as in `train`.
    With `method="paper"` the source is not adapted to the target's pixels before it is cut.
    """
    if method not in ("default", "paper"):
        raise ArgumentError(f"`method` must be 'default' or 'paper'. Received: {method!r}")
    if is_data(target):
        raise ArgumentError("This takes a game. For a data set, use `ks.transfer_classifier`.")
    game, ranker = find_game(target), SourceRanker(keep, alpha, seed=seed)
    steps = DEFAULT_STEPS if steps is None else steps
    trainer = Trainer(game, find_recipe(recipe), steps, seed, checked_strategy(strategy), precision)
    listed = listed_sources(sources, game)
    resuming = (Path(output) / run_folder.MODEL).exists() and not overwrite
    for source in () if resuming else listed:
        source.open_agent()  # A bad source is refused before the folder is touched.

    def make_model(folder: Path) -> keras.Model:
        if resuming:
            return load_model(folder)
        ranking = ranker.rank(listed, game)
        if (best := ranking[0]).silent:
            raise ModelError(f"Every source is silent on {game.name}. Train from scratch instead.")
        selector = KernelSelector(best.keep, seed=seed)
        standardise = trainer.recipe.standardise and method != "paper"
        model, plan = transplanted(best.source, game, selector, standardise)
        if is_chief(trainer.strategy):
            _record(ranking, plan, folder)
        return model

    # The zoo may grow between releases, and that must not stop a run from resuming.
    names = "zoo" if sources is None else [source.label for source in listed]
    origin = {"sources": names, "keep": keep, "alpha": alpha}
    origin |= {} if method == "default" else {"method": method}
    return run_agent(trainer, output, make_model, origin, callbacks, tensorboard, overwrite)


def transfer_classifier(
    target: DataLike,
    output: PathLike,
    *,
    sources: Sources,
    keep: Keep = 0.5,
    score: str = SourceRanker.score,
    preprocess: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    strategy: Strategy = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    tensorboard: bool = False,
    overwrite: bool = False,
) -> Run:
    """Cut and repair the source that suits labelled data best, add a fresh head, and fine-tune it.

    ```python
    run = ks.transfer_classifier("flowers/", "runs/flowers", sources=["a.keras", "b.keras"])
    run.accuracy  # On a tenth of the data, kept out of ranking and training.
    ```
    """
    ranker = SourceRanker(keep, seed=seed, score=score, preprocess=preprocess)
    data, strategy = read_data(target), checked_strategy(strategy)
    fitter = Fitter(data, Path(output), steps, seed, strategy, preprocess, overwrite)
    ranking: list[Scored] = []
    for place, small in ranker.candidates(sources, fitter.split()[0]):
        ranking = sorted([*ranking, place], key=Scored.order)
        if ranking[0] is place:
            best = small
    if ranking[0].silent:
        raise ModelError("Every source is silent on this data. Check its pixel range.")
    return fitter.run(
        best, callbacks, tensorboard, on_start=partial(_record, ranking, ranking[0].plan)
    )


def transplanted(
    source: Source, game: Game, selector: KernelSelector, standardise: bool
) -> tuple[keras.Model, Plan]:
    """A source cut down for `game`, with a fresh head."""
    model = copy_of(source.open_agent()[0])
    states = sample_states(game, SourceRanker.samples, selector.seed)
    if standardise:
        restandardise(model, states)
    plan = selector.select(model, states, outputs=len(game.action_names))
    return prune_and_transplant(model, plan), plan


def _record(ranking: Sequence[Place], plan: Plan, folder: Path) -> None:
    document = {"version": 1, "ranking": [place.figures() for place in ranking]}
    write_text(folder / run_folder.RANKING, json.dumps(document, indent=2) + "\n")
    plan.save(folder / run_folder.PLAN, overwrite=True)
