"""Samples in any of the forms that Keras takes, as checked batches of arrays."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.structure.graph import as_functional

type Batch = list[np.ndarray]  # One array for each input of the model.
_ENDLESS = "The samples never end. Take a finite part of them."


class Samples:
    """Labels that come with the samples are ignored. All samples have one size."""

    def __init__(self, model: keras.Model, source: Any) -> None:
        functional = as_functional(model)
        self._specs = functional.inputs
        keyed = isinstance(functional.input, dict)
        self._names = sorted(functional.input) if keyed else [spec.name for spec in self._specs]
        self.shapes: list[tuple[int, ...]] = []
        whole = self._inputs_in(source)
        self._whole = None if whole is None else self._checked(whole)
        if self._whole is None:
            stream = (self._checked(self._batch_in(item)) for item in _items(source))
            stream = (batch for batch in stream if len(batch[0]))
            first = next(stream, None)
            if first is None:
                raise DataError("There are no samples. If they come from a generator, it is spent.")
            self._stream = itertools.chain([first], stream)
        elif len(self._whole[0]) == 0:
            raise DataError("There are no samples: the array is empty.")

    def batches(self, size: int) -> Iterable[Batch]:
        """Every sample, in batches of at most `size`. A stream can be read only once."""
        if self._whole is not None:
            return split(self._whole, size)
        return (part for batch in self._stream for part in split(batch, size))

    def subset(self, limit: int, seed: int = 0) -> Batch:
        """At most `limit` samples in random order, drawn evenly from all of them."""
        rng = np.random.default_rng(seed)
        if self._whole is not None:
            chosen = np.argsort(rng.random(len(self._whole[0])))[:limit]
            return [array[chosen] for array in self._whole]
        pool: list[tuple[float, Batch]] = []
        for batch in self._stream:
            keys = rng.random(len(batch[0]))
            pool += [(key, [array[at].copy() for array in batch]) for at, key in enumerate(keys)]
            pool = sorted(pool, key=lambda entry: entry[0])[:limit]
        return [np.stack(arrays) for arrays in zip(*(sample for _, sample in pool), strict=True)]

    def _inputs_in(self, item: Any) -> list[Any] | None:
        """The model's inputs in `item`, or None if it is a collection of batches."""
        count = len(self._specs)
        if _is_array(item):
            return [item]
        if isinstance(item, dict):
            if count == 1 and len(item) == 1:
                return list(item.values())
            if missing := [name for name in self._names if name not in item]:
                raise DataError(
                    f"The samples have {list(item)}, and lack the input {missing[0]!r}."
                )
            return [item[name] for name in self._names]
        if not isinstance(item, list | tuple) or not item:
            return None
        if count > 1 and len(item) == count and all(map(_is_array, item)):
            return list(item)
        if isinstance(item, tuple) and len(item) <= 3:
            return self._inputs_in(item[0])  # Inputs, labels and perhaps weights.
        if count == 1 and all(_is_array(a) and a.shape == item[0].shape for a in item):
            if len(item[0].shape) == len(self._specs[0].shape) - 1:
                return [np.stack(item)]
        return None

    def _batch_in(self, item: Any) -> list[Any]:
        if isinstance(item, list) and len(self._specs) == 1:
            item = tuple(item)  # PyTorch's loaders give inputs and labels as a list.
        if (inputs := self._inputs_in(item)) is None:
            raise DataError(f"A batch must hold arrays. Received: {type(item).__name__}")
        return inputs

    def _checked(self, inputs: Sequence[Any]) -> Batch:
        if len(inputs) != len(self._specs):
            raise DataError(f"The model has {len(self._specs)} inputs, the samples {len(inputs)}.")
        batch = [fitted(*pair) for pair in zip(inputs, (s.shape for s in self._specs), strict=True)]
        if len({len(array) for array in batch}) > 1:
            raise DataError(f"The inputs hold unequal numbers of samples: {[*map(len, batch)]}.")
        shapes = [array.shape[1:] for array in batch]
        if self.shapes and shapes != self.shapes:
            raise DataError(f"All samples must have one size, not {self.shapes} and {shapes}.")
        self.shapes = shapes
        return batch


def fitted(values: Any, expected: Sequence[int | None]) -> np.ndarray:
    """`values` as an array of the expected shape, with a channel axis added for grey images."""
    array = values if isinstance(values, np.ndarray) else keras.ops.convert_to_numpy(values)
    if array.dtype.kind not in "buif":
        raise DataError(f"The samples must be numbers. Received: dtype {array.dtype}")
    given = array.shape
    if array.ndim == len(expected) - 1 and expected[-1] == 1:
        array = array[..., None]
    if array.ndim != len(expected) or any(
        size not in (None, actual)
        for size, actual in zip(expected[1:], array.shape[1:], strict=True)
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in expected[1:])
        raise DataError(f"The model takes samples of shape (N, {wanted}). Received: {given}")
    # The extremes show any NaN or infinity without a second array of the same size.
    if array.dtype.kind == "f" and array.size and not np.isfinite([array.min(), array.max()]).all():
        raise DataError("The samples contain NaN or infinite values.")
    return array


def split(batch: Batch, size: int) -> list[Batch]:
    return [[array[at : at + size] for array in batch] for at in range(0, len(batch[0]), size)]


def _is_array(item: Any) -> bool:
    return hasattr(item, "shape") and hasattr(item, "dtype")


def _items(source: Any) -> Iterable[Any]:
    if isinstance(source, keras.utils.PyDataset):
        if source.num_batches is None:
            raise DataError(_ENDLESS)
        return (source[index] for index in range(source.num_batches))
    if hasattr(source, "as_numpy_iterator"):
        if source.cardinality() == -1:
            raise DataError(_ENDLESS)
        return source.as_numpy_iterator()
    if isinstance(source, str | bytes) or not isinstance(source, Iterable):
        raise DataError(
            "Samples are an array, a list or dict of arrays, a dataset or an iterable of batches. "
            f"Received: {source!r:.80}"
        )
    return source
