"""Finding the layers that a new task replaces."""

from collections.abc import Callable, Iterable

import keras
import numpy as np

from kerasurgeon_rl.errors import PlanError, suggestion
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Step
from kerasurgeon_rl.structure.ledger import Channels, Linear

_ASK = "Name its first layer with `head=` (--head)."


def is_convolution(linear: Linear) -> bool:
    return not isinstance(linear.layer, keras.layers.Dense)


def find_head(structure: Structure, first: str | None) -> set[Step]:
    """The steps from `first` on, or else from the dense layers behind the last convolution."""
    steps, linears = structure.graph.steps, structure.ledger.linears
    if first is not None:
        starts = [step for step in steps if step.is_in(first)]
        if not starts:
            hint = suggestion(first, (step.path for step in steps))
            raise PlanError(f"The model has no layer {first!r} to start the head at.{hint}")
    else:
        convolutions = [step for step, linear in linears.items() if is_convolution(linear)]
        if not convolutions:
            raise PlanError(f"The model has no convolution for the head to follow. {_ASK}")
        convolved = np.concatenate([structure.bond[linears[s].outputs] for s in convolutions])
        # A dense gate shares its channels with a convolution, and so belongs to the body.
        gates = [
            step
            for step, channels in structure.ledger.made.items()
            if np.isin(structure.bond[channels], convolved).any()
        ]
        body = _reach(convolutions + gates, _sources)
        starts = [step for step in linears if step not in body]
        if not starts:
            raise PlanError(f"No dense layer follows the last convolution to be the head. {_ASK}")
    return _reach(starts, lambda step: (r for tensor in step.outputs for r in tensor.readers))


def output_channels(structure: Structure, head: set[Step]) -> Channels:
    """The channels whose number a fresh head changes."""
    outputs = structure.graph.outputs
    if len(outputs) > 1:
        raise PlanError(
            f"The model has {len(outputs)} outputs, so it is unclear which head is meant. Make a "
            "model with one: `keras.Model(model.inputs, model.outputs[0])`."
        )
    carried = structure.ledger.carried[outputs[0]]
    channels = carried[max(carried)] if carried else np.zeros(0, int)
    bonds = structure.bond[channels]
    makers = {
        step: structure.bond[made]
        for step, made in structure.ledger.made.items()
        if np.isin(structure.bond[made], bonds).any()
    }
    if not makers or not all(np.array_equal(made, bonds) for made in makers.values()):
        raise PlanError(
            "The model's output does not come straight from one layer's channels, so a head of "
            "another width cannot be built. Prune without `outputs=`, and add your own."
        )
    if outside := [step.path for step in makers if step not in head]:
        raise PlanError(f"The head must include {outside[0]}, which sets the outputs. {_ASK}")
    return channels


def _sources(step: Step) -> Iterable[Step]:
    return (tensor.source for tensor in step.inputs if tensor.source)


def _reach(starts: list[Step], neighbours: Callable[[Step], Iterable[Step]]) -> set[Step]:
    found, frontier = set(starts), list(starts)
    while frontier:
        fresh = set(neighbours(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    return found
