"""Class labels: reading them in any usual form, and matching them to a model's outputs."""

from dataclasses import dataclass

import keras
import numpy as np

from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.structure.graph import as_functional

_FRESH_HEAD = "Give it a fresh head with `kst prune MODEL --target DATA`."


@dataclass(frozen=True)
class Labels:
    """A class number for each sample. Named classes are numbered in the order of their names."""

    numbers: np.ndarray
    count: int
    names: tuple[str, ...] | None = None

    def require_several(self, purpose: str) -> None:
        if len(np.unique(self.numbers)) < 2:
            raise DataError(f"{purpose} needs samples of at least two classes.")

    def for_model(self, model: keras.Model) -> np.ndarray:
        """The output of `model` that each sample should get."""
        shape = tuple(as_functional(model).outputs[0].shape[1:])
        if len(shape) != 1 or self.count > max(shape[0], 2):
            raise DataError(
                f"The data has {self.count} classes, but the model's output has shape {shape}. "
                + _FRESH_HEAD
            )
        if self.names is None:
            return self.numbers
        if known := getattr(model, "class_names", None):
            if unknown := [name for name in self.names if name not in known]:
                raise DataError(f"The model does not know the class {unknown[0]!r}. {_FRESH_HEAD}")
            return np.array([known.index(name) for name in self.names])[self.numbers]
        if self.count != max(shape[0], 2):
            raise DataError(
                f"The data has {self.count} named classes, and the model has {shape[0]} outputs "
                "without names, so it is unclear which is which. Number the labels in a .npz file."
            )
        return self.numbers


def read_labels(given: np.ndarray | None, samples: int) -> Labels | None:
    """None if the labels are not classes, such as masks or regression targets."""
    if given is None:
        return None
    given = np.asarray(given)
    if given.ndim == 0 or len(given) != samples:
        raise DataError(f"There are {samples} samples, but labels of shape {given.shape}.")
    if given.dtype.kind in "US" and given.size == samples:
        names, numbers = np.unique(given.ravel().astype(str), return_inverse=True)
        return Labels(numbers, len(names), tuple(names.tolist()))
    if given.dtype.kind not in "buif" or given.ndim > 2:
        return None
    if given.size > samples:
        one_hot = np.allclose(given.sum(axis=1), 1)
        return Labels(given.argmax(axis=1), given.shape[1]) if one_hot else None
    whole = (given >= 0) & (given == np.floor(given)) & np.isfinite(given)
    return Labels(given.ravel().astype(np.int64), int(given.max()) + 1) if whole.all() else None
