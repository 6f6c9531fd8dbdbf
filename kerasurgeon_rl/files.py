"""Writing files whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kerasurgeon_rl.errors import OutputError

type PathLike = str | os.PathLike[str]
STAGING_PREFIX = ".partial-"


def check_writable(path: PathLike, overwrite: bool) -> None:
    """Refuse now what `written_whole` would refuse after the work is done."""
    path = Path(path)
    if path.is_dir():
        raise OutputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise OutputError(
            f"{path} already exists. Choose another name, or replace it with --overwrite "
            "(`overwrite=True` in Python)."
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def written_whole(path: PathLike, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to write to, and move what was written to `path` once it is complete."""
    path = Path(path)
    check_writable(path, overwrite)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=path.parent) as staging:
            staged = Path(staging, path.name)
            yield staged
            with staged.open("r+b") as file:
                os.fsync(file.fileno())
            staged.replace(path)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str, overwrite: bool = True) -> None:
    with written_whole(path, overwrite) as staged:
        staged.write_text(text, encoding="utf-8", newline="")
