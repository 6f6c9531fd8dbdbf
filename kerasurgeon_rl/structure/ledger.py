"""What the rules find out about a model's channels.

Every channel that might be cut has a number. A tensor lists, for each of its axes that carries
such channels, the number at each position.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kerasurgeon_rl.errors import PlanError
from kerasurgeon_rl.structure.graph import Step, Tensor

type Channels = np.ndarray
#: The number of every position that cannot be cut, such as the channels of an input.
FIXED = 0


@dataclass(frozen=True)
class Cut:
    """Which channels stay. A fresh head's output channels are `resized` to `outputs` instead."""

    stays: np.ndarray
    resized: np.ndarray | None = None
    outputs: int = 0

    def positions(self, channels: Channels) -> np.ndarray:
        """Where in `channels` the ones that stay are."""
        if self._resizes(channels):
            raise PlanError("The head holds a constant for each output, so it cannot be resized.")
        return np.flatnonzero(self.stays[channels])

    def width(self, channels: Channels) -> int:
        """How many of `channels` stay."""
        return self.outputs if self._resizes(channels) else int(self.stays[channels].sum())

    def _resizes(self, channels: Channels) -> bool:
        return self.resized is not None and len(channels) > 0 and self.resized[channels].all()


type Edit = Callable[[Cut], dict[str, Any]]


class Linear(NamedTuple):
    """A convolution or dense layer: it sums over `inputs`, along `axis`, to give `outputs`."""

    layer: Any
    axis: int
    inputs: Channels
    outputs: Channels
    mixes: bool  # A depthwise layer does not: each output reads one input.


@dataclass
class WeightCut:
    axes: dict[int, Channels] = field(default_factory=dict)
    # For a weight that is no plain product of its axes: how to cut it, and what else it shrinks by.
    custom: Callable[[Cut, np.ndarray], np.ndarray] | None = None
    also_shrinks_by: Channels | None = None


class Ledger:
    def __init__(self) -> None:
        self.count = FIXED + 1
        self.carried: dict[Tensor, dict[int, Channels]] = defaultdict(dict)
        self.made: dict[Step, Channels] = {}
        self.ties: list[tuple[Channels, Channels]] = []
        self.holds: list[tuple[Channels, str]] = []
        self.unknown: dict[str, str] = {}
        # The rows of a balance keep equally many. Each row of a bundle stays or goes as one.
        self.balances: list[Channels] = []
        self.bundles: list[Channels] = []
        self.weights: dict[int, WeightCut] = defaultdict(WeightCut)
        self.linears: dict[Step, Linear] = {}
        self.config_edits: dict[Step, list[Edit]] = defaultdict(list)
        self.step_edits: dict[Step, Edit] = {}
        # Each kernel, with the number of positions at which it is applied.
        self.kernel_uses: dict[Step, list[tuple[Any, int]]] = defaultdict(list)
        # For each reshape: how many ways its channels could be read, and the way that was taken.
        self.readings: dict[Step, tuple[int, Channels]] = {}
        self._shared: dict[Hashable, Channels] = {}

    def new(self, width: int) -> Channels:
        self.count += width
        return np.arange(self.count - width, self.count)

    def hold(self, channels: Channels, reason: str) -> None:
        self.holds.append((channels.ravel(), reason))

    def tie(self, first: Channels, second: Channels, where: str) -> Channels:
        """Make the two stay or go together, position by position."""
        first, second = np.broadcast_arrays(first, second)
        fixed = (first == FIXED) | (second == FIXED)
        if fixed.any():
            reason = f"{where} joins them with channels that cannot be cut"
            self.hold(np.maximum(first, second)[fixed], reason)
        self.ties.append((first[~fixed], second[~fixed]))
        return np.maximum(first, second)

    def share(self, key: Hashable, channels: Channels, where: str) -> None:
        """Tie `channels` to whichever were given under this key before."""
        earlier = self._shared.setdefault(key, channels)
        if len(earlier) != len(channels):
            self.hold(np.r_[earlier, channels], f"{where} is called on several widths")
        elif earlier is not channels:
            self.tie(earlier, channels, f"the shared layer {where}")
