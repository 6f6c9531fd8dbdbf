from typing import Any

import click

import kerasurgeon_rl as ks

from . import options
from .results import print_run


@click.command("train")
@click.argument("target")
@click.option("--init", metavar="MODEL", help="Start from this model.")
@options.training
@options.preprocess
@options.as_json
def command(as_json: bool, **given: Any) -> None:
    """Train a DQN on a game, or fine-tune a classifier on data.

    For a game, the same command resumes a run, and more --steps extend it.
    """
    arguments = options.training_arguments(**given)
    print_run(ks.train(**arguments), as_json)
