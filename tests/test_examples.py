import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
EXPECTED = {
    "capture_in_fit": r"epoch 3: mean \d",
    "custom_criterion": r"conv1 keeps 4: .*\nconv2 keeps 8",
    "custom_layer_rule": r"held: .*Gain.*\nwith it, conv has 8 filters",
    "shrink_a_classifier": r"repaired: [\d,]+ MACs, accuracy (0\.9|1\.0)",
    "transfer_between_games": r"424,790 parameters, 100 steps",
}


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"stripes"})
)
def test_an_example_runs(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [name, "100"])
    runpy.run_path(EXAMPLES / f"{name}.py")
    assert re.search(EXPECTED[name], capsys.readouterr().out)
