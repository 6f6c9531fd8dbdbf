"""Running the rules over a graph, and joining up what they found."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import keras
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import kerasurgeon_rl.structure.rules  # noqa: F401
from kerasurgeon_rl.errors import ModelError
from kerasurgeon_rl.structure.graph import Graph, Shape, Step, Tensor
from kerasurgeon_rl.structure.ledger import FIXED, Channels, Cut, Ledger
from kerasurgeon_rl.structure.rules.table import rule_for
from kerasurgeon_rl.structure.site import Site, Unsupported


class Group(NamedTuple):
    """Bonds that the same layers make, and which therefore compete with each other."""

    layers: tuple[str, ...]
    bonds: np.ndarray


class Structure:
    """A model's channels. A *bond* is a set of them that can only stay or go together."""

    def __init__(self, model: keras.Model, input_shapes: Sequence[Shape] | None = None) -> None:
        self.model, self.graph = model, Graph(model, input_shapes)
        _refuse_packed_weights(self.graph)
        # A reshape may be read in several ways. Where one leaves nothing to cut, try the next.
        readings: dict[Step, int] = defaultdict(int)
        self._apply_rules(readings)
        while stuck := [
            step
            for step, (options, channels) in self.ledger.readings.items()
            if readings[step] + 1 < options and not self._can_shrink(channels)
        ]:
            for step in stuck:
                readings[step] += 1
            self._apply_rules(readings)

    def _apply_rules(self, readings: dict[Step, int]) -> None:
        self.ledger = ledger = Ledger()
        for step in self.graph.steps:
            site = Site(step, ledger, readings[step])
            try:
                rule_for(step.operation)(site)
                site.hold_the_rest(f"{site.name} needs all of them")
            except Unsupported as reason:
                ledger.unknown[step.path] = f"{type(step.operation).__name__} {reason}"
                _hold_unknown(site, f"{site.name} {reason}")
        for tensor in self.graph.outputs:
            for channels in ledger.carried[tensor].values():
                ledger.holds.insert(0, (channels, "they are an output of the model"))

        #: The bond of each channel, and for each bond the reason why it is held, or None.
        self.bond = joined(ledger.count, ledger.ties)
        self.reasons = np.full(self.bond.max() + 1, None, object)
        for channels, why in reversed(ledger.holds):
            self.reasons[self.bond[channels]] = why
        self.reasons[self.bond[FIXED]] = "they cannot be cut"
        self.is_held = self.reasons.astype(bool)

    def _can_shrink(self, channels: Channels) -> bool:
        bonds = np.unique(self.bond[channels])
        return len(bonds) > 1 and not self.is_held[bonds].all()

    @cached_property
    def makers(self) -> dict[str, np.ndarray]:
        """The bond of each output channel, for every layer that makes channels."""
        return {step.path: self.bond[channels] for step, channels in self.ledger.made.items()}

    @cached_property
    def groups(self) -> list[Group]:
        return grouped_by_maker(self.makers, self.is_held)

    @cached_property
    def held(self) -> dict[str, str]:
        """Each layer whose channels are held, all or some, with the reason."""
        return {
            path: self.reasons[bonds[self.is_held[bonds]][0]]
            for path, bonds in self.makers.items()
            if self.is_held[bonds].any()
        }

    def output_channels(self, step: Step) -> Channels | None:
        """The channels that a plan means when it names this step."""
        if step in self.ledger.made:
            return self.ledger.made[step]
        carried = self.ledger.carried[step.outputs[0]] if len(step.outputs) == 1 else {}
        return carried[max(carried)] if carried else None

    def shape_after(self, tensor: Tensor, cut: Cut) -> Shape:
        carried = self.ledger.carried[tensor]
        return tuple(
            cut.width(carried[axis]) if axis in carried else size
            for axis, size in enumerate(tensor.shape)
        )


def joined(count: int, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """A label for each of `count` items, the same for items that a chain of pairs links."""
    first, second = (np.concatenate([[0], *(pair[end] for pair in pairs)]) for end in (0, 1))
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def grouped_by_maker(makers: dict[str, np.ndarray], is_held: np.ndarray) -> list[Group]:
    """Sort the labels that are not held by the set of layers in which they occur."""
    signature = np.zeros(len(is_held), np.int64)
    layers: list[tuple[str, ...]] = [()]
    for path, labels in makers.items():
        before = signature[labels]
        for old in np.unique(before):
            signature[labels[before == old]] = len(layers)
            layers.append((*layers[old], path))
    signature[is_held] = 0
    order = np.argsort(signature, kind="stable")
    kinds, starts = np.unique(signature[order], return_index=True)
    parts = zip(kinds, np.split(order, starts[1:]), strict=True)
    return sorted((Group(layers[k], part) for k, part in parts if k), key=lambda g: g.bonds[0])


def _hold_unknown(site: Site, reason: str) -> None:
    site.asked.clear()
    site.hold_the_rest(reason)
    shape = site.outputs[0].shape if site.outputs else ()
    for weight in getattr(site.layer, "weights", ()):
        # A layer inside this one may be used elsewhere too, and must keep its shape there.
        for axis, size in enumerate(weight.shape):
            site.cut(weight, axis, np.full(size, FIXED))
        if "kernel" in weight.name:
            positions = math.prod(size or 1 for size in shape[1:-1])
            site.ledger.kernel_uses[site.step].append((weight, positions))


def _refuse_packed_weights(graph: Graph) -> None:
    for step in graph.steps:
        layer = getattr(step.operation, "layer", step.operation)
        if getattr(layer, "quantization_mode", None):
            raise ModelError(
                f"{step.path} is quantised, so its weights cannot be cut. Prune the float model "
                "first, then quantise the result."
            )
        if getattr(layer, "lora_enabled", False):
            raise ModelError(
                f"{step.path} has LoRA weights. Save the model, which merges them, load those "
                "weights into a copy without LoRA, and prune that."
            )
