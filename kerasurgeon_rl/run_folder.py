"""A run's folder: who may write to it, and which settings it belongs to."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from kerasurgeon_rl.errors import OutputError
from kerasurgeon_rl.files import STAGING_PREFIX, PathLike, check_writable, write_text

if TYPE_CHECKING:
    import keras

FORMAT, VERSION = "kerasurgeon-run", 1
SETTINGS, MODEL, METRICS = "run.json", "model.keras", "metrics.csv"
CHECKPOINT, REPLAY, TENSORBOARD = "checkpoint.npz", "replay", "tensorboard"
PLAN, RANKING = "plan.json", "ranking.json"
_LOCK = ".lock"
# The checkpoint goes first and the settings last, so that clearing can be cut off anywhere.
_CONTENTS = (CHECKPOINT, MODEL, METRICS, REPLAY, TENSORBOARD, PLAN, RANKING, SETTINGS)


@dataclass(frozen=True)
class Run:
    """What training returns."""

    model: keras.Model
    folder: Path
    steps: int
    steps_per_second: float
    #: An agent's mean score in its recent training episodes.
    score: float | None = None
    #: A classifier's accuracy on data that was kept out of ranking and training.
    accuracy: float | None = None


@contextmanager
def claimed(path: PathLike, settings: dict[str, Any], overwrite: bool = False) -> Iterator[Path]:
    """Hold a new folder, or one that was started with the same settings, against other runs."""
    folder = Path(path)
    check_usable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise OutputError(f"Another process is training in {folder}.") from error
    with lock:
        stale = list(folder.rglob(STAGING_PREFIX + "*"))
        for leftover in stale + [folder / name for name in _CONTENTS if overwrite]:
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink(missing_ok=True)
        document = json.dumps({"format": FORMAT, "version": VERSION, **settings}, indent=2)
        if (folder / MODEL).exists() or (folder / CHECKPOINT).exists():
            _check_same(folder, json.loads(document))
        else:
            write_text(folder / SETTINGS, document + "\n")
        yield folder


def check_usable(folder: Path) -> None:
    if folder.exists() and not (folder / SETTINGS).exists() and not _is_unused(folder):
        raise OutputError(f"{folder} already exists and is not a run folder. Choose another name.")
    check_writable(folder / SETTINGS, overwrite=True)


def read_settings(folder: Path) -> dict[str, Any]:
    return read_versioned(folder / SETTINGS, "run", VERSION)


def read_versioned(path: Path, kind: str, known: int) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes())
        version = settings["version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise OutputError(f"Cannot read {path}: it is damaged.") from error
    if version != known:
        raise OutputError(
            f"{path.parent} is a {kind} of format {version!r}. Upgrade kerasurgeon-rl."
        )
    return settings


def _is_unused(folder: Path) -> bool:
    return folder.is_dir() and all(
        entry.name == _LOCK or entry.name.startswith(STAGING_PREFIX) for entry in folder.iterdir()
    )


def _check_same(folder: Path, wanted: dict[str, Any]) -> None:
    def flat(settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, **settings.get("recipe", {}), "recipe": None}

    before, now = flat(read_settings(folder)), flat(wanted)
    changes = [
        f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
        for key in {**before, **now}
        if before.get(key) != now.get(key)
    ]
    if changes:
        raise OutputError(
            f"{folder} holds a run with other settings: {'; '.join(changes[:3])}. Choose another "
            "folder, or start afresh with --overwrite (`overwrite=True` in Python)."
        )
