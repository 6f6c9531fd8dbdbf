"""Finding where a layer's output has passed its activation."""

from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Step
from kerasurgeon_rl.structure.rules.activations import ACTIVATION_LAYERS

_ACTIVATION_OPS = """ReLU Relu Relu6 LeakyRelu Elu Selu Celu Gelu Silu HardSilu Mish Sigmoid
HardSigmoid Tanh HardTanh Softplus Softsign""".split()
_PASSED = ("Normalization", "Add", "Dropout", "Pooling", "Identity", "Entry")


def activated(structure: Structure, maker: Step) -> Step:
    """The activation that follows `maker`, or its last normalisation if none does."""
    if _activates(
        structure.ledger.linears[maker].layer if maker in structure.ledger.linears else None
    ):
        return maker
    bonds = structure.bond[structure.ledger.made[maker]]
    step = fallback = maker
    while True:
        readers = [
            reader
            for reader in step.outputs[0].readers
            if (channels := structure.output_channels(reader)) is not None
            and reader not in structure.ledger.linears
            and np.array_equal(structure.bond[channels], bonds)
        ]
        if found := [reader for reader in readers if _activates(reader.operation)]:
            return found[0]
        onward = [r for r in readers if any(k in type(r.operation).__name__ for k in _PASSED)]
        if len(step.outputs[0].readers) > 1 or not onward:
            return fallback
        step = onward[0]
        if "Normalization" in type(step.operation).__name__:
            fallback = step


def _activates(operation: Any) -> bool:
    if isinstance(operation, (*ACTIVATION_LAYERS, keras.layers.PReLU)):
        return True
    if type(operation).__name__ in _ACTIVATION_OPS:
        return True
    return getattr(operation, "activation", None) not in (None, keras.activations.linear)
