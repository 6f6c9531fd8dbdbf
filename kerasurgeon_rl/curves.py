"""Learning curves, read from run folders."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kerasurgeon_rl import run_folder
from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.files import PathLike

WINDOW = 25_000


@dataclass(frozen=True)
class Curve:
    """One entry for each row of `metrics.csv`. A classifier's score is its training accuracy."""

    steps: np.ndarray
    seconds: np.ndarray
    scores: np.ndarray
    episodes: np.ndarray

    def windowed(self, size: int) -> Curve:
        """The mean over the episodes that end in each window. An empty one repeats the last."""
        # Rows end on whole ticks, and so may overshoot a window by a few steps.
        window = ((self.steps - 1 - size // 100) // size).clip(0).astype(int)
        last = np.flatnonzero(np.diff(window, append=window[-1] + 1))
        totals = np.bincount(window, np.nan_to_num(self.scores) * self.episodes)[window[last]]
        counts = np.bincount(window, self.episodes)[window[last]]
        means = totals / np.where(counts > 0, counts, np.nan)
        filled = np.maximum.accumulate(np.where(counts > 0, np.arange(len(counts)), 0))
        return Curve(self.steps[last], self.seconds[last], means[filled], counts)


def read_curve(path: Path) -> Curve:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        score = "mean_score" if "mean_score" in rows[0] else "accuracy"
        columns = [
            (row["step"], row.get("seconds", 0), row[score] or "nan", row.get("episodes", 1))
            for row in rows
        ]
        return Curve(*np.array(columns, float).T)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise DataError(f"{path} holds no learning curve yet, or it is damaged.") from error


def find_runs(paths: Iterable[PathLike]) -> list[Path]:
    """Every run folder at or below these paths."""
    runs = []
    for path in map(Path, paths):
        if not (found := sorted(path.rglob(run_folder.METRICS)) if path.is_dir() else []):
            raise DataError(f"{path} is not a run folder, and holds none.")
        runs += [metrics.parent for metrics in found]
    return list(dict.fromkeys(runs))


def stacked(curves: Sequence[Curve]) -> Curve:
    """One row for each curve, as far as all of them go."""
    length = min(len(curve.steps) for curve in curves)
    columns = zip(*(vars(curve).values() for curve in curves), strict=True)
    return Curve(*(np.stack([values[:length] for values in column]) for column in columns))
