"""Put a finished run into the zoo: store its weights in half precision, score it, write its card.

python benchmarks/add_to_zoo.py runs/pong
"""

import csv
import json
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from shared import RESULTS, reference_data

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo
from kerasurgeon_rl.agents import greedy_policy
from kerasurgeon_rl.dqn.recipe import RECIPES
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import play_episodes, sample_states
from kerasurgeon_rl.zoo.weights import load_agent

EPISODES = 30
# Dopamine's iterations are 250,000 steps long and count from 0.
ITERATION_AT_1M = "3"


def add(folder: Path) -> zoo.Card:
    settings = json.loads((folder / "run.json").read_text())
    recipe = {known: name for name, known in RECIPES.items()}.get(ks.Recipe(**settings["recipe"]))
    if settings["init"] or not recipe:
        raise SystemExit("A bundled agent is trained from scratch, with a named recipe.")
    option = "" if recipe == "fast" else f" --recipe {recipe}"
    game, seed, model = find_game(settings["game"]), settings["seed"], ks.load_model(folder)
    name = game.name.lower()
    steps = int((folder / "metrics.csv").read_text().splitlines()[-1].split(",")[0])
    np.savez_compressed(zoo.FOLDER / name, *(w.astype(np.float16) for w in model.get_weights()))
    shutil.copy(folder / "metrics.csv", RESULTS / "curves" / f"{name}-seed{seed}.csv")
    with (reference_data() / "dopamine_baselines.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if r["iteration"] == ITERATION_AT_1M]
    dopamine = {row["agent"]: float(row["mean"]) for row in rows if row["game"] == game.name}
    card = zoo.Card(
        game=game.name,
        command=f"kst train {name}{option} --steps {steps} --seed {seed} -o runs/{name}",
        seed=seed,
        steps=steps,
        rescaling=[model.layers[1].scale, model.layers[1].offset],
        episodes=EPISODES,
        score=0,
        margin=0,
        random_score=round(float(play_episodes(game, None, EPISODES).mean()), 1),
        dopamine_dqn=round(dopamine["dqn_adam"], 1),
        dopamine_rainbow=round(dopamine["rainbow"], 1),
        silent_share=0,
    )
    stored = load_agent(card)
    scores, peaks = (
        ks.evaluate(stored, episodes=EPISODES),
        ks.RunningMax(["conv1", "conv2", "conv3"]),
    )
    own_play = sample_states(game, 1000, policy=greedy_policy(stored), every=4, copies=10)
    ks.capture_outputs(stored, own_play, [peaks])
    silent = max(float(np.mean(peak.max(axis=(0, 1)) == 0)) for peak in peaks.results.values())
    card = replace(
        card, score=round(scores.mean_score, 1), margin=round(scores.margin, 1), silent_share=silent
    )
    (zoo.FOLDER / f"{name}.json").write_text(json.dumps(asdict(card), indent=2) + "\n")
    return card


if __name__ == "__main__":
    for run in sys.argv[1:]:
        print(add(Path(run)), flush=True)
