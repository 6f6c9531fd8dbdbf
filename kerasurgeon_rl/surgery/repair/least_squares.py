"""Ridge regression towards the sliced weights. Arrays lead with the layer's groups."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

# From timid to bold, relative to each feature's own variance.
RIDGES = (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-5)
RECTIFIED_ROUNDS = 6
_MOMENTUM = 0.6


class Problem(NamedTuple):
    """Outputs should move by `shortfall`. Where they will be rectified to zero anyway, any move
    that stays on the right side of `limit` is as good: `side` is +1 if that is below, -1 if
    above, and 0 where the value itself counts."""

    features: np.ndarray
    shortfall: np.ndarray
    limit: np.ndarray
    side: np.ndarray

    def misses(self, moves: np.ndarray) -> np.ndarray:
        beyond = np.minimum((self.limit - moves) * self.side, 0) * self.side
        return np.where(self.side == 0, self.shortfall - moves, beyond)


def corrections(fit: Problem, check: Problem, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """The changes to the weights and to the offsets. The rows of `check` choose how bold they are.

    The features of both problems are overwritten.
    """
    centre = fit.features.mean(axis=1, keepdims=True) * intercept
    features, unseen = fit.features, check.features
    features -= centre
    unseen -= centre
    project, solver_for = _ridge_solvers(features)

    def offsets(misses: np.ndarray) -> np.ndarray:
        return misses.mean(axis=1, keepdims=True) * intercept

    def error(misses: np.ndarray) -> float:
        return float(np.square(misses).mean(dtype=np.float64))

    shift = mean = offsets(fit.shortfall)
    change = np.zeros((len(features), features.shape[2], shift.shape[2]), np.float32)
    least, solve = min(error(check.shortfall), error(check.shortfall - shift)), None
    if error(check.shortfall) <= least:
        shift = 0 * shift
    projected, unexplained = project(fit.shortfall - mean), check.shortfall - mean
    for ridge in RIDGES:
        try:
            candidate = solver_for(ridge)
        except np.linalg.LinAlgError:
            break
        trial = candidate(projected)
        trial_error = error(unexplained - unseen @ trial)
        if not trial_error < least:
            break
        least, solve, change, shift = trial_error, candidate, trial, mean

    # Each round fits the same features again, to targets that forgive what a ReLU hides.
    if solve and fit.side.any():
        least = error(check.misses(unseen @ change + shift))
        moves = previous = features @ change + shift
        for _ in range(RECTIFIED_ROUNDS):
            ahead = moves + _MOMENTUM * (moves - previous)
            targets = ahead + fit.misses(ahead)
            trial_shift = offsets(targets)
            trial = solve(project(targets - trial_shift))
            if not (trial_error := error(check.misses(unseen @ trial + trial_shift))) < least:
                break
            least, change, shift = trial_error, trial, trial_shift
            previous, moves = moves, features @ change + shift
    return change, (shift - centre @ change)[:, 0]


type Solver = Callable[[np.ndarray], np.ndarray]


def _ridge_solvers(features: np.ndarray) -> tuple[Solver, Callable[[float], Solver]]:
    """A step that all ridges share, and each ridge's own. The smaller Gram matrix is used."""
    _, rows, columns = features.shape
    transposed = features.transpose(0, 2, 1)
    energy = np.einsum("grc,grc->gc", features, features)
    # The floor keeps a feature that was nearly silent here from being given a huge weight.
    scale = (energy + 0.05 * energy.mean(axis=1, keepdims=True) + 1e-20)[:, :, None]
    scaled = transposed / scale if rows < columns else None
    gram = transposed @ features if scaled is None else features @ scaled
    diagonal = np.arange(gram.shape[1])

    def solver_for(ridge: float) -> Solver:
        matrix = gram.copy()
        matrix[:, diagonal, diagonal] += ridge * (scale[:, :, 0] if scaled is None else 1)
        divide = _divider(matrix)
        return divide if scaled is None else lambda y: scaled @ divide(y)

    return (lambda y: transposed @ y if scaled is None else y), solver_for


def _divider(matrices: np.ndarray) -> Solver:
    if len(matrices) > 1:
        return np.linalg.inv(matrices.astype(np.float64)).astype(np.float32).__matmul__
    factor = linalg.cho_factor(matrices[0].T, overwrite_a=True, check_finite=False)
    return lambda y: linalg.cho_solve(factor, y[0], check_finite=False)[None]
