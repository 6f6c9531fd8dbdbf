"""A small run in a process of its own, which saves so often that a kill tends to hit a save."""

import signal
import sys

import numpy as np
from games import Corner

import kerasurgeon_rl as ks

RECIPE = ks.Recipe(
    environments=10,
    batch_size=16,
    update_every=10,
    horizon=1,
    discount=0.5,
    learning_rate=2e-3,
    learning_starts=100,
    exploration_steps=500,
    longest_repeat=1,
    replay_capacity=1000,
    target_every=200,
)


def train(folder, steps, **settings):
    strategy = ks.default_strategy()
    start = ks.q_network(2, (4, 4, 4, 16))
    settings = {"recipe": RECIPE, "init": start, **settings}
    return ks.train(Corner, folder, steps=steps, strategy=strategy, **settings)


if __name__ == "__main__":
    from kerasurgeon_rl.dqn import trainer

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    trainer.SAVE_EVERY_SECONDS = 0.05
    run = train(sys.argv[1], int(sys.argv[2]), **({"init": sys.argv[3]} if sys.argv[3:] else {}))
    print(run.steps, sum(np.abs(weights).sum() for weights in run.model.get_weights()))
