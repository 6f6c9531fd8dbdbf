import csv
import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from games import Corner
from PIL import Image
from trainee import RECIPE, train

import kerasurgeon_rl as ks
from kerasurgeon_rl import run_folder
from kerasurgeon_rl.dqn.checkpoint import Checkpoints
from kerasurgeon_rl.dqn.loop import TrainingState, ticks
from kerasurgeon_rl.dqn.metrics import Metrics
from kerasurgeon_rl.dqn.replay import Replay
from kerasurgeon_rl.dqn.tf_learner import TfLearner
from kerasurgeon_rl.environments.games import find_game

HERE = Path(__file__).parent
STORED_START = HERE / "formats/run-1-start.keras"


def rows(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def saved_step(folder):
    if not (folder / "checkpoint.npz").exists():
        return 0
    with np.load(folder / "checkpoint.npz") as saved:
        return json.loads(saved["facts"].tobytes())["step"]


def start(folder, steps, *init, **environment):
    command = [sys.executable, HERE / "trainee.py", folder, str(steps), *init]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )


def test_it_learns_and_is_watched_and_filmed(tmp_path):
    epochs = []
    watcher = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: epochs.append(logs))
    run = train(tmp_path, 5500, callbacks=[watcher], tensorboard=True)
    assert (
        [logs["step"] for logs in epochs]
        == [int(r["step"]) for r in rows(tmp_path)]
        == [5000, 5500]
    )
    assert run.score > 9 and list(tmp_path.glob("tensorboard/events*"))
    assert ks.evaluate(tmp_path, Corner, 12, video=tmp_path / "film.gif").mean_score > 9.5
    assert Image.open(tmp_path / "film.gif").n_frames > 1


def test_the_same_seed_gives_the_same_run(tmp_path):
    first, second, other = (
        train(tmp_path / name, 600, seed=seed).model.get_weights()[0]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert np.array_equal(first, second) and not np.array_equal(first, other)


def test_more_steps_extend_a_run_and_other_settings_are_refused(tmp_path):
    train(tmp_path, 700)
    before = rows(tmp_path)
    assert train(tmp_path, 300).steps == 700
    assert train(tmp_path, 900).steps == 900
    assert rows(tmp_path)[:-1] == before and float(rows(tmp_path)[-1]["epsilon"]) == 0.01
    with pytest.raises(ks.OutputError, match="seed was 0 and is now 1"):
        train(tmp_path, 1000, seed=1)
    with pytest.raises(ks.OutputError, match="horizon was 1"):
        train(tmp_path, 1000, recipe=replace(RECIPE, horizon=2))
    assert train(tmp_path, 50, seed=1, overwrite=True).steps == 50


def test_returns_shorten_after_the_step_that_the_recipe_names(tmp_path, monkeypatch):
    update, discounts = TfLearner.update, []

    def watched(learner, batch, rate):
        discounts.append(batch.discounts[batch.discounts > 0].min())
        return update(learner, batch, rate)

    monkeypatch.setattr(TfLearner, "update", watched)
    train(tmp_path, 300, recipe=replace(RECIPE, horizon=4, short_returns_after=200))
    assert discounts == [0.5**4] * 10 + [0.5**3] * 10


def test_a_run_folder_of_the_first_format_resumes(tmp_path):
    folder = shutil.copytree(HERE / "formats/run-1", tmp_path / "run")
    recipe = ks.Recipe(**json.loads((folder / "run.json").read_text())["recipe"])
    train(folder, 250, init=STORED_START, recipe=recipe)
    assert [row["step"] for row in rows(folder)] == ["200", "250"]


def test_a_run_goes_on_under_jax_and_learns(tmp_path):
    train(tmp_path, 200, init=STORED_START)
    with start(tmp_path, 5500, STORED_START, KERAS_BACKEND="jax") as process:
        assert process.stdout.read().split()[0] == "5500"
    assert [row["step"] for row in rows(tmp_path)] == ["200", "5000", "5500"]
    assert ks.evaluate(tmp_path, Corner, 12).mean_score > 9.5


def test_a_checkpoint_restores_optimizer_replay_and_random_state(tmp_path):
    def fresh():
        learner = TfLearner(ks.q_network(2, (4, 4, 4, 8)), RECIPE, ks.default_strategy(), "float32")
        return TrainingState(learner, Replay(200, 10, 1, 0.5), np.random.default_rng(0))

    state, restored, checkpoints = fresh(), fresh(), Checkpoints(tmp_path)
    with find_game(Corner).start(10, 0) as environments:
        for tick, _ in zip(range(50), ticks(state, environments, RECIPE), strict=False):
            if tick % 7 == 0:
                checkpoints.save(state, Metrics(seconds=tick), environments.frames)
    assert Checkpoints(tmp_path).restore(restored).seconds == 49
    state.replay.cut_episodes(environments.frames)
    assert len(list(tmp_path.glob("replay/*"))) == 3
    assert restored.step == 500
    np.testing.assert_equal(restored.learner.snapshot(), state.learner.snapshot())
    np.testing.assert_equal(*(s.replay.sample(200, s.rng) for s in (restored, state)))


def test_a_run_killed_at_random_moments_always_resumes(tmp_path):
    rng, steps = np.random.default_rng(0), [0]
    for blow in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        with start(tmp_path, 10**6) as process:
            try:
                while saved_step(tmp_path) <= steps[-1] + 150:
                    assert process.poll() is None
                    time.sleep(0.02)
                with pytest.raises(ks.OutputError, match="Another process"):
                    run_folder.claimed(tmp_path, {}).__enter__()
                time.sleep(rng.uniform(0, 0.2))
            finally:
                process.send_signal(blow)
        steps.append(saved_step(tmp_path))
    assert train(tmp_path, steps[-1] + 100).steps == steps[-1] + 100
    assert not list(tmp_path.rglob(".partial-*"))


def test_two_workers_train_and_agree(tmp_path):
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"localhost:{each.getsockname()[1]}" for each in (first, second)]}
    configs = ({"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2))
    workers = [start(tmp_path, 600, TF_CONFIG=json.dumps(config)) for config in configs]
    try:
        outputs = [worker.communicate(timeout=240)[0].split() for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert outputs[0] == outputs[1] and outputs[0][0] == "600"
    untrained = sum(np.abs(w).sum() for w in ks.q_network(2, (4, 4, 4, 16)).get_weights())
    assert abs(float(outputs[0][1]) - untrained) > 0.1


def test_a_full_disk_loses_nothing_that_was_saved(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(tmp_path, 200)
    with monkeypatch.context() as patch, pytest.raises(ks.OutputError, match="No space"):
        patch.setattr(os, "fsync", full)
        train(tmp_path, 400)
    assert saved_step(tmp_path) == 200 and train(tmp_path, 400).steps == 400


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_model(tmp_path):
    with pytest.raises(ks.TrainingError, match="NaN"):
        train(tmp_path, 2000, recipe=replace(RECIPE, learning_rate=1e30))
    assert all(np.isfinite(weights).all() for weights in ks.load_model(tmp_path).get_weights())


def test_what_cannot_work_is_refused_before_a_folder_is_made(tmp_path):
    with pytest.raises(ks.TrainingError, match="would fit"):
        train(tmp_path / "run", 10**10, recipe=replace(RECIPE, replay_capacity=10**10))
    with pytest.raises(ks.ModelError, match="has 2 actions"):
        train(tmp_path / "run", 100, init=ks.q_network(6))
    with pytest.raises(ks.GameError, match="image"):
        ks.train("CartPole-v1", tmp_path / "run")
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ks.OutputError, match="not a run folder"):
        train(tmp_path, 100, overwrite=True)


def test_an_agent_remembers_a_registered_game_through_a_plain_save(tmp_path):
    run = ks.train("Toy/Corner-v0", tmp_path / "run", steps=3, recipe="paper")
    assert run.model.get_layer("hidden").kernel.shape == (7744, 512)
    run.model.save(tmp_path / "plain.keras")
    assert ks.evaluate(tmp_path / "plain.keras", episodes=1).game == "Toy/Corner-v0"
