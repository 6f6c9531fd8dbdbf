"""Summing up a few noisy runs (Agarwal et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from kerasurgeon_rl.study import FEWEST_SEEDS

RESAMPLES = 5_000


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    return stats.trim_mean(values, 0.25, axis=-1)


def gain(arm: Sequence[np.ndarray], control: Sequence[np.ndarray]) -> Interval:
    """The difference of interquartile means, and its 95% stratified bootstrap interval.

    Each side has one array of runs for each game.
    """
    rng = np.random.default_rng(0)

    def resampled(games: Sequence[np.ndarray]) -> np.ndarray:
        draws = [rng.choice(runs, (RESAMPLES, len(runs))) for runs in games]
        return interquartile_mean(np.concatenate(draws, axis=1))

    value = interquartile_mean(np.concatenate(arm)) - interquartile_mean(np.concatenate(control))
    ends = np.percentile(resampled(arm) - resampled(control), [2.5, 97.5])
    low, high = value + (ends - value) * _widening([*arm, *control])
    return Interval(float(value), float(low), float(high))


def _widening(strata: Sequence[np.ndarray]) -> float:
    """Resampling a few runs understates their spread, and takes that spread to be known.

    Bessel's correction mends the first, and Student's t the second (Hesterberg, 2015).
    """
    runs = sum(map(len, strata))
    if not (freedom := runs - len(strata)):
        return 1.0
    return float(np.sqrt(runs / freedom) * stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975))


def verdict(interval: Interval, seeds: int) -> str:
    """With fewer than three seeds a bootstrap interval is too narrow to mean anything."""
    if seeds < FEWEST_SEEDS or not (interval.low > 0 or interval.high < 0):
        return "cannot tell"
    return "helped" if interval.low > 0 else "hurt"


def first_reaching(scores: np.ndarray, costs: np.ndarray, level: float) -> float | None:
    """The cost at the first score of at least `level`, or None if there is none."""
    reached = np.flatnonzero(scores >= level)
    return float(costs[reached[0]]) if len(reached) else None
