"""Turning a subclassed model into a graph, by calling it on symbolic tensors."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import tree

from kerasurgeon_rl.errors import ModelError, first_line

_ADVICE = "Write its `call` with Keras layers and `keras.ops` alone, or as a Functional model."


def traced(model: keras.Model, input_shapes: Sequence[Any] | None) -> keras.Model:
    inputs = _symbolic_inputs(model, input_shapes)
    try:
        graph = keras.Model(inputs, model.call(inputs), name=model.name)
    except Exception as error:  # The user's `call` may raise anything.
        raise ModelError(
            f"The subclassed model {model.name} cannot be traced into a graph "
            f"({first_line(error)}). {_ADVICE}"
        ) from error
    in_layers = {id(weight) for layer in model.layers for weight in layer.weights}
    if loose := [weight.path for weight in model.weights if id(weight) not in in_layers]:
        raise ModelError(
            f"The subclassed model {model.name} keeps {loose[0]} outside any layer. "
            f"Move that weight into a layer of its own. {_ADVICE}"
        )
    return graph


def _symbolic_inputs(model: keras.Model, input_shapes: Sequence[Any] | None) -> Any:
    if not model.built:
        raise ModelError(f"The subclassed model {model.name} is not built. Call it on a batch.")
    built_on = next(iter((model._build_shapes_dict or {}).values()), None)
    if built_on is not None:
        return tree.map_shape_structure(lambda shape: keras.Input(tuple(shape[1:])), built_on)
    if input_shapes is None:
        raise ModelError(
            f"The subclassed model {model.name} does not record its input shape. Wrap it: "
            "`x = keras.Input(shape); model = keras.Model(x, model.call(x))`."
        )
    inputs = [keras.Input(shape) for shape in input_shapes]
    return inputs[0] if len(inputs) == 1 else inputs
