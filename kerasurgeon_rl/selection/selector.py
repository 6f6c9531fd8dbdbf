"""From a model and samples to a plan."""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.errors import ArgumentError, require_count, suggestion
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.selection import budgets, criteria, scores
from kerasurgeon_rl.selection.pools import Pools
from kerasurgeon_rl.selection.reconstruction import reconstruction_scores
from kerasurgeon_rl.structure import costs
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.execution import sharing_cores
from kerasurgeon_rl.structure.graph import Step, as_functional
from kerasurgeon_rl.structure.head import find_head, output_channels

CRITERIA = ("reconstruction", "entropy", "l1", "random")
# Writing one value to memory takes about as long as this many multiply-accumulates.
MACS_PER_VALUE = 20


@dataclass(frozen=True)
class KernelSelector:
    """Chooses the channels that stay. Give one of `keep`, `speedup` and `params`.

    ```python
    plan = ks.KernelSelector(keep=0.5).select(model, samples)             # same task
    plan = ks.KernelSelector(speedup=2).select(model, samples)            # half the MACs
    plan = ks.KernelSelector(keep=0.5).select(model, samples, outputs=6)  # fresh head
    ```

    Args:
        keep: The share of channels that stays in every layer that can be cut.
        criterion: One of `CRITERIA`, or `function(layer, maps) -> scores`. The default is
            `reconstruction` for the same task and `entropy` for a new one.
        speedup: The factor by which the MACs fall.
        params: The most parameters that stay.
        multiple: Widths are multiples of this. Only `speedup` rounds by default.
        leave: Layers, or nested models, that keep all their channels.
    """

    keep: float | None = None
    criterion: str | scores.Criterion | None = None
    _: KW_ONLY
    speedup: float | None = None
    params: int | None = None
    multiple: int | None = None
    leave: Collection[str] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        if sum(budget is not None for budget in (self.keep, self.speedup, self.params)) != 1:
            raise ArgumentError("Give exactly one of `keep`, `speedup` and `params`.")
        if self.keep is not None and not (isinstance(self.keep, Real) and 0 < self.keep <= 1):
            raise ArgumentError(f"`keep` must be a share in (0, 1]. Received: {self.keep!r}")
        if self.speedup is not None and not (
            isinstance(self.speedup, Real) and 1 <= self.speedup < math.inf
        ):
            raise ArgumentError(f"`speedup` must be 1 or more. Received: {self.speedup!r}")
        for name in ("params", "multiple"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        require_count("seed", self.seed, least=0)
        if not (self.criterion in (None, *CRITERIA) or callable(self.criterion)):
            raise ArgumentError(
                f"`criterion` must be one of {', '.join(CRITERIA)}, or a function. "
                f"Received: {self.criterion!r}"
            )

    def select(
        self,
        model: keras.Model,
        samples: Any = None,
        outputs: int | None = None,
        head: str | None = None,
    ) -> Plan:
        """`outputs` asks for a fresh head, which starts at `head` or after the last convolution.

        Only `l1` and `random` do without samples.
        """
        Plan({}, outputs, head)  # Checks both.
        checked = None if samples is None else Samples(model, samples)
        declared = [costs.closed(tensor.shape[1:]) for tensor in as_functional(model).inputs]
        structure = Structure(model, checked.shapes if checked else declared)
        fresh = find_head(structure, head) if outputs else set()
        if outputs:
            output_channels(structure, fresh)
        spared = self._spared(structure)
        criterion = self.criterion or ("entropy" if outputs else "reconstruction")
        if self.keep is None:
            # An impossible budget is refused before any sample is run.
            self._counts(structure, Pools(structure, np.zeros(len(spared)), spared), False)

        pools = Pools(structure, self._score(structure, criterion, checked, fresh), spared)
        stays = pools.stays(self._counts(structure, pools, criterion == "reconstruction"))
        layers = {
            **{s: lin.outputs for s, lin in structure.ledger.linears.items()},
            **structure.ledger.made,
        }
        kept = {
            step.path: np.flatnonzero(stays[channels])
            for step, channels in layers.items()
            if not structure.is_held[structure.bond[channels]].all()
        }
        widths = {path: len(bonds) for path, bonds in structure.makers.items()}
        return Plan(kept, outputs, head, self.seed, widths, structure.held)

    def _score(
        self,
        structure: Structure,
        criterion: str | scores.Criterion,
        samples: Samples | None,
        fresh: set[Step],
    ) -> np.ndarray:
        makers, linears = scores.makers_to_score(structure, fresh), structure.ledger.linears
        layers = {m: linears[m].layer if m in linears else m.operation for m in makers}
        if criterion == "random":
            return np.random.default_rng(self.seed).random(len(structure.is_held))
        if criterion == "l1":
            sizes = {m: criteria.l1(layer) for m, layer in layers.items() if m in linears}
            return scores.bond_scores(structure, {m: s / (s.mean() or 1) for m, s in sizes.items()})
        if samples is None:
            raise ArgumentError("This criterion needs `samples`. Only l1 and random do without.")
        if criterion == "reconstruction":
            with sharing_cores(structure.model):
                return reconstruction_scores(structure, samples, self.seed)
        score = criterion if callable(criterion) else scores.entropy_or_l1
        maps = scores.peak_maps(structure, makers, samples)
        return scores.bond_scores(structure, {m: score(layers[m], maps[m]) for m in makers})

    def _counts(self, structure: Structure, pools: Pools, by_error: bool) -> list[int]:
        if self.keep is not None:
            return budgets.by_share(pools, self.keep, self.multiple or 1)
        if self.params is not None:
            terms = costs.parameter_terms(structure)
            gains = terms if by_error else None
            return budgets.by_budget(pools, terms, self.params, self.multiple or 1, gains, "size")
        terms = costs.mac_terms(structure)
        traffic = [t._replace(full=t.full * MACS_PER_VALUE) for t in costs.value_terms(structure)]
        target = costs.total(terms) / (self.speedup or 1)
        gains = terms + traffic if by_error else None
        return budgets.by_budget(pools, terms, target, self.multiple, gains, "MACs")

    def _spared(self, structure: Structure) -> np.ndarray:
        spared, steps = np.zeros(len(structure.is_held), bool), structure.graph.steps
        for name in [self.leave] if isinstance(self.leave, str) else self.leave:
            named = [step for step in steps if step.is_in(name)]
            if not named:
                hint = suggestion(name, (step.path for step in steps))
                raise ArgumentError(f"`leave` names {name!r}, but there is no such layer.{hint}")
            for channels in map(structure.output_channels, named):
                if channels is not None:
                    spared[structure.bond[channels]] = True
        return spared
