"""The starting networks that a study compares. All are then trained by one recipe."""

import time
from pathlib import Path

import keras

from kerasurgeon_rl import run_folder
from kerasurgeon_rl.agents import NATURE_WIDTHS, fresh_agent
from kerasurgeon_rl.dqn.strategy import checked_strategy
from kerasurgeon_rl.dqn.trainer import Trainer
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.files import write_text
from kerasurgeon_rl.io.models import load_model
from kerasurgeon_rl.ranking.places import Ranked
from kerasurgeon_rl.ranking.ranker import SourceRanker
from kerasurgeon_rl.selection.budgets import rounded_count
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.study.jobs import PREPARATION, Job
from kerasurgeon_rl.training import run_agent
from kerasurgeon_rl.transfer import transplanted


def run_job(job: Job) -> None:
    """Train one arm on one game with one seed, or go on with it."""
    game = find_game(job.game)
    trainer = Trainer(game, job.recipe, job.steps, job.seed, checked_strategy(None))

    def make_model(folder: Path) -> keras.Model:
        if (folder / run_folder.MODEL).exists():
            return load_model(folder)
        started = time.monotonic()
        model = starting_network(job)
        write_text(folder / PREPARATION, f"{time.monotonic() - started:.2f}\n")
        return model

    run_agent(trainer, job.folder, make_model, job.origin(), (), tensorboard=False, overwrite=False)


def starting_network(job: Job) -> keras.Model:
    game = find_game(job.game)

    def ranked(place: int) -> Ranked:
        return SourceRanker(job.keep, seed=job.seed).rank(job.sources, game)[place]

    if job.arm.startswith("scratch"):
        keep = 1 if job.arm == "scratch-full" else job.keep
        keep = ranked(0).keep if keep == "auto" else keep
        widths = tuple(rounded_count(width, keep) for width in NATURE_WIDTHS)
        return fresh_agent(game, job.recipe.padding, job.recipe.standardise, job.seed, widths)
    chosen = ranked(-1 if job.arm == "worst" else 0)
    criterion = "random" if job.arm == "random" else "entropy"
    selector = KernelSelector(1 if job.arm == "whole" else chosen.keep, criterion, seed=job.seed)
    return transplanted(
        chosen.source, game, selector, job.recipe.standardise and job.arm != "paper"
    )[0]
