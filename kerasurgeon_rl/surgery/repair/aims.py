"""What a refitted layer should get right: its output as the next nonlinearity sees it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.structure.execution import as_array
from kerasurgeon_rl.structure.graph import Graph, Step, Tensor


@dataclass
class Aim:
    """The layer's output passes through `norm`, has `shortcuts` added and may be `rectified`.

    That gives `result`, unless a sum that is not ready stands in the way.
    """

    norm: Step | None
    shortcuts: list[Tensor]
    rectified: bool
    result: Tensor | None = None


def aim_of(graph: Graph, step: Step, layer: Any, axis: int, ready: Collection[Tensor]) -> Aim:
    """Only tensors that are `ready`, and so will not change any more, can be shortcuts."""
    if layer.activation is not keras.activations.linear:
        return Aim(None, [], _rectifies(layer), step.outputs[0] if _rectifies(layer) else None)

    def sole_reader(of: Step) -> Step | None:
        tensor = of.outputs[0]
        return (
            tensor.readers[0] if len(tensor.readers) == 1 and tensor not in graph.outputs else None
        )

    aim, rank = Aim(None, [], False), len(step.outputs[0].shape)
    last, reader = step, sole_reader(step)
    if reader and _is(reader, "BatchNormalization") and _axis(reader) % rank == axis % rank:
        aim.norm, last, reader = reader, reader, sole_reader(reader)
    while reader and _is(reader, "Dropout", "StochasticDepth", "Identity"):
        last, reader = reader, sole_reader(reader)
    if reader and _is(reader, "Add"):
        others = [tensor for tensor in reader.inputs if tensor is not last.outputs[0]]
        alike = all(t in ready and t.shape == last.outputs[0].shape for t in others)
        if not (others and alike and len(others) == len(reader.inputs) - 1):
            return aim
        aim.shortcuts, last, reader = others, reader, sole_reader(reader)
    aim.rectified = reader is not None and _rectifies(reader.operation, alone=True)
    aim.result = (reader if reader and aim.rectified else last).outputs[0]
    return aim


def affine(norm: Any, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The scale and offset that a batch normalisation, or None, applies at inference."""
    if norm is None:
        return np.ones(width, np.float32), np.zeros(width, np.float32)
    gamma = 1 if norm.gamma is None else as_array(norm.gamma)
    beta = 0 if norm.beta is None else as_array(norm.beta)
    scale = gamma / np.sqrt(as_array(norm.moving_variance) + norm.epsilon)
    return scale, beta - scale * as_array(norm.moving_mean)


def _is(step: Step, *kinds: str) -> bool:
    kind = type(step.operation)
    return kind.__name__ in kinds and kind.__module__.startswith("keras.")


def _axis(step: Step) -> int:
    return int(vars(step.operation)["axis"])


def _rectifies(operation: Any, alone: bool = False) -> bool:
    """`alone` asks for a layer that does nothing else."""
    if type(operation) is keras.layers.ReLU:
        return not operation.negative_slope and not operation.threshold
    if type(operation).__module__.startswith(("keras.src.ops", "keras.src.activations")):
        return type(operation).__name__ in ("Relu", "Relu6")
    if alone and type(operation) is not keras.layers.Activation:
        return False
    return operation.activation in (keras.activations.relu, keras.activations.relu6)
