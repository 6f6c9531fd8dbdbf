"""The zoo ranked for the paper's nine games, and what ranking costs.

python benchmarks/ranking.py [order|speed]
"""

import sys

import numpy as np
from shared import PICTURES, Table, in_fresh_process, peak_megabytes, seconds, side_by_side

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import sample_states

GAMES = "Atlantis Boxing Breakout Freeway Gopher Pong SpaceInvaders UpNDown VideoPinball".split()


def order() -> None:
    table, names, at_half = Table("ranking_order"), [card.name for card in zoo.cards()], {}
    for game in GAMES:
        for keep in (0.25, 0.5, 0.75):
            ranking = ks.SourceRanker(keep).rank(names, game)
            own = f"zoo:{game.lower()}"
            others = [place.name.removeprefix("zoo:") for place in ranking if place.name != own]
            own_first = ranking[0].name == own if own in names else None
            table.add(game=game, keep=keep, first=others[0], second=others[1], own_first=own_first)
            at_half |= {game: ranking} if keep == 0.5 else {}
    ks.save_picture(ks.plot_distances(at_half), PICTURES / "distances.png", overwrite=True)


def sources(count: int) -> list[ks.Source]:
    """The zoo's weights in turn, as agents of eight games."""
    cards, games = zoo.cards(), [game for game in GAMES if game != "Pong"]
    return [ks.Source(cards[at % len(cards)].name, games[at % 8]) for at in range(count)]


def bare(models: list) -> None:
    """Nine games' samples; and for each source, one pass at full width and two at half."""
    states = [sample_states(find_game(game), 1000) for game in GAMES][0]
    for model in models * 8:
        for batch in np.split(states, 8):
            model.predict_on_batch(batch)


def many(count: int) -> dict[str, float]:
    taken = seconds(lambda: ks.SourceRanker().rank(sources(count), "pong"))
    return {"seconds": taken, "peak_mb": peak_megabytes()}


def speed() -> None:
    table, half = Table("ranking_speed"), ks.q_network(6, (16, 32, 32, 256))
    bare(models := [ks.q_network(6), half, half])
    ranker = ks.SourceRanker()
    ours, theirs = side_by_side(
        lambda: ranker.rank(sources(8), "pong"), lambda: bare(models), turns=1
    )
    table.add(
        case="8 sources, beside the bare work", seconds=ours, bare=theirs, ratio=ours / theirs
    )
    for count in (8, 80):
        table.add(case=f"{count} sources, in a new process", **in_fresh_process(many, count))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("order", "speed"):
        {"order": order, "speed": speed}[part]()
