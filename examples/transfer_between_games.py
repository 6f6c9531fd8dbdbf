"""Rank bundled agents for a new game, cut the best to half, and train it.

python examples/transfer_between_games.py [STEPS]
"""

import sys

import kerasurgeon_rl as ks

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000

ranking = ks.SourceRanker(keep=0.5).rank(["zoo:freeway", "zoo:gopher"], "pong")
for place in ranking:
    print(f"{place.name}: {place.distance:.3f}")

best = ranking[0]
small = ks.prune_and_transplant(ks.load_model(best.name), best.plan)
run = ks.train("pong", "runs/example", init=small, steps=steps)
print(f"{small.count_params():,} parameters, {run.steps:,} steps, score {run.score}")
