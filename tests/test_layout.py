"""Imports point one way, as docs/architecture.md says."""

import ast
import configparser
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LEVELS = """errors naming machine progress | files | plan run_folder environments | targets agents
curves structure | samples zoo | capture | selection surgery | io batch_norms | ranking dqn
evaluation distillation | report fitting pictures | shrinking training | transfer | study"""
LEVEL = {name: level for level, names in enumerate(LEVELS.split("|")) for name in names.split()}
MAY_IMPORT_TENSORFLOW = {"dqn", "io", "fitting", "training", "transfer"}
SOURCES = sorted(set(ROOT.glob("kerasurgeon_rl/**/*.py")) - {ROOT / "kerasurgeon_rl/__init__.py"})


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("part", LEVEL)
def test_imports_point_down(part):
    paths = [
        path for path in SOURCES if path.relative_to(ROOT).parts[1].removesuffix(".py") == part
    ]
    assert paths
    for package, *inner in (name for path in paths for name in imports(path)):
        assert package not in ("click", "rich")
        assert package != "tensorflow" or part in MAY_IMPORT_TENSORFLOW
        assert package != "kerasurgeon_rl" or inner[0] == part or LEVEL[inner[0]] < LEVEL[part]


def test_every_part_has_a_level_and_is_packaged():
    assert {path.relative_to(ROOT).parts[1].removesuffix(".py") for path in SOURCES} == set(LEVEL)
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert set(config["options"]["packages"].split()) == folders | {"kerasurgeon_cli"}
