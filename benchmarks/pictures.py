"""The manual's pictures of kernels, widths and learning."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from shared import PICTURES, RESULTS, reference_data

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import sample_states


def kernels():
    model, states = ks.load_model("zoo:breakout"), sample_states(find_game("spaceinvaders"), 1000)
    return ks.plot_kernels(model, states, ks.KernelSelector(0.5).select(model, states, 6), "conv1")


def widths():
    model = ks.load_model(reference_data() / "models/cifar10_resnet20.keras")
    images = np.load(reference_data() / "cifar10_train.npz")["x"]
    plan = ks.KernelSelector(speedup=2).select(model, images)
    return ks.plot_widths(model, ks.prune_and_transplant(model, plan))


def learning():
    with tempfile.TemporaryDirectory() as runs:
        for curve in (RESULTS / "curves").glob("*.csv"):
            (run := Path(runs, curve.stem)).mkdir()
            shutil.copy(curve, run / "metrics.csv")
            game = zoo.find_card(curve.stem.split("-")[0]).game
            (run / "run.json").write_text(json.dumps({"version": 1, "game": game}))
        return ks.plot_curves(runs, reference_data() / "dopamine_baselines.csv")


if __name__ == "__main__":
    for draw in (kernels, widths, learning):
        ks.save_picture(draw(), PICTURES / f"{draw.__name__}.png", overwrite=True)
