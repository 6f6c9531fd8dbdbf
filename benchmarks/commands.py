"""Every command and its Python call, on a small and a ten times larger input, beside bare work.

A command's time is a whole process. Python calls and bare work run in one that has started.
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable

import keras
import numpy as np
from shared import Table, batched, reference_data, seconds
from small_networks import network

import kerasurgeon_rl as ks
from kerasurgeon_rl.agents import NATURE_WIDTHS, greedy_policy
from kerasurgeon_rl.dqn.loop import TrainingState, ticks
from kerasurgeon_rl.dqn.replay import Replay
from kerasurgeon_rl.dqn.tf_learner import TfLearner
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import play_episodes, sample_states

HALF = ks.KernelSelector(0.5)
type Case = tuple[str, Callable[[], object], Callable[[], object]]


def prepare(scale: int) -> None:
    """Ten times the samples, and a second model with ten times the layers."""
    with np.load(reference_data() / "cifar10_train.npz") as data:
        np.savez("data.npz", x=data["x"][: 200 * scale], y=data["y"][: 200 * scale])
    network((32, 32, 3), 10, 16, depthwise=False).save("model.keras")
    stack = [keras.layers.Conv2D(32, 3, padding="same") for _ in range(10 * scale)]
    (deep := keras.Sequential([keras.Input((32, 32, 3)), *stack])).save("deep.keras")
    ks.KernelSelector(0.5, "l1").select(deep).save("plan.json", overwrite=True)


def predict() -> None:
    model = keras.saving.load_model("model.keras")
    model.predict(batched(np.load("data.npz")["x"], 64), verbose=0)


def fit() -> None:
    model, data = keras.saving.load_model("model.keras"), np.load("data.npz")
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    used = int(0.9 * len(data["y"]))
    model.fit(batched((data["x"][:used], data["y"][:used])), epochs=10, shuffle=False, verbose=0)
    model.save("bare.keras")


def cases(scale: int) -> list[Case]:
    def save(shrunk) -> None:
        ks.save_model(shrunk.model, "out/small.keras")

    def play() -> None:
        play_episodes(find_game("pong"), greedy_policy(ks.load_model("zoo:pong")), scale)

    return [
        (
            "inspect deep.keras",
            lambda: ks.inspect(ks.load_model("deep.keras")),
            lambda: keras.saving.load_model("deep.keras"),
        ),
        (
            "apply deep.keras plan.json -o out/small.keras",
            lambda: save(ks.shrink("deep.keras", ks.Plan.load("plan.json"))),
            lambda: keras.saving.load_model("deep.keras").save("bare.keras"),
        ),
        (
            "prune model.keras --data data.npz --keep 0.5 -o out/small.keras",
            lambda: save(ks.shrink("model.keras", HALF, data="data.npz")),
            predict,
        ),
        (
            "eval model.keras --data data.npz",
            lambda: ks.accuracy("model.keras", "data.npz"),
            predict,
        ),
        (f"eval zoo:pong --episodes {scale}", lambda: ks.evaluate("zoo:pong", None, scale), play),
        (
            "rank data.npz --source model.keras",
            lambda: ks.SourceRanker().rank(["model.keras"], "data.npz"),
            predict,
        ),
        (
            "transfer data.npz --source model.keras -o out",
            lambda: ks.transfer_classifier("data.npz", "out", sources=["model.keras"]),
            fit,
        ),
        (
            "train data.npz --init model.keras -o out",
            lambda: ks.train("data.npz", "out", init="model.keras"),
            fit,
        ),
    ]


def bare_loop(steps: int, keep: float) -> None:
    """The emulator and the updates, with no files and no metrics."""
    recipe, model = ks.Recipe(), ks.q_network(6, tuple(int(keep * n) for n in NATURE_WIDTHS))
    replay = Replay(steps, recipe.environments, recipe.horizon, recipe.discount)
    learner = TfLearner(model, recipe, ks.default_strategy(), "float32")
    state = TrainingState(learner, replay, np.random.default_rng(0))
    with find_game("pong").start(recipe.environments, 0) as environments:
        loop = ticks(state, environments, recipe)
        while state.step < steps:
            next(loop)


def bare_ranking(sources: int) -> None:
    """Both games' samples, and for each source one pass at full width and two at half."""
    target, own = (sample_states(find_game(game), 1000) for game in ("pong", "breakout"))
    for _ in range(sources):
        full, half = ks.load_model("zoo:breakout"), ks.q_network(6, (16, 32, 32, 256))
        for model, states in ((full, target), (half, target), (half, own)):
            model.predict(batched(states, 125), verbose=0)


def game_cases(scale: int) -> list[Case]:
    steps, source, seeds = 1_500 * scale, "zoo:breakout", range(scale)
    return [
        (
            "rank pong" + f" --source {source}" * scale,
            lambda: ks.SourceRanker().rank([source] * scale, "pong"),
            lambda: bare_ranking(scale),
        ),
        (
            f"compare pong --arm scratch --seeds {scale} --steps 1500 -o out",
            lambda: ks.compare("pong", "out", arms=["scratch"], seeds=seeds, steps=1_500),
            lambda: [bare_loop(1_500, 0.5) for _ in seeds],
        ),
        (
            f"transfer pong --source {source} --steps {steps} -o out",
            lambda: ks.transfer_agent("pong", "out", sources=[source], steps=steps),
            lambda: (bare_ranking(1), bare_loop(steps, 0.5)),
        ),
        (
            f"train pong --steps {steps} -o out",
            lambda: ks.train("pong", "out", steps=steps),
            lambda: bare_loop(steps, 1),
        ),
    ]


def command(line: str) -> float:
    words = [sys.executable, "-m", "kerasurgeon_cli", *line.split()]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True))


if __name__ == "__main__":
    table = Table("commands")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        start = seconds(lambda: subprocess.run([sys.executable, "-c", "import keras"], check=True))
        table.add(command="import keras", scale=None, kst=start)
        for line in ("--help", "zoo"):
            table.add(command=line, kst=command(line))
        for scale in (1, 10):
            prepare(scale)
            for line, python, bare in cases(scale) + game_cases(scale):
                shutil.rmtree("out", ignore_errors=True)
                whole = command(line)
                shutil.rmtree("out", ignore_errors=True)
                table.add(
                    command=line, scale=scale, kst=whole, python=seconds(python), bare=seconds(bare)
                )
            for copy in range(scale):
                shutil.copytree("out", f"runs/{copy}", dirs_exist_ok=True)
            python = seconds(lambda: ks.save_picture(ks.plot_curves("runs"), "p.png", True))
            table.add(
                command="plot runs",
                scale=scale,
                kst=command("plot runs -o p.png --overwrite"),
                python=python,
            )
