"""The paper's distances between two tasks."""

from collections.abc import Iterable

import numpy as np

ATARI_ACTIONS = 18
_ATTRIBUTES_AT_ONCE = 64  # A block that stays in the processor's cache.


def wasserstein(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The 1-D Wasserstein distance for each column. The two may have different numbers of rows."""
    n, m = len(first), len(second)
    # Both quantile functions are constant between these points, counted in 1 / (n·m).
    ends = np.union1d(np.arange(1, n + 1) * m, np.arange(1, m + 1) * n)
    dtype = np.result_type(first, second, np.float32)
    widths = (np.diff(ends, prepend=0) / (n * m)).astype(dtype)
    distances = np.empty(first.shape[1])
    for start in range(0, len(distances), _ATTRIBUTES_AT_ONCE):
        block = slice(start, start + _ATTRIBUTES_AT_ONCE)
        a, b = (np.array(values[:, block].T, dtype, order="C") for values in (first, second))
        a.sort()
        b.sort()
        if n != m:
            a, b = a.take((ends - 1) // m, axis=1), b.take((ends - 1) // n, axis=1)
        a -= b
        distances[block] = np.abs(a, out=a) @ widths
    return distances


def state_distance(source: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """The paper's sum over attributes, and that sum over its bound, which lies in [0, 1]."""
    source, target = (values.reshape(len(values), -1) for values in (source, target))
    raw = float(wasserstein(source, target).sum())
    bound = sum(float(np.abs(values).mean(axis=0).sum(dtype=float)) for values in (source, target))
    return raw, min(raw / bound, 1.0) if bound else 1.0


def action_distance(source: Iterable[str], target: Iterable[str]) -> float:
    """The paper's distance between two sets of action names, in (0, 2]. It is not symmetric."""
    source, target = set(source), set(target)
    if not source & target:
        return 2.0
    universe = max(ATARI_ACTIONS, len(source | target))
    return 1 / len(source & target) + (len(target - source) + 1) / (universe - len(source - target))
