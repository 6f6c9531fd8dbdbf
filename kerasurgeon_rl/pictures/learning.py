"""Learning curves."""

import csv
import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from kerasurgeon_rl import run_folder, zoo
from kerasurgeon_rl.curves import WINDOW, Curve, find_runs, read_curve, stacked
from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.files import PathLike
from kerasurgeon_rl.pictures.figures import literal, panels

_DOPAMINE_ITERATION = 250_000
_DOPAMINE_STYLES = {"dqn_adam": ("Dopamine DQN", "s--"), "rainbow": ("Dopamine Rainbow", "^:")}
_CLASSIFIERS = "classifiers"

type Baselines = dict[tuple[str, str], list[tuple[float, float]]]


def plot_curves(runs: PathLike | Iterable[PathLike], baselines: PathLike | None = None) -> Figure:
    """A panel for each game. Runs that differ only in their seed share a line and a band.

    `baselines` is a CSV file of Dopamine's curves. Without it, a game that is in the zoo shows
    Dopamine's scores at one million steps.
    """
    groups: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for run in find_runs([runs] if isinstance(runs, str | os.PathLike) else runs):
        settings = run_folder.read_settings(run)
        kind = json.dumps({**settings, "seed": None}) if "game" in settings else str(run)
        groups[settings.get("game", _CLASSIFIERS)][kind].append(run)
    published = _zoo_baselines() if baselines is None else _read_baselines(Path(baselines))

    # A legend goes under its panel, where it hides no curve.
    legend_rows = math.ceil((max(map(len, groups.values())) + len(_DOPAMINE_STYLES)) / 2)
    size = 5.6, 3.5 + 0.2 * legend_rows
    figure, axes = panels(len(groups), math.ceil(len(groups) ** 0.5), size)
    for panel, (game, kinds) in zip(axes, groups.items(), strict=True):
        for alike in kinds.values():
            curves = [read_curve(run / run_folder.METRICS) for run in alike]
            window = 1 if game == _CLASSIFIERS else min(WINDOW, int(curves[0].steps[-1]) // 8 + 1)
            _draw_seeds(panel, stacked([curve.windowed(window) for curve in curves]), _name(alike))
        _draw_baselines(panel, game, published)
        score = "training accuracy" if game == _CLASSIFIERS else "training score"
        panel.set(title=literal(game), xlabel="steps", ylabel=score)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid(alpha=0.25)
        panel.legend(
            fontsize="small",
            ncols=2,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4.5,
        )
    return figure


def _name(runs: list[Path]) -> str:
    shared = os.path.commonprefix([run.resolve().name for run in runs])
    if len(runs) == 1:
        return shared
    # Seeds 11 and 12 share a digit, which is no part of the name.
    name = re.sub(r"seed\d*$", "", shared).rstrip("-_ ")
    return f"{name or runs[0].parent.name} ({len(runs)} seeds)"


def _draw_seeds(panel: Axes, seeds: Curve, name: str) -> None:
    steps, scores = seeds.steps[0], seeds.scores
    (line,) = panel.plot(steps, scores.mean(axis=0), ".-", label=literal(name))
    band = scores.min(axis=0), scores.max(axis=0)
    panel.fill_between(steps, *band, color=line.get_color(), alpha=0.2, linewidth=0)


def _draw_baselines(panel: Axes, game: str, published: Baselines) -> None:
    end = panel.get_xlim()[1]
    for agent, (name, style) in _DOPAMINE_STYLES.items():
        points = np.array(published.get((game, agent), []))
        if len(shown := [point for point in points if point[0] <= end]) > 1:
            panel.plot(*np.transpose(shown), style, color="0.4", label=name)
        elif len(points):
            label = f"{name} at {points[0, 0]:,.0f} steps"
            panel.axhline(points[0, 1], linestyle=style[1:], color="0.4", label=label)


def _zoo_baselines() -> Baselines:
    return {
        (card.game, agent): [(1e6, score)]
        for card in zoo.cards()
        for agent, score in (("dqn_adam", card.dopamine_dqn), ("rainbow", card.dopamine_rainbow))
    }


def _read_baselines(path: Path) -> Baselines:
    published: Baselines = defaultdict(list)
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                steps = (int(row["iteration"]) + 1) * _DOPAMINE_ITERATION
                published[row["game"], row["agent"]].append((steps, float(row["mean"])))
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise DataError(
            f"Cannot read {path} as a CSV file with the columns game, agent, iteration and mean."
        ) from error
    return published
