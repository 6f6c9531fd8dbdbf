import json
from collections.abc import Callable
from typing import Any

import click

import kerasurgeon_rl as ks
from kerasurgeon_rl.run_folder import RANKING, Run

from . import options
from .results import print_ranking, print_run


@click.command("transfer")
@click.argument("target")
@options.ranking
@click.option(
    "--method",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="For a game. `paper` cuts the source as it is, without adapting it to the game's pixels.",
)
@options.training
@options.as_json
def command(sources: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Rank sources for a game or labelled data, cut the best one down, and train it.

    For a game, the same command resumes a run, and more --steps extend it.
    """
    arguments = options.training_arguments(**given)
    if options.is_data(given["target"]):
        transfer: Callable[..., Run] = ks.transfer_classifier
        unused: tuple[str, ...] = ("alpha", "method", "recipe", "precision")
    else:
        transfer, unused = ks.transfer_agent, ("score", "preprocess")
    run = transfer(
        sources=sources or None, **{k: v for k, v in arguments.items() if k not in unused}
    )
    if not as_json and (run.folder / RANKING).exists():
        print_ranking(json.loads((run.folder / RANKING).read_bytes())["ranking"])
    print_run(run, as_json)
