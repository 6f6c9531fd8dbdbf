"""Reading a Keras model as one flat list of steps, nested models included."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
from keras import tree

from kerasurgeon_rl.errors import ModelError
from kerasurgeon_rl.structure.subclassed import traced

type Shape = tuple[int | None, ...]


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: str
    source: Step | None = field(default=None, repr=False)
    readers: list[Step] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Step:
    """One call of one operation. A shared layer has several."""

    path: str
    operation: Any
    arguments: tuple[Sequence[Any], dict[str, Any]]
    inputs: list[Tensor]
    outputs: list[Tensor]
    inner: Scope | None = None

    def is_in(self, name: str) -> bool:
        """Whether `name` is this layer, or a nested model around it."""
        return self.path == name or self.path.startswith(name + "/")

    def call(self, values: Mapping[Tensor, Any], inference: bool = True) -> list[Any]:
        args, kwargs = tree.map_structure(
            lambda leaf: values[leaf] if isinstance(leaf, Tensor) else leaf, self.arguments
        )
        if inference and "training" in kwargs:
            kwargs["training"] = False
        return tree.flatten(self.operation(*args, **kwargs))


@dataclass(eq=False)
class Entry:
    """The operation that hands a tensor to a nested model."""

    declared: keras.KerasTensor

    def __call__(self, tensor: Any) -> Any:
        return keras.ops.cast(tensor, self.declared.dtype)


@dataclass(eq=False)
class Scope:
    """One call of a model, whose own calls may be scopes in turn."""

    model: keras.Model
    functional: keras.Model
    inputs: list[Tensor]
    calls: list[Step] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)


class Graph:
    """`input_shapes` fills in sizes that the model leaves open, batch axis excluded."""

    def __init__(self, model: keras.Model, input_shapes: Sequence[Shape] | None = None) -> None:
        functional = as_functional(model, input_shapes)
        shapes = input_shapes or [tensor.shape[1:] for tensor in functional.inputs]
        self.inputs = [
            Tensor((tensor.shape[0], *shape), tensor.dtype)
            for tensor, shape in zip(functional.inputs, shapes, strict=True)
        ]
        self.steps: list[Step] = []
        self.top = self._read(Scope(model, functional, self.inputs), prefix="")
        self.outputs = self.top.outputs

    def detached(self) -> Graph:
        """The same steps, without a reference that would keep the model itself alive."""
        bare = copy.copy(self)
        del bare.top
        return bare

    def _read(self, scope: Scope, prefix: str) -> Scope:
        known = dict(zip(map(id, scope.functional.inputs), scope.inputs, strict=True))
        by_depth = scope.functional._nodes_by_depth
        for node in (node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth]):
            if node.is_input or any(id(tensor) not in known for tensor in node.input_tensors):
                continue
            step = Step(
                prefix + node.operation.name,
                node.operation,
                node.arguments.fill_in(known),
                [known[id(tensor)] for tensor in node.input_tensors],
                outputs=[],
            )
            step.inner = self._nested(step)
            if step.inner:
                step.outputs = step.inner.outputs
            else:
                self._add(step, _output_specs(step, node))
            known.update(zip(map(id, node.outputs), step.outputs, strict=True))
            scope.calls.append(step)
        scope.outputs = [known[id(tensor)] for tensor in scope.functional.outputs]
        return scope

    def _add(self, step: Step, specs: Sequence[Any]) -> Step:
        step.outputs = [Tensor(tuple(spec.shape), spec.dtype, step) for spec in specs]
        for tensor in dict.fromkeys(step.inputs):
            tensor.readers.append(step)
        self.steps.append(step)
        return step

    def _nested(self, step: Step) -> Scope | None:
        """Read on inside a nested model. One that cannot be read stays a single, unknown step."""
        model, (args, kwargs) = step.operation, step.arguments
        if not isinstance(model, keras.Model):
            return None
        try:
            functional = as_functional(model, [tensor.shape[1:] for tensor in step.inputs])
        except ModelError:
            return None
        given = args[0] if args else kwargs.get("inputs")
        if isinstance(given, dict) and not isinstance(functional.input, dict):
            given = [given.get(tensor.name) for tensor in functional.inputs]
        given = tree.flatten(given)
        ranks = [len(tensor.shape) for tensor in given if isinstance(tensor, Tensor)]
        if ranks != [len(t.shape) for t in functional.inputs] or len(given) != len(step.inputs):
            return None
        inputs = []
        for tensor, declared in zip(given, functional.inputs, strict=True):
            entry = Step(step.path, Entry(declared), ((tensor,), {}), [tensor], [])
            inputs += self._add(entry, [Tensor(tensor.shape, declared.dtype)]).outputs
        return self._read(Scope(model, functional, inputs), step.path + "/")


def as_functional(model: keras.Model, input_shapes: Sequence[Shape] | None = None) -> keras.Model:
    if not isinstance(model, keras.Model):
        raise ModelError(
            f"Expected a Keras model, and received {type(model).__name__}. "
            "Open a file with `ks.load_model` first."
        )
    plain_call = type(model).call.__module__.startswith("keras.")
    if plain_call and isinstance(model, keras.Function):
        return model
    if plain_call and isinstance(model, keras.Sequential):
        if model._functional is None:
            raise ModelError(f"{model.name} is not built. Start it with a `keras.Input`.")
        return model._functional
    return traced(model, input_shapes)


def _output_specs(step: Step, node: Any) -> list[Any]:
    recorded = zip(step.inputs, node.input_tensors, strict=True)
    if all(tensor.shape[1:] == spec.shape[1:] for tensor, spec in recorded):
        return list(node.outputs)
    # Sizes that were open when this step was recorded are known here.
    args, kwargs = tree.map_structure(
        lambda leaf: (
            keras.KerasTensor(leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf
        ),
        step.arguments,
    )
    return tree.flatten(node.operation.compute_output_spec(*args, **kwargs))
