import json
import subprocess
import sys

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from keras import layers
from kerasurgeon_cli.main import kst

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(8, 3, activation="relu", name="conv"), layers.GlobalAveragePooling2D()]
    keras.Sequential([keras.Input((6, 6, 1)), *body, layers.Dense(2)]).save("m.keras")
    y = np.arange(100) % 2
    x = np.random.default_rng(0).normal(size=(100, 6, 6)) + 8 * y[:, None, None] - 4
    np.savez("d.npz", x=x, y=y)


def run(line):
    return CliRunner().invoke(kst, line.split(), catch_exceptions=False)


def document(line):
    result = run(line + " --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_prune_then_apply_the_saved_plan():
    report = document("prune m.keras --data d.npz --keep 0.5 --save-plan p.json -o small.keras")
    assert (report["before"]["params"], report["after"]["params"]) == (98, 50)
    assert (report["before"]["macs"], report["after"]["macs"]) == (1168, 584)
    assert report["checked"] == 20 and report["agreement"] > 0.9
    assert "584" in run("apply m.keras p.json --data d.npz -o again.keras").stdout
    np.testing.assert_equal(
        *(ks.load_model(f).get_weights() for f in ("small.keras", "again.keras"))
    )
    assert document("inspect small.keras")["layers"][0]["width"] == 4


def test_a_new_head_is_fine_tuned_and_scored():
    document("prune m.keras --target d.npz --keep 0.5 -o fresh.keras")
    assert document("train d.npz --init fresh.keras --steps 7 -o run")["steps"] == 7
    with np.load("d.npz") as data:
        expected = np.mean(np.argmax(ks.load_model("run")(data["x"]), axis=1) == data["y"])
    assert document("eval run --data d.npz")["accuracy"] == expected
    assert not np.array_equal(*(ks.load_model(f).get_weights()[0] for f in ("run", "fresh.keras")))


def test_collapse_is_reported():
    model = ks.load_model("m.keras")
    model.layers[0].set_weights([np.zeros((3, 3, 1, 8)), np.array([1.0] * 7 + [0.9])])
    model.layers[2].set_weights([np.array([[1, 0]] * 7 + [[0, 99]]), np.zeros(2)])
    model.layers[0].kernel.assign(np.full((3, 3, 1, 8), 1e-4) * (np.arange(8) < 7))
    model.save("m.keras")
    result = run("prune m.keras --data d.npz --keep 0.5 --criterion l1 --no-repair -o s.keras")
    assert "collapsed" in result.stderr and "--distill" in result.stderr


def test_transfer_ranks_cuts_trains_and_resumes(tmp_path):
    command = "transfer Pong --source zoo:freeway --source zoo:gopher -o run --steps"
    assert document(f"{command} 5200")["steps"] == 5200
    assert ks.load_model("run").count_params() == 424_790
    ranked = document("rank pong --source zoo:freeway --source zoo:gopher")["ranking"]
    assert json.loads((tmp_path / "run/ranking.json").read_text())["ranking"] == ranked
    assert "5,300 steps" in run(f"{command} 5300").stdout
    assert document("eval run --episodes 1")["mean_score"] < -10


def test_the_papers_method_changes_nothing_that_it_keeps():
    command = "transfer pong --source zoo:gopher --steps 25 -o run"
    document(f"{command} --method paper")
    source, small = ks.load_model("zoo:gopher"), ks.load_model("run")
    kept = list(ks.Plan.load("run/plan.json").kept["conv1"])
    states = np.random.default_rng(0).integers(256, size=(2, 84, 84, 4)).astype("float32")
    whole, cut = (
        keras.Model(m.input, m.get_layer("conv1").output)(states) for m in (source, small)
    )
    np.testing.assert_allclose(cut, np.asarray(whole)[..., kept], atol=1e-4)
    assert "method was 'paper'" in run(command).stderr


def test_an_agent_gets_a_head_for_another_game():
    document("prune zoo:pong --target breakout --keep 0.25 -o b.keras")
    model = ks.load_model("b.keras")
    assert (model.name, model.output_shape) == ("Breakout.agent", (None, 4))


def test_zoo_lists_every_agent():
    assert len(zoo.cards()) >= 3 and all(card.name in run("zoo").stdout for card in zoo.cards())


def test_layer_names_stay_text():
    keras.Sequential([keras.Input((2,)), layers.Dense(2, name="[bold]x\x1b[31m")]).save("odd.keras")
    assert r"[bold]x\x1b[31m" in run("inspect odd.keras").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rank pnog", "Did you mean 'Pong'"),
        ("rank pong --source m.keras", "(6, 6, 1)"),
        ("rank pong --source zoo:pnog", "The zoo has"),
        ("transfer pong --source m.keras -o run", "(6, 6, 1)"),
        ("inspect absent.keras", "no model file"),
        ("inspect d.npz", "holds no model"),
        ("prune m.keras --data d.npz --keep 1.5 -o s.keras", "--keep"),
        ("prune m.keras --data d.npz -o s.keras", "exactly one of --keep"),
        ("prune m.keras --data d.npz --keep 0.5 -o m.keras", "already exists"),
        ("prune m.keras --data d.npz --keep 0.5 -o s.h5", ".keras"),
        ("prune m.keras --data d.npz --keep 0.5 -o d.npz/s.keras", "Cannot write"),
        ("prune m.keras --data m.keras --keep 0.5 -o s.keras", "Name the samples"),
        ("prune zoo:pong --data d.npz --keep 0.5 -o s.keras", "(N, 84, 84, 4)"),
        ("apply m.keras d.npz -o s.keras", "not a valid plan"),
        ("eval zoo:pong --game boxing", "18 actions"),
        ("eval m.keras", "does not record its game"),
        ("train d.npz -o run", "--init"),
        ("train d.npz --init m.keras -o m.keras", "not a run folder"),
        ("rank d.npz", "give --source"),
        ("rank d.npz --source zoo:pong", "zoo:pong does not fit"),
        ("transfer absent.npz --source m.keras -o run", "no data file"),
        ("transfer d.npz --source d.npz -o run", "holds no model"),
        ("plot . -o p.png", "not a run folder"),
        ("compare pong -o .", "not a study"),
        ("compare pong --source m.keras -o study", "(6, 6, 1)"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(line, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert result.exit_code != 0 and message in result.stderr and not result.stdout
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("damage", ["empty", "cut off", "text"])
@pytest.mark.parametrize(
    "line",
    [
        "inspect bad.keras",
        "eval bad.keras --data d.npz",
        "eval m.keras --data bad.npz",
        "prune bad.keras --data d.npz --keep 0.5 -o s.keras",
        "prune m.keras --target bad.npz --keep 0.5 -o s.keras",
        "apply m.keras bad.json -o s.keras",
        "rank pong --source bad.keras",
        "rank bad.npz --source m.keras",
        "train pong --init bad.keras -o run",
        "transfer bad.npz --source m.keras -o run",
        "compare pong --source bad.keras -o study",
    ],
)
def test_a_damaged_file_is_named(line, damage, tmp_path):
    ks.Plan({"conv": [0]}).save("p.json")
    for good in map(tmp_path.joinpath, ("m.keras", "d.npz", "p.json")):
        kinds = {"empty": b"", "cut off": good.read_bytes()[:-40], "text": b"hello"}
        good.with_stem("bad").write_bytes(kinds[damage])
    test_bad_input_gets_one_message_and_changes_nothing(line, " bad.", tmp_path)


@pytest.mark.parametrize("line", ["--help", "prune --help", "prune m.keras", "rank pnog", "zoo"])
def test_help_and_usage_errors_do_not_import_keras(line):
    script = (
        "import sys; sys.modules['keras'] = None; from kerasurgeon_cli.main import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, *line.split()], capture_output=True, text=True
    )
    assert "Traceback" not in result.stderr and (result.stdout or "Error:" in result.stderr)


def test_no_log_noise_reaches_the_terminal():
    command = [
        sys.executable,
        "-m",
        "kerasurgeon_cli",
        *"train pong --steps 25 -o run --json".split(),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == "" and json.loads(result.stdout)["steps"] == 25
