"""Each bundled agent, cut to half width for its own game with no reinforcement learning."""

import sys

from shared import Table

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo

if __name__ == "__main__":
    table = Table("agent_pruning")
    for card in map(zoo.find_card, sys.argv[1:]) if sys.argv[1:] else zoo.cards():
        shrunk = ks.shrink(card.name, ks.KernelSelector(keep=0.5), game=card.game)
        scores = ks.evaluate(shrunk.model, episodes=card.episodes)
        table.add(
            game=card.game,
            before=card.score,
            after=scores.mean_score,
            margin=scores.margin,
            kept=(scores.mean_score - card.random_score) / (card.score - card.random_score),
            agreement=shrunk.report.agreement,
        )
