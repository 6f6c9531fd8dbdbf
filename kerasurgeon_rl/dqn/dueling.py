"""A dueling head that is a way of training one dense layer, not a change to the network."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops


class DuelingHead:
    """Gives the output layer's kernel and bias one more column, the state value.

    The layer's real weights are that value plus the other columns less their mean.
    """

    def __init__(self, model: keras.Model, enabled: bool) -> None:
        last: Any = model.layers[-1] if model.layers else None
        linear = type(last) is keras.layers.Dense and last.activation is keras.activations.linear
        head = {id(w) for w in last.weights} if last and enabled and linear else set()
        self._in_head = [id(weight) in head for weight in model.trainable_variables]

    def split(self, weights: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [
            np.concatenate([w, w.mean(-1, keepdims=True)], -1) if in_head else w
            for w, in_head in zip(weights, self._in_head, strict=True)
        ]

    def join(self, parameters: Sequence[Any]) -> list[Any]:
        return [
            p[..., :-1] + (p[..., -1:] - ops.mean(p[..., :-1], -1, True)) if in_head else p
            for p, in_head in zip(parameters, self._in_head, strict=True)
        ]
