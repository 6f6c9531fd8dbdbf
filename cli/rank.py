from typing import Any

import click

import kerasurgeon_rl as ks

from . import options
from .display import print_json, say
from .results import print_ranking


@click.command("rank")
@click.argument("target")
@options.ranking
@options.seed
@options.as_json
def command(target: str, sources: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Rank trained networks by how well they suit a game or labelled data, best first."""
    options.check_target(target)
    ranker = ks.SourceRanker(**settings)
    ranking = ranker.rank(sources or None, target)
    can_resample = len(ranking) > 1 and not options.is_data(target)
    holds = ranker.top_two_hold(ranking, target) if can_resample else None
    figures = [each.figures() for each in ranking]
    if as_json:
        print_json({"ranking": figures, "top_two_hold": holds})
        return
    print_ranking(figures)
    if holds is not None:
        say(f"On another sample the top two {'keep their order' if holds else 'swap places'}.")
