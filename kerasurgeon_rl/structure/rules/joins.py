"""Operations that bring several tensors together."""

from functools import reduce
from typing import Any

import keras
import numpy as np
from keras import tree

from kerasurgeon_rl.structure.graph import Tensor
from kerasurgeon_rl.structure.ledger import Channels, Cut
from kerasurgeon_rl.structure.rules.elementwise import cut_constant
from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site, Unsupported


@built_in("Add Subtract Multiply Average Maximum Minimum")
@built_in("CustomScaleLayer", "applications")
def merge(site: Site) -> None:
    _only_tensors(site)
    _broadcast(site)


@built_in(
    """Add Subtract Multiply Divide DivideNoNan TrueDivide FloorDivide Mod Power Maximum Minimum
    Fmax Fmin Arctan2 Hypot Logaddexp Equal NotEqual Greater GreaterEqual Less LessEqual LogicalAnd
    LogicalOr LogicalXor Where""",
    "ops",
)
def arithmetic(site: Site) -> None:
    args, kwargs = site.step.arguments
    if any(isinstance(leaf, keras.Variable) for leaf in tree.flatten((args, kwargs))):
        raise Unsupported("reads a variable that belongs to no layer")
    if type(site.layer).__name__ == "Where" and (len(args) < 3 or args[1] is None):
        raise Unsupported("returns indices")
    _broadcast(site)
    carried, rank = site.ledger.carried[site.outputs[0]], len(site.outputs[0].shape)

    def cut_constants(cut: Cut) -> dict[str, Any]:
        def left(value: Any) -> Any:
            return value if isinstance(value, Tensor) else cut_constant(cut, value, carried, rank)

        return {"arguments": (tuple(map(left, args)), {k: left(v) for k, v in kwargs.items()})}

    site.ledger.step_edits[site.step] = cut_constants


@built_in("Concatenate")
@built_in("Concatenate", "ops")
def concatenate(site: Site) -> None:
    _only_tensors(site)
    if site.layer.axis is None:
        raise Unsupported("flattens its inputs")
    along, every = site.layer.axis % site.rank, range(len(site.inputs))
    for axis in {axis for index in every for axis in site.cuttable_axes(index)}:
        parts = [site.channels(axis, index) for index in every]
        if axis != along:
            site.give(_tied(site, parts), axis)
        elif site.outputs[0].shape[axis] is None:
            site.hold(np.concatenate(parts), f"{site.name} joins them to an unknown number")
        else:
            site.give(np.concatenate(parts), axis)


@built_in("Stack", "ops")
def stack(site: Site) -> None:
    _only_tensors(site)
    inserted, every = site.layer.axis % (site.rank + 1), range(len(site.inputs))
    for axis in {axis for index in every for axis in site.cuttable_axes(index)}:
        parts = [site.channels(axis, index) for index in every]
        site.give(_tied(site, parts), axis + (axis >= inserted))


def _broadcast(site: Site) -> None:
    shape = site.outputs[0].shape
    for axis in range(-len(shape) + 1, 0):
        # An axis of size one is broadcast, so a one-channel gate is tied to nothing.
        parts = [
            site.channels(axis, index)
            for index, tensor in enumerate(site.inputs)
            if -axis <= len(tensor.shape) and (tensor.shape[axis] != 1 or shape[axis] == 1)
        ]
        if parts and any(part.any() for part in parts):
            site.give(_tied(site, parts), axis)
    for index, tensor in enumerate(site.inputs):
        site.asked |= {(index, axis) for axis, size in enumerate(tensor.shape) if size == 1}


def _tied(site: Site, parts: list[Channels]) -> Channels:
    return reduce(site.tie, parts)


def _only_tensors(site: Site) -> None:
    args, kwargs = site.step.arguments
    joined = tree.flatten(args[0] if args else kwargs.get("inputs"))
    if len(joined) != len(site.inputs) or not all(isinstance(leaf, Tensor) for leaf in joined):
        raise Unsupported("joins them with a constant or a mask")
