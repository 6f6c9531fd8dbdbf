"""A model's size, layer by layer, and what surgery can do with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import keras

from kerasurgeon_rl.structure import costs
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Entry, Shape, as_functional


@dataclass(frozen=True)
class LayerSummary:
    name: str
    kind: str
    width: int | None
    params: int
    macs: int


@dataclass(frozen=True)
class Summary:
    """`groups` lists layers that keep the same channels. `held` says why others keep all."""

    params: int
    macs: int
    input_shapes: list[Shape]
    layers: list[LayerSummary]
    groups: list[tuple[str, ...]]
    held: dict[str, str]
    without_rule: dict[str, str]


def inspect(model: keras.Model, input_shapes: Sequence[Shape] | None = None) -> Summary:
    """Count MACs for one sample. Sizes that the model leaves open are 224 unless given.

    ```python
    ks.inspect(model).held  # {"logits": "they are an output of the model"}
    ```
    """
    shapes = input_shapes or [costs.closed(t.shape[1:]) for t in as_functional(model).inputs]
    structure = Structure(model, shapes)
    params, macs = Counter[str](), Counter[str]()
    for term in costs.parameter_terms(structure):
        params[term.path] += term.full
    for term in costs.mac_terms(structure):
        macs[term.path] += term.full
    layers = {}
    for step in structure.graph.steps:
        if not isinstance(step.operation, Entry):
            channels = structure.output_channels(step)
            shape = step.outputs[0].shape
            width = len(channels) if channels is not None else shape[-1] if shape else None
            kind = type(step.operation).__name__
            layers[step.path] = LayerSummary(
                step.path, kind, width, params[step.path], macs[step.path]
            )
    return Summary(
        params.total(),
        macs.total(),
        list(shapes),
        list(layers.values()),
        [group.layers for group in structure.groups],
        structure.held,
        structure.ledger.unknown,
    )
