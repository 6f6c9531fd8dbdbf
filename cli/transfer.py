import json
from typing import Any

import click

import kerasurgeon_rl as ks

from . import options
from .rank import print_ranking
from .results import print_run


@click.command("transfer")
@click.argument("target")
@options.ranking
@options.training
@options.as_json
def command(sources: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Rank sources for a game, cut the best one down, and train it.

    The same command resumes a run, and more --steps extend it.
    """
    from kerasurgeon_rl.run_folder import RANKING

    arguments = options.training_arguments(**given)
    run = ks.transfer_agent(sources=sources or None, **arguments)
    if not as_json and (run.folder / RANKING).exists():
        print_ranking(json.loads((run.folder / RANKING).read_bytes())["ranking"])
    print_run(run, as_json)
