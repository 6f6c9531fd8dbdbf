from typing import Any

import click

import kerasurgeon_rl as ks

from . import options
from .display import print_json, print_table, say

_DISTANCES = ("distance", "state_distance", "action_distance")


@click.command("rank")
@click.argument("target")
@options.ranking
@options.seed
@options.as_json
def command(target: str, sources: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Rank trained agents by how well they suit a game. Smaller distances are better."""
    options.check_target(target)
    ranker = ks.SourceRanker(**settings)
    ranking = ranker.rank(sources or None, target)
    holds = ranker.top_two_hold(ranking, target) if len(ranking) > 1 else None
    figures = [each.figures() for each in ranking]
    if as_json:
        print_json({"ranking": figures, "top_two_hold": holds})
        return
    print_ranking(figures)
    if holds is not None:
        say(f"On another sample the top two {'keep their order' if holds else 'swap places'}.")


def print_ranking(ranking: list[dict[str, Any]]) -> None:
    rows = (
        (
            each["name"],
            *(f"{each[key]:.3f}" for key in _DISTANCES),
            f"{each['raw_state_distance']:,.1f}",
            f"{each['silent_share']:.0%}",
            f"{each['keep']:g}",
        )
        for each in ranking
    )
    print_table(["source", "distance", "state", "action", "raw state", "silent", "keep"], rows)
    for each in ranking:
        if each["note"]:
            say(f"{each['name']}: {each['note']}.")
