"""Steps a second against Stable-Baselines3 on the same work, and by width; and the replay."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from shared import Table, in_fresh_process, side_by_side

import kerasurgeon_rl as ks
from kerasurgeon_rl import machine
from kerasurgeon_rl.curves import read_curve
from kerasurgeon_rl.dqn.replay import Replay

SAME_WORK = ks.Recipe(
    environments=1, batch_size=32, update_every=4, horizon=1, learning_starts=4_800
)
# The first rows of metrics hold the warm-up, and are left out.
WARM_UP, SAME_WORK_STEPS, FAST_STEPS = 5_000, 3_000, 10_000


def ours(recipe: ks.Recipe, steps: int, precision: str = "auto", keep: float = 1) -> float:
    if recipe.environments > 1:
        machine.prefer_onednn()  # As `kst train` does.
    start = ks.q_network(6, tuple(int(keep * width) for width in (32, 64, 64, 512)))
    with tempfile.TemporaryDirectory() as folder:
        ks.train(
            "pong", folder, init=start, recipe=recipe, steps=WARM_UP + steps, precision=precision
        )
        curve = read_curve(Path(folder, "metrics.csv"))
    return (curve.steps[-1] - curve.steps[0]) / (curve.seconds[-1] - curve.seconds[0])


def stable_baselines() -> float:
    import ale_py  # noqa: F401 (It registers the games.)
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    game = VecFrameStack(make_atari_env("PongNoFrameskip-v4"), 4)
    settings = {"buffer_size": 10_000, "learning_starts": 200, "exploration_fraction": 1e-6}
    agent = DQN("CnnPolicy", game, batch_size=32, train_freq=4, device="cpu", **settings).learn(400)
    started = time.perf_counter()
    agent.learn(SAME_WORK_STEPS, reset_num_timesteps=False)
    return SAME_WORK_STEPS / (time.perf_counter() - started)


def full_replay(capacity: int) -> Replay:
    replay, rng = Replay(capacity, 25, 10, 0.99), np.random.default_rng(0)
    frames, nothing = rng.integers(256, size=(25, 84, 84), dtype=np.uint8), np.zeros(25, bool)
    for _ in range(replay.rows):
        replay.add(frames, nothing, nothing, nothing, nothing)
    return replay


def replay_costs() -> list[dict[str, object]]:
    rng, process, replays, rows = np.random.default_rng(0), psutil.Process(), [], []
    for capacity in (100_000, 1_000_000):
        before = process.memory_info().rss
        replays.append(full_replay(capacity))
        size = (process.memory_info().rss - before) / capacity
        rows.append({"case": f"replay of {capacity:,}", "bytes_a_step": size})
    works = [lambda r=replay: [r.sample(48, rng)[0] for _ in range(200)] for replay in replays]
    times = side_by_side(*works, turns=5)
    return [{**row, "ms_a_batch": 5 * taken} for row, taken in zip(rows, times, strict=True)]


if __name__ == "__main__":
    table, peer = Table("training_speed"), in_fresh_process(stable_baselines)
    table.add(case="Stable-Baselines3", steps_a_second=peer)
    greedy = replace(SAME_WORK, exploration_steps=1)
    for precision in ("float32", "bfloat16")[: 1 + machine.cpu_has_bfloat16()]:
        speed = float(in_fresh_process(ours, greedy, SAME_WORK_STEPS, precision))
        table.add(case=f"same work, {precision}", steps_a_second=speed, ratio=speed / peer)
    fast = ks.Recipe(learning_starts=4_800)
    full, half = (float(in_fresh_process(ours, fast, FAST_STEPS, "auto", k)) for k in (1, 0.5))
    table.add(case="fast recipe, full width", steps_a_second=full)
    table.add(case="fast recipe, half width", steps_a_second=half, ratio=half / full)
    for row in in_fresh_process(replay_costs):
        table.add(**row)
