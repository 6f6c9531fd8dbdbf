"""The code blocks of the guides, run in order and cut short."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from kerasurgeon_cli.main import kst
from PIL import Image
from test_classifiers import images, source

import kerasurgeon_rl as ks
from kerasurgeon_rl import shrinking, zoo

DOCS = Path(__file__).parent.parent / "docs"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shrinking, "OWN_PLAY_SAMPLES", 200)
    few = [zoo.find_card(name) for name in ("pong", "freeway", "gopher")]
    monkeypatch.setattr(zoo, "cards", lambda: few)
    x, y = images(40)
    for name in ("train", "test"):
        np.savez(name, x=x, y=y)
    for name in ("model", "other"):
        source(name, (1, 1, 1)).save(f"{name}.keras")
    for index, image in enumerate(x):
        Path(f"photos/{y[index]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"photos/{y[index]}/{index}.png")


def blocks(page):
    text = re.sub(r"(steps[ =])[\d_]+", r"\g<1>50", (DOCS / page).read_text())
    return re.findall(r"```(\w+)\n(.*?)```", re.sub(r"(episodes|distill) \d+", r"\1 1", text), re.S)


@pytest.mark.parametrize("page", ["agents.md", "classifiers.md", "surgery.md"])
def test_a_guide_runs(page):
    names = {}
    assert blocks(page)
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        for _, command, *arguments in map(shlex.split, code.splitlines()):
            if command == "compare":  # It starts many processes, and has a test of its own.
                kst.commands[command].make_context(command, arguments)
                continue
            result = CliRunner().invoke(kst, [command, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, result.output


def test_the_shortest_plan_opens():
    Path("plan.json").write_text(blocks("formats.md")[0][1], encoding="utf-16")
    assert ks.Plan.load("plan.json") == ks.Plan({"conv2": [0, 3, 5]})


def test_the_reference_has_every_public_name():
    documented = re.findall(r"^::: \S+\.(\w+)$", (DOCS / "api.md").read_text(), re.M)
    assert {name for name in ks.__all__ if not name.endswith("Error")} <= set(documented)
