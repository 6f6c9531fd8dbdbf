"""Rankings for several targets, side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from kerasurgeon_rl.errors import ArgumentError
from kerasurgeon_rl.pictures.figures import literal, panels
from kerasurgeon_rl.ranking.places import Ranked


def plot_distances(rankings: Mapping[str, Sequence[Ranked]]) -> Figure:
    """A heat map of sources by targets, from the ranking of each target game."""
    columns = [{place.name: place.distance for place in places} for places in rankings.values()]
    if not (sources := sorted({name for column in columns for name in column})):
        raise ArgumentError("There are no rankings to draw.")
    grid = np.array([[column.get(name, np.nan) for column in columns] for name in sources])
    figure, (panel,) = panels(1, 1, (3 + 0.6 * len(columns), 1.8 + 0.45 * len(sources)))
    image = panel.imshow(grid, cmap="Blues_r", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(np.isfinite(grid)):
        colour = "white" if grid[row, column] < 0.45 else "black"
        panel.text(column, row, f"{grid[row, column]:.2f}", ha="center", va="center", color=colour)
    panel.set_xticks(range(len(columns)), map(literal, rankings), rotation=40, ha="right")
    panel.set_yticks(range(len(sources)), map(literal, sources))
    panel.set(xlabel="target", ylabel="source")
    figure.colorbar(image, label="distance (smaller is better)")
    return figure
