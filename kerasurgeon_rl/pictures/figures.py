"""Making and saving figures, without a screen or pyplot's global state."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kerasurgeon_rl.errors import OutputError
from kerasurgeon_rl.files import PathLike, check_writable, written_whole

FORMATS = (".png", ".svg", ".pdf")
KEPT, DROPPED = "tab:blue", "0.75"


def panels(count: int, across: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Figure((size[0] * across, size[1] * down), dpi=110, layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def literal(text: str) -> str:
    """Matplotlib would read a user's `$x$` as mathematics, and hide a label that starts with _."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def check_picture_output(path: PathLike, overwrite: bool) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise OutputError(f"A picture's name must end in {', '.join(FORMATS)}. Received: {path}")
    check_writable(path, overwrite)


def save_picture(figure: Figure, path: PathLike, overwrite: bool = False) -> None:
    """Write a `.png`, `.svg` or `.pdf` file whole or not at all."""
    check_picture_output(path, overwrite)
    with written_whole(path, overwrite) as staged:
        figure.savefig(staged)
