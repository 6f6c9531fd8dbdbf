"""Running a graph one step at a time, holding only what is still needed."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np
from threadpoolctl import threadpool_limits

from kerasurgeon_rl.structure.graph import Graph, Step, Tensor

_VALUES_IN_A_BATCH = 2**21
_SMALL_WEIGHT = 2**17


def branch_order(graph: Graph) -> list[Step]:
    """The steps, ordered so that the short branch of a join is done before the long one starts."""
    depth: dict[Step | None, int] = {None: 0}
    for step in graph.steps:
        depth[step] = 1 + max((depth[tensor.source] for tensor in step.inputs), default=0)
    done: dict[Step, None] = {}
    stack = [tensor.source for tensor in graph.outputs if tensor.source]
    while stack:
        sources = [t.source for t in stack[-1].inputs if t.source and t.source not in done]
        if sources:
            stack += sorted(sources, key=depth.__getitem__, reverse=True)
        else:
            done[stack.pop()] = None
    return list(done)


class Pass:
    """One batch on its way through `steps`. `values` holds the tensors that are alive."""

    def __init__(self, graph: Graph, steps: Sequence[Step], batch: Sequence[Any]) -> None:
        self.values = {
            tensor: keras.ops.cast(keras.ops.convert_to_tensor(array), tensor.dtype)
            for tensor, array in zip(graph.inputs, batch, strict=True)
        }
        self._graph, self._steps, self._done = graph, steps, 0
        self._uses = _uses(graph, steps)

    def advance(self, instead: Mapping[Tensor, Any] | None = None) -> Step:
        """Run the next step, if asked with other values for its inputs."""
        step = self._steps[self._done]
        inputs = {**self.values, **instead} if instead else self.values
        self.values.update(zip(step.outputs, step.call(inputs), strict=True))
        self._uses.subtract(step.inputs)
        for tensor in step.inputs:
            if not self._uses[tensor]:
                self.values.pop(tensor, None)
        self._done += 1
        return step

    def run_to(self, index: int) -> None:
        while self._done < index:
            self.advance()

    def finish(self) -> list[Any]:
        self.run_to(len(self._steps))
        return [self.values[tensor] for tensor in self._graph.outputs]


def batch_size(graph: Graph) -> int:
    """A size at which calls are few and the widest tensor is still small."""
    if fixed := graph.inputs[0].shape[0]:
        return fixed
    widest = max(size_of(t) for step in graph.steps for t in (*step.inputs, *step.outputs))
    return min(max(_VALUES_IN_A_BATCH // widest, 4), 128)


def most_alive(graph: Graph, steps: Sequence[Step], size: Callable[[Tensor], int]) -> int:
    """The most values that one sample keeps alive between two steps."""
    uses, alive = _uses(graph, steps), sum(map(size, graph.inputs))
    peak = alive
    for step in steps:
        uses.subtract(step.inputs)
        alive += sum(map(size, step.outputs)) - sum(size(t) for t in {*step.inputs} if not uses[t])
        peak = max(peak, alive)
    return peak


def size_of(tensor: Tensor) -> int:
    return math.prod(size or 1 for size in tensor.shape[1:])


def as_array(tensor: Any) -> np.ndarray:
    # A TensorFlow tensor on the CPU lends its memory, where `convert_to_numpy` would copy it.
    if keras.backend.backend() == "torch" or isinstance(tensor, keras.Variable):
        tensor = keras.ops.convert_to_numpy(tensor)
    return np.asarray(tensor).astype(np.float32, copy=False)


def without_gradients() -> AbstractContextManager[Any]:
    """PyTorch alone records every operation unless it is told not to."""
    if keras.backend.backend() != "torch":
        return nullcontext()
    import torch

    return torch.no_grad()


def sharing_cores(model: keras.Model) -> AbstractContextManager[Any]:
    """For work that goes back and forth between the backend and NumPy.

    On small matrices NumPy's threads gain little, and their waiting takes the backend's cores.
    """
    small = all(math.prod(weight.shape) <= _SMALL_WEIGHT for weight in model.weights)
    return threadpool_limits(1, "blas") if small else nullcontext()


def _uses(graph: Graph, steps: Sequence[Step]) -> Counter[Tensor]:
    return Counter([tensor for step in steps for tensor in step.inputs] + graph.outputs)
