"""Building a new model with the old one's graph and the channels that stay."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import tree

from kerasurgeon_rl.errors import ModelError, first_line
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Scope, Step, Tensor
from kerasurgeon_rl.structure.ledger import Cut
from kerasurgeon_rl.surgery.copies import copied, cut_weight


class Rebuild:
    """`model` is the result, and `steps` has its counterpart of each step of the original."""

    def __init__(self, structure: Structure, cut: Cut, head: set[Step], seed: int = 0) -> None:
        self.structure, self.cut, self.head = structure, cut, head
        self.steps: dict[Step, Step] = {}
        self._copies: dict[int, dict[str, Any]] = {}
        self._models: dict[int, keras.Model] = {}
        self._plan_steps()
        self.model = self._build(structure.graph.top)
        self._fill_weights(seed)

    def _plan_steps(self) -> None:
        ledger = self.structure.ledger
        for step in self.structure.graph.steps:
            if not isinstance(step.operation, keras.Operation):
                self.steps[step] = step
                continue
            shrinks = any(self._shape(t) != t.shape for t in (*step.inputs, *step.outputs))
            changes: dict[str, Any] = {}
            for edit in ledger.config_edits[step] if shrinks else ():
                changes.update(edit(self.cut))
            fields = (
                ledger.step_edits[step](self.cut) if shrinks and step in ledger.step_edits else {}
            )
            operation = fields.pop("operation", None) or self._copy(step.operation, changes)
            self.steps[step] = replace(step, operation=operation, **fields)

    def _copy(self, operation: Any, changes: dict[str, Any]) -> Any:
        """One copy serves all calls, unless a layer without weights now needs other settings."""
        versions = self._copies.setdefault(id(operation), {})
        key = "" if getattr(operation, "weights", None) else repr(changes)
        if key not in versions:
            renamed = {"name": f"{operation.name}_{len(versions) + 1}"} if versions else {}
            versions[key] = copied(operation, {**changes, **renamed})
        return versions[key]

    def _shape(self, tensor: Tensor) -> tuple[int | None, ...]:
        return self.structure.shape_after(tensor, self.cut)

    def _build(self, scope: Scope) -> keras.Model:
        if id(scope.model) in self._models:
            return self._models[id(scope.model)]
        old = scope.functional
        inputs = [self._input(*pair) for pair in zip(old.inputs, scope.inputs, strict=True)]
        calls = [
            replace(step, operation=self._build(step.inner)) if step.inner else self.steps[step]
            for step in scope.calls
        ]
        if type(scope.model) is keras.Sequential:
            layers = [inputs[0]._keras_history.operation, *(call.operation for call in calls)]
            model = keras.Sequential(layers, name=scope.model.name)
        else:
            values = dict(zip(scope.inputs, inputs, strict=True))
            for call in calls:
                values.update(zip(call.outputs, self._call(call, values), strict=True))
            model = keras.Model(
                tree.pack_sequence_as(old._inputs_struct, inputs),
                tree.pack_sequence_as(old._outputs_struct, [values[t] for t in scope.outputs]),
                name=scope.model.name,
            )
        model.dtype_policy = scope.model.dtype_policy
        # The public setter would overwrite the flags of the layers inside.
        model._trainable = scope.model.trainable or not self.head.isdisjoint(_leaves(scope))
        self._models[id(scope.model)] = model
        return model

    def _input(self, declared: keras.KerasTensor, tensor: Tensor) -> keras.KerasTensor:
        sizes = zip(declared.shape[1:], self._shape(tensor)[1:], strict=True)
        source = declared._keras_history.operation
        is_input = isinstance(source, keras.layers.InputLayer)
        return keras.Input(
            batch_shape=(declared.shape[0], *(old and new for old, new in sizes)),
            dtype=declared.dtype,
            sparse=declared.sparse,
            name=source.name if is_input else None,
            optional=is_input and source.optional,
        )

    def _call(self, call: Step, values: dict[Tensor, Any]) -> list[Any]:
        try:
            outputs = call.call(values, inference=False)
        except (ValueError, TypeError) as error:
            raise ModelError(f"Cannot rebuild {call.path}: {first_line(error)}") from error
        for tensor, output in zip(call.outputs, outputs, strict=True):
            expected = self._shape(tensor)
            if len(expected) != len(output.shape) or any(
                None not in sizes and sizes[0] != sizes[1]
                for sizes in zip(expected[1:], output.shape[1:], strict=True)
            ):
                raise ModelError(
                    f"The rule for {call.path} promised shape {expected}, but the rebuilt layer "
                    f"gives {output.shape}."
                )
        return outputs

    def _fill_weights(self, seed: int) -> None:
        seeds = np.random.default_rng(seed)
        pairs = {id(new.operation): (old, new.operation) for old, new in self.steps.items()}
        for step, layer in pairs.values():
            if not isinstance(layer, keras.Layer):
                continue
            if step in self.head:
                _start_afresh(layer, seeds)
                continue
            if len(layer.weights) != len(step.operation.weights):
                raise ModelError(f"The copy of {step.path} has other weights than the original.")
            for old, new in zip(step.operation.weights, layer.weights, strict=True):
                value = cut_weight(old, self.structure.ledger.weights[id(old)], self.cut)
                if value.shape != tuple(new.shape):
                    raise ModelError(
                        f"The rule for {step.path} cuts {old.name} to {value.shape}, but the "
                        f"rebuilt layer needs {tuple(new.shape)}."
                    )
                new.assign(value)
                if new.trainable != old.trainable:
                    new.trainable = old.trainable
            parts = zip(step.operation._flatten_layers(), layer._flatten_layers(), strict=False)
            for old_part, part in parts:
                part._trainable = old_part.trainable
                if isinstance(part, keras.layers.Normalization):
                    part.finalize_state()


def _start_afresh(layer: keras.Layer, seeds: np.random.Generator) -> None:
    layer.trainable = True
    for weight in layer.weights:
        if weight.name.endswith("kernel"):
            glorot = keras.initializers.GlorotUniform(int(seeds.integers(1 << 30)))
            weight.assign(glorot(weight.shape, weight.dtype))
        elif weight.name == "bias":
            weight.assign(np.zeros(weight.shape))


def _leaves(scope: Scope) -> list[Step]:
    return [
        leaf for step in scope.calls for leaf in (_leaves(step.inner) if step.inner else [step])
    ]
