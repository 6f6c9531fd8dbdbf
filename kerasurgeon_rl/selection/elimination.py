"""Dropping, one after another, the channel that the others predict best."""

from dataclasses import dataclass

import numpy as np

_ONE_BY_ONE_UP_TO = 96


@dataclass
class View:
    """Some channels, as one tensor's consumers see them.

    `precision` is the inverse of their covariance. `metric` weighs an error in them by its effect
    on the model's output. `members` says which competitor each column belongs to.
    """

    precision: np.ndarray
    metric: np.ndarray
    members: np.ndarray

    def costs(self, count: int) -> np.ndarray:
        each = np.maximum(self.metric.diagonal(), 0) / self.precision.diagonal()
        return np.bincount(self.members, each, count)

    def only(self, members: np.ndarray) -> View:
        columns = np.flatnonzero(np.isin(self.members, members))
        square = np.ix_(columns, columns)
        return View(self.precision[square], self.metric[square], self.members[columns])

    def without(self, members: np.ndarray) -> View:
        """What is left once these are replaced by their best linear prediction from the rest."""
        going = (self.members[:, None] == members).any(axis=1)
        if not going.any():
            return self
        gone, rest = np.flatnonzero(going), np.flatnonzero(~going)
        precision, metric = self.precision[rest], self.metric[rest]
        cross = precision[:, gone]
        slopes = np.linalg.solve(self.precision[np.ix_(gone, gone)], cross.T).T
        half = (metric[:, gone] - slopes @ self.metric[np.ix_(gone, gone)] / 2) @ slopes.T
        return View(
            precision[:, rest] - slopes @ cross.T,
            metric[:, rest] - half - half.T,
            self.members[rest],
        )


def elimination_errors(views: list[View], count: int) -> np.ndarray:
    """For each of `count` competitors, the error that dropping it adds when its turn comes.

    The errors rise strictly with the turns, so sorting by them gives the order back.
    """
    alive, order, errors = np.arange(count), list[int](), list[float]()
    while len(alive):
        # The turns within a shortlist need only the shortlist's part of the matrices.
        turns = len(alive) if len(alive) <= _ONE_BY_ONE_UP_TO else min(len(alive) // 8, 48)
        shortlist = alive[np.argsort(_costs(views, count)[alive], kind="stable")[: 2 * turns]]
        shortlist = np.sort(shortlist)[::-1]  # Ties drop the higher index.
        local = [view.only(shortlist) for view in views]
        for _ in range(turns):
            costs = _costs(local, count)[shortlist]
            order.append(int(shortlist[costs.argmin()]))
            errors.append(float(costs.min()))
            shortlist = shortlist[shortlist != order[-1]]
            local = [view.without(np.array(order[-1:])) for view in local]
        alive = np.setdiff1d(alive, order[-turns:])
        views = [view.without(np.array(order[-turns:])) for view in views if len(alive)]
    rising = (np.maximum.accumulate(errors) + 1e-30) * (1 + 1e-9 * np.arange(count))
    return rising[np.argsort(order)]


def _costs(views: list[View], count: int) -> np.ndarray:
    return sum((view.costs(count) for view in views), np.zeros(count))
