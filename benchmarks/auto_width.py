"""Which width `keep="auto"` chooses in the transfer study.

Where it makes the very network that a fixed width does, the study has no need to train it again.
"""

from dataclasses import replace
from pathlib import Path

from shared import Table
from transfer_report import THREE_GAMES
from transfer_study import SEEDS, STEPS

import kerasurgeon_rl as ks
from kerasurgeon_rl.study.arms import starting_network
from kerasurgeon_rl.study.jobs import Job
from kerasurgeon_rl.training import fingerprint

if __name__ == "__main__":
    table = Table("auto_width")
    for game in THREE_GAMES:
        for seed in SEEDS:
            best = ks.SourceRanker("auto", seed=seed).rank(None, game)[0]
            auto = Job(Path(), game, "transfer", seed, STEPS, "auto", None, ks.Recipe())
            fixed = replace(auto, keep=best.keep)
            same = fingerprint(starting_network(auto)) == fingerprint(starting_network(fixed))
            table.add(game=game, seed=seed, source=best.name, keep=best.keep, same_start=same)
