from pathlib import Path

import numpy as np
import pytest

import kerasurgeon_rl as ks

STORED = Path(__file__).parent / "formats/plan-1.json"


def test_indices_become_a_sorted_tuple():
    assert ks.Plan({"conv2": np.array([5, 0, 3])}).kept["conv2"] == (0, 3, 5)


@pytest.mark.parametrize("kept", [[], [1, 1], [-1], [0.5], [True], "01", 3, None])
def test_bad_indices_are_refused(kept):
    with pytest.raises(ks.PlanError, match="conv"):
        ks.Plan({"conv": kept})


def test_a_plan_survives_a_file_and_never_replaces_one_unasked(tmp_path):
    plan = ks.Plan({'a"/[é]': [1, 2]}, outputs=4, head="h", widths={"a": 3}, held={"b": "why"})
    plan.save(tmp_path / "plan.json")
    assert ks.Plan.load(tmp_path / "plan.json") == plan
    with pytest.raises(ks.OutputError, match="already exists"):
        ks.Plan({}).save(tmp_path / "plan.json")
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_format_opens_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "plan.json").write_text(STORED.read_text(), encoding, newline="\r\n")
    small = ks.prune_and_transplant(ks.q_network(6), ks.Plan.load(tmp_path / "plan.json"))
    assert small.get_layer("conv2").filters == 3 and small.output_shape == (None, 4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version is 2"),
        ('"outputs"', '"ouputs"', "unknown field"),
        ("[0, 3, 5]", "[0, 3, 5],", "line"),
        ("[0, 3, 5]", '[0], "conv2": [1]', "twice"),
        ("kerasurgeon-plan", "other", "format"),
    ],
)
def test_a_damaged_plan_says_what_is_wrong(tmp_path, old, new, message):
    (tmp_path / "plan.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(ks.PlanError, match=message):
        ks.Plan.load(tmp_path / "plan.json")
