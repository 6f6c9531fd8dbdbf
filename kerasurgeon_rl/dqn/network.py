"""A Q-network as a function of weights that are handed to it."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

type Tensor = Any


class Network:
    def __init__(self, model: keras.Model) -> None:
        self._layers, self._slots = model, list(model.trainable_variables)
        self._input_dtype = "float32"

    def cast(self, weights: Sequence[Tensor]) -> list[Tensor]:
        return [ops.cast(w, slot.dtype) for w, slot in zip(weights, self._slots, strict=True)]

    def __call__(self, weights: Sequence[Tensor], states: Tensor) -> tuple[Tensor, Tensor]:
        """The Q-values, and the sum of the layers' own penalties."""
        with keras.StatelessScope(
            list(zip(self._slots, weights, strict=True)), collect_losses=True
        ):
            outputs = self._layers(ops.cast(states, self._input_dtype), training=False)
            penalty = sum(ops.cast(loss, "float32") for loss in self._layers.losses)
        return ops.cast(keras.tree.flatten(outputs)[0], "float32"), penalty
