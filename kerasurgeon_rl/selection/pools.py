"""Lining up what can be cut, best first, so that keeping any number from the front is valid."""

import math
from typing import NamedTuple

import numpy as np

from kerasurgeon_rl.structure.analysis import Structure, grouped_by_maker, joined


class Pool(NamedTuple):
    layers: tuple[str, ...]
    units: np.ndarray  # Best first.
    errors: np.ndarray  # What losing each of them costs.
    least: int  # Fewer than this would leave some tensor empty.
    unit_width: int  # How many channels of its first layer one unit is.

    def stride(self, multiple: int) -> int:
        """How many units make a width that is a multiple."""
        return multiple // math.gcd(multiple, self.unit_width)


class Pools:
    """A *unit* is a set of bonds that are chosen together, to keep the groups of a layer even."""

    def __init__(self, structure: Structure, scores: np.ndarray, spared: np.ndarray) -> None:
        made = np.zeros(len(scores), bool)
        for bonds in structure.makers.values():
            made[bonds] = True
        self._scores = np.where(structure.is_held | spared | ~made, np.inf, scores)
        self._unit_of_bond = np.arange(len(scores))
        for bundle in structure.ledger.bundles:
            self._join(self._unit_of_bond[structure.bond[bundle]].T)
        for balance in sorted(structure.ledger.balances, key=lambda rows: rows.shape[1]):
            # The best of each group goes with the best of the others, and so on down.
            rows = self._unit_of_bond[structure.bond[balance]]
            self._join(np.take_along_axis(rows, np.lexsort((rows, -self._means()[rows])), axis=1))

        #: The unit of each channel.
        self.unit = self._unit_of_bond[structure.bond]
        means, totals = self._means(), np.bincount(self._unit_of_bond, self._scores)
        rank = np.argsort(np.argsort(-means, kind="stable"))
        needed = np.zeros(len(means), bool)
        for carried in structure.ledger.carried.values():
            for units in (self.unit[channels] for channels in carried.values()):
                needed[units[rank[units].argmin()]] = True

        makers = {path: self._unit_of_bond[bonds] for path, bonds in structure.makers.items()}
        self.pools = []
        for layers, members in grouped_by_maker(makers, np.isinf(means)):
            units = members[np.lexsort((rank[members], ~needed[members]))]
            width = int(np.isin(makers[layers[0]], units).sum()) // len(units)
            least = max(1, int(needed[units].sum()))
            self.pools.append(Pool(layers, units, totals[units], least, width))

    def stays(self, counts: list[int]) -> np.ndarray:
        """Whether each channel stays, if each pool keeps this many units."""
        gone = np.zeros(self.unit.max() + 1, bool)
        for pool, count in zip(self.pools, counts, strict=True):
            gone[pool.units[count:]] = True
        return ~gone[self.unit]

    def _means(self) -> np.ndarray:
        return np.bincount(self._unit_of_bond, self._scores) / np.bincount(self._unit_of_bond)

    def _join(self, columns: np.ndarray) -> None:
        firsts = np.broadcast_to(columns[0], columns.shape)
        labels = joined(int(self._unit_of_bond.max()) + 1, [(firsts.ravel(), columns.ravel())])
        self._unit_of_bond = labels[self._unit_of_bond]
