"""How much the model's output moves with the tensors inside it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from keras import ops

from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.samples import Batch
from kerasurgeon_rl.structure.execution import Pass, as_array, without_gradients
from kerasurgeon_rl.structure.graph import Graph, Step, Tensor


def values_and_slopes(
    graph: Graph, readers: Mapping[Tensor, Collection[Step]], batch: Batch, rng: np.random.Generator
) -> Iterator[tuple[Tensor, np.ndarray, np.ndarray]]:
    """Each tensor of `readers`, with the gradient of a random projection of the outputs.

    The gradient is taken through those readers alone, not through shortcuts around them.
    """
    values: dict[Tensor, Any] = {}
    with without_gradients():
        forward = Pass(graph, graph.steps, batch)
        for step in graph.steps:
            values |= {read: forward.values[read] for read in step.inputs if read in readers}
            forward.advance()
        outputs = [as_array(output) for output in forward.finish()]
    if not all(np.isfinite(output).all() for output in outputs):
        raise DataError("The model's output is NaN or infinite on these samples.")

    def projection(nudges: list[Any]) -> Any:
        by_tensor = dict(zip(values, nudges, strict=True))
        nudged = Pass(graph, graph.steps, batch)
        for step in graph.steps:
            reads = (read for read in step.inputs if step in readers.get(read, ()))
            nudged.advance({read: nudged.values[read] + by_tensor[read] for read in reads})
        pairs = zip(nudged.finish(), outputs, strict=True)
        return sum(_project(output, seen, rng) for output, seen in pairs)

    slopes = ops.grad(projection)([ops.zeros_like(value) for value in values.values()])
    for (tensor, value), slope in zip(values.items(), slopes, strict=True):
        yield tensor, as_array(value), as_array(slope)


def are_probabilities(outputs: np.ndarray) -> bool:
    if outputs.ndim < 2 or outputs.shape[-1] < 2:
        return False
    return bool(outputs.min() >= 0 and np.allclose(outputs.sum(axis=-1), 1, atol=1e-2))


def _project(output: Any, seen: np.ndarray, rng: np.random.Generator) -> Any:
    output, direction = ops.cast(output, "float32"), rng.standard_normal(seen.shape, np.float32)
    if are_probabilities(seen):
        # A confident softmax hides every change, so look at the logits behind it.
        output, direction = ops.log(output + 1e-20), direction - direction.mean(-1, keepdims=True)
    return ops.sum(ops.multiply(output, direction))
