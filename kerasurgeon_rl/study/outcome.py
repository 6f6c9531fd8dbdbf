"""From a study's curves to its figures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kerasurgeon_rl.curves import WINDOW, Curve, stacked
from kerasurgeon_rl.study import CONTROL
from kerasurgeon_rl.study.jobs import PREPARATION, Job
from kerasurgeon_rl.study.statistics import first_reaching, gain, verdict


@dataclass(frozen=True)
class ArmResult:
    """One arm on one game, as means over seeds. None stands for never."""

    game: str
    arm: str
    seeds: int
    final_score: float | None
    #: The area under the curve, over its length.
    mean_score: float | None
    steps_to_control: float | None
    minutes_to_control: float | None


@dataclass(frozen=True)
class Verdict:
    """One arm against the control, over all games.

    `gain` is in area under the curve, where each game's scores span 1 from least to greatest.
    """

    arm: str
    gain: float
    low: float
    high: float
    verdict: str
    #: The fewest on either side of any game. Under three, the interval is too narrow to trust.
    seeds: int


type Seeds = dict[str, dict[str, Curve]]


def read_seeds(jobs: Sequence[Job]) -> Seeds:
    """For each game and arm, one row of windows for each seed. Time includes ranking."""
    curves: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        whole = job.curve()
        rows = slice(int(np.searchsorted(whole.steps, job.steps)) + 1)
        curve = Curve(*(column[rows] for column in vars(whole).values()))
        curve.seconds[:] += float((job.folder / PREPARATION).read_text())
        curves[job.game][job.arm].append(curve.windowed(min(WINDOW, job.steps)))
    return {game: {a: stacked(c) for a, c in arms.items()} for game, arms in curves.items()}


def arm_results(seeds: Seeds) -> list[ArmResult]:
    results = []
    for game, arms in seeds.items():
        level = _mean(arms[CONTROL].scores[:, -2:]) if CONTROL in arms else None
        for arm, curve in arms.items():
            scores, costs = curve.scores.mean(axis=0), (curve.steps, curve.seconds / 60)
            reached = [
                None if level is None else first_reaching(scores, cost.mean(axis=0), level)
                for cost in costs
            ]
            final, area = _mean(curve.scores[:, -2:]), _mean(curve.scores)
            results.append(ArmResult(game, arm, len(curve.scores), final, area, *reached))
    return results


def verdicts(seeds: Seeds) -> list[Verdict]:
    areas = [_areas(arms) for arms in seeds.values()]
    found = []
    for arm in dict.fromkeys(arm for game in areas for arm in game if arm != CONTROL):
        if pairs := [(game[arm], game[CONTROL]) for game in areas if {arm, CONTROL} <= game.keys()]:
            interval = gain(*zip(*pairs, strict=True))
            fewest = min(len(runs) for pair in pairs for runs in pair)
            found.append(Verdict(arm, *interval, verdict(interval, fewest), fewest))
    return found


def _areas(arms: dict[str, Curve]) -> dict[str, np.ndarray]:
    """Each run's area under its curve, over the windows in which every run has a score."""
    scores = np.concatenate([curve.scores for curve in arms.values()])
    if not (scored := np.isfinite(scores).all(axis=0)).any():
        return {}
    least, span = scores[:, scored].min(), np.ptp(scores[:, scored]) or 1
    return {arm: (c.scores[:, scored].mean(axis=1) - least) / span for arm, c in arms.items()}


def _mean(scores: np.ndarray) -> float | None:
    return float(np.nanmean(scores)) if np.isfinite(scores).any() else None
