"""The memory of a run, from when its replay is full until ten times as many steps."""

import tempfile

import keras
import psutil
from shared import Table

import kerasurgeon_rl as ks

REPLAY = 10_000

if __name__ == "__main__":
    table, process = Table("training_memory"), psutil.Process()

    def note(_: int, logs: dict[str, float]) -> None:
        if logs["step"] % REPLAY == 0:
            table.add(step=logs["step"], megabytes=process.memory_info().rss / 1e6)

    with tempfile.TemporaryDirectory() as folder:
        ks.train(
            "pong",
            folder,
            init=ks.q_network(6, (8, 16, 16, 128)),
            recipe=ks.Recipe(replay_capacity=REPLAY),
            steps=10 * REPLAY,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=note)],
        )
