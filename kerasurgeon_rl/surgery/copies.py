"""Copying one layer, with changes to its configuration and weights."""

import warnings
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.errors import ModelError, first_line
from kerasurgeon_rl.structure.ledger import Cut, WeightCut

_CALLABLE_SETTINGS = ("activation", "_initializer", "_regularizer", "_constraint")


def copied(operation: Any, changes: dict[str, Any]) -> Any:
    if type(operation) is keras.layers.Lambda:
        # Its configuration holds bytecode, which Keras rightly refuses to load.
        settings = (operation._output_shape, operation.mask, operation.arguments)
        return keras.layers.Lambda(
            operation.function, *settings, name=operation.name, dtype=operation.dtype_policy
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            config = _merged(operation.get_config(), changes)
        for key in config.keys() - changes.keys():
            value = getattr(operation, key, None) if key.endswith(_CALLABLE_SETTINGS) else None
            if np.ndim(getattr(value, "value", 0)):
                config[key] = "zeros"  # A constant array would have the old shape.
            elif callable(value) and not isinstance(value, keras.Layer):
                config[key] = value
        with keras.saving.custom_object_scope(dict(_custom_parts(operation))):
            return type(operation).from_config(config)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise ModelError(
            f"Cannot copy the layer {operation.name} ({first_line(error)}). Give its class a "
            "`get_config` that returns the arguments of its constructor."
        ) from error


def cut_weight(weight: keras.Variable, how: WeightCut, cut: Cut) -> np.ndarray:
    array = np.asarray(weight.numpy())
    if how.custom:
        return how.custom(cut, array)
    for axis, channels in how.axes.items():
        if cut.width(channels) < len(channels):
            array = array.take(cut.positions(channels), axis)
    return array


def _merged(config: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = {**config, **changes}
    if "layer" in changes:
        inner = config["layer"]
        merged["layer"] = {**inner, "config": _merged(inner["config"], changes["layer"])}
    if "layer" in merged and isinstance(merged["layer"], dict):
        # A recorded build would replay the old shapes.
        merged["layer"] = {k: v for k, v in merged["layer"].items() if k != "build_config"}
    return merged


def _custom_parts(operation: Any) -> Iterator[tuple[str, Any]]:
    """The user's own classes and functions inside a layer, which Keras could not find by name."""
    for layer in operation._flatten_layers() if isinstance(operation, keras.Layer) else ():
        settings = [v for k, v in vars(layer).items() if k.endswith(_CALLABLE_SETTINGS) and v]
        for part in (layer, *settings):
            named = part if hasattr(part, "__name__") else type(part)
            if not named.__module__.startswith("keras."):
                yield named.__name__, named
