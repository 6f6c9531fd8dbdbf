"""Training an agent on a game, or a classifier on data, into a run folder."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasurgeon_rl import run_folder
from kerasurgeon_rl.agents import check_plays, fresh_agent
from kerasurgeon_rl.dqn.recipe import Recipe, find_recipe
from kerasurgeon_rl.dqn.strategy import Strategy, checked_strategy, is_chief
from kerasurgeon_rl.dqn.tensorboard import TensorBoardRows
from kerasurgeon_rl.dqn.trainer import Trainer
from kerasurgeon_rl.environments.games import GameLike, find_game
from kerasurgeon_rl.errors import ArgumentError, TrainingError
from kerasurgeon_rl.files import PathLike
from kerasurgeon_rl.fitting import Fitter
from kerasurgeon_rl.io.datasets import DataLike, read_data
from kerasurgeon_rl.io.models import ModelLike, as_model
from kerasurgeon_rl.naming import agent_name
from kerasurgeon_rl.run_folder import Run
from kerasurgeon_rl.surgery.transplant import copy_of
from kerasurgeon_rl.targets import is_data

DEFAULT_STEPS = 500_000


def train(
    target: GameLike | DataLike,
    output: PathLike,
    *,
    init: ModelLike | None = None,
    recipe: str | Recipe = "fast",
    steps: int | None = None,
    seed: int = 0,
    precision: str = "auto",
    strategy: Strategy = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    tensorboard: bool = False,
    preprocess: str | None = None,
    overwrite: bool = False,
) -> Run:
    """Train a DQN on a game, or fine-tune the classifier `init` on labelled data.

    ```python
    run = ks.train("pong", "runs/pong", steps=600_000)
    ```

    For a game, the same call resumes the run, and more `steps` extend it. Callbacks see one
    epoch for each row of `metrics.csv`. `init` itself is not changed.
    """
    strategy = checked_strategy(strategy)
    if is_data(target):
        if init is None:
            raise ArgumentError("Training on data needs a model to start from: give --init.")
        data = read_data(target)  # type: ignore[arg-type]
        fitter = Fitter(data, Path(output), steps, seed, strategy, preprocess, overwrite)
        return fitter.run(as_model(init), callbacks, tensorboard)

    game = find_game(target)  # type: ignore[arg-type]
    steps = DEFAULT_STEPS if steps is None else steps
    trainer = Trainer(game, find_recipe(recipe), steps, seed, strategy, precision)
    start = None if init is None else as_model(init)
    if start is not None:
        check_plays(start, game)

    def make_model(_: Path) -> keras.Model:
        if start is not None:
            return copy_of(start)
        return fresh_agent(game, trainer.recipe.padding, trainer.recipe.standardise, seed)

    origin = {"init": None if start is None else fingerprint(start)}
    return run_agent(trainer, output, make_model, origin, callbacks, tensorboard, overwrite)


def run_agent(
    trainer: Trainer,
    output: PathLike,
    make_model: Callable[[Path], keras.Model],
    origin: dict[str, Any],
    callbacks: Sequence[keras.callbacks.Callback],
    tensorboard: bool,
    overwrite: bool,
) -> Run:
    """`origin` says where the starting model came from. A resumed run must give the same."""
    game, chief = trainer.game, is_chief(trainer.strategy)
    if tensorboard and chief:
        callbacks = [*callbacks, TensorBoardRows(Path(output))]
    settings = {"game": game.name, "seed": trainer.seed, **origin, "recipe": asdict(trainer.recipe)}
    claim = run_folder.claimed(output, settings, overwrite) if chief else nullcontext(Path(output))
    with claim as folder:
        model = make_model(folder)
        model.name = agent_name(game.name)
        try:
            steps, metrics = trainer.run(model, folder, callbacks)
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            raise TrainingError("Another worker has stopped. Start all again to resume.") from error
    return Run(model, folder, steps, steps / max(metrics.seconds, 1e-9), metrics.recent_score())


def fingerprint(model: keras.Model) -> str:
    digest = hashlib.sha256()
    for weight in model.get_weights():
        digest.update(np.asarray(weight).tobytes())
    return digest.hexdigest()[:16]
