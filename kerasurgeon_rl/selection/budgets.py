"""How many units each pool keeps."""

import math

import numpy as np
from scipy.sparse import csr_array

from kerasurgeon_rl.errors import ArgumentError
from kerasurgeon_rl.selection.pools import Pool, Pools
from kerasurgeon_rl.structure.costs import Term

#: A budget is met when the cost is at most the target, and at least the target over this.
SLACK = 1.02


def rounded_count(width: int, keep: float, stride: int = 1) -> int:
    """To the nearest multiple of `stride`, halves up, and at least one such."""
    return min(max(math.floor(width * keep / stride + 0.5 + 1e-9), 1) * stride, width)


def by_share(pools: Pools, keep: float, multiple: int) -> list[int]:
    if keep == 1:
        return [len(pool.units) for pool in pools.pools]
    return [
        max(rounded_count(len(pool.units), keep, pool.stride(multiple)), pool.least)
        for pool in pools.pools
    ]


def fast_multiple(pool: Pool) -> int:
    """Vector units work on blocks of channels, but a narrow layer cannot afford large steps."""
    width = len(pool.units) * pool.unit_width
    return 16 if width >= 256 else 8 if width >= 128 else 4 if width >= 16 else 1


class Meter:
    """A cost, and what it would be after each of several moves."""

    def __init__(self, pools: Pools, terms: list[Term]) -> None:
        factors = [factor for term in terms for factor in term.factors]
        units = np.concatenate([np.zeros(0, int), *(pools.unit[factor] for factor in factors)])
        columns = np.repeat(np.arange(len(factors)), [len(factor) for factor in factors])
        shares = 1 / np.bincount(columns)[columns]
        # The last column stays at 1, and fills up the terms that have fewer factors.
        shape = (pools.unit.max() + 1, len(factors) + 1)
        self._shares = csr_array((shares, (units, columns)), shape=shape)
        self._left = np.ones(len(factors) + 1)
        self._full = np.array([term.full for term in terms], float)
        self._slots = np.full((max((len(t.factors) for t in terms), default=0), len(terms)), -1)
        first = 0
        for index, term in enumerate(terms):
            self._slots[: len(term.factors), index] = first + np.arange(len(term.factors))
            first += len(term.factors)

    def move(self, units: np.ndarray) -> np.ndarray:
        """The share of each factor that goes with these units."""
        return self._shares[units].sum(axis=0)

    def take(self, move: np.ndarray) -> None:
        self._left -= move

    def cost(self) -> float:
        return float(self._left[self._slots].prod(axis=0) @ self._full)

    def after(self, moves: np.ndarray) -> np.ndarray:
        return (self._left - moves)[:, self._slots].prod(axis=1) @ self._full


def by_budget(
    pools: Pools,
    terms: list[Term],
    target: float,
    multiple: int | None,
    gains: list[Term] | None,
    what: str,
) -> list[int]:
    """Cut until the cost is within `target`.

    With `gains`, each step takes the least error for the most gain. Without, scores do not
    compare between layers, and all pools shrink evenly.
    """
    meter = Meter(pools, terms)
    gain_meter = Meter(pools, gains or [])
    full, counts = meter.cost(), [len(pool.units) for pool in pools.pools]
    strides = [pool.stride(multiple or fast_multiple(pool)) for pool in pools.pools]
    moves = np.zeros((len(counts), len(meter.move(np.zeros(0, int)))))
    gain_moves = np.zeros((len(counts), len(gain_meter.move(np.zeros(0, int)))))
    urgency, following = np.zeros(len(counts)), list(counts)

    def prepare(index: int) -> None:
        pool, count = pools.pools[index], counts[index]
        following[index] = (count - 1) // strides[index] * strides[index]
        going = slice(following[index], count)
        moves[index], gain_moves[index] = (m.move(pool.units[going]) for m in (meter, gain_meter))
        share_lost = 1 - (count + following[index]) / (2 * len(pool.units))
        urgency[index] = pool.errors[going].sum() if gains else share_lost
        if following[index] < pool.least:
            urgency[index] = np.inf

    for index in range(len(counts)):
        prepare(index)
    while meter.cost() > target * (1 + 1e-9):
        costs, price = meter.after(moves), urgency
        if gains:
            price = urgency / np.maximum(gain_meter.cost() - gain_meter.after(gain_moves), 1e-9)
        possible = np.isfinite(urgency) & (costs < meter.cost())
        fitting = possible & (costs >= target / SLACK)
        if not fitting.any() and multiple is None and max(strides, default=1) > 1:
            # Round widths are only a default, and give way to the budget.
            strides = [max(stride // 2, 1) for stride in strides]
            for index in range(len(counts)):
                prepare(index)
            continue
        if not possible.any():
            raise ArgumentError(
                f"Cannot cut the {what} by {full / target:.3g}×: the limit is "
                f"{full / meter.cost():.3g}×. `kst inspect` shows which layers are held."
            )
        choice = (
            np.where(fitting, price, np.inf) if fitting.any() else np.where(possible, -costs, 1)
        )
        index = int(choice.argmin())
        meter.take(moves[index])
        gain_meter.take(gain_moves[index])
        counts[index] = following[index]
        prepare(index)
    return counts
