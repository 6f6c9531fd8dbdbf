"""Running reductions of the outputs of layers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from keras import ops

from kerasurgeon_rl.errors import ArgumentError, require_count


class LayerCallback:
    """Attached to layers by name. After a capture, `results[name]` holds each one's reduction.

    A subclass overrides `merge`, and `reduce` too if the batch can be shrunk on the device.
    """

    def __init__(self, layers: str | Iterable[str]) -> None:
        self.layers = (layers,) if isinstance(layers, str) else tuple(layers)
        if not self.layers:
            raise ArgumentError("`layers` must name at least one layer.")
        self.results: dict[str, Any] = {}

    def reset(self) -> None:
        self.results = {}

    @staticmethod
    def reduce(outputs: Any) -> Any:
        """Runs inside the compiled forward pass, so it may use only `keras.ops`."""
        return outputs

    def merge(self, so_far: Any, reduced: Any) -> Any:
        """Fold one batch's reduction, now in NumPy, into the result. `so_far` starts as None."""
        raise NotImplementedError


class RunningMax(LayerCallback):
    """The maximum over the samples, at each position of each channel."""

    @staticmethod
    def reduce(outputs: Any) -> Any:
        return ops.cast(ops.max(outputs, axis=0), "float32")

    def merge(self, so_far: np.ndarray | None, reduced: np.ndarray) -> np.ndarray:
        return reduced if so_far is None else np.maximum(so_far, reduced)


class Moments(LayerCallback):
    """The `count`, `mean` and `variance` over the samples, at each position of each channel."""

    @staticmethod
    def reduce(outputs: Any) -> Any:
        outputs = ops.cast(outputs, "float32")
        return (
            ops.convert_to_tensor(ops.shape(outputs)[0]),
            ops.mean(outputs, 0),
            ops.var(outputs, 0),
        )

    def merge(self, so_far: dict[str, Any] | None, reduced: Any) -> dict[str, Any]:
        added, mean, variance = int(reduced[0]), *(np.asarray(a, float) for a in reduced[1:])
        so_far = so_far or {"count": 0, "mean": mean, "variance": variance}
        count, shift = so_far["count"] + added, mean - so_far["mean"]
        share = added / count
        return {
            "count": count,
            "mean": so_far["mean"] + share * shift,
            "variance": (1 - share) * (so_far["variance"] + share * shift**2) + share * variance,
        }


class OutputSamples(LayerCallback):
    """The outputs themselves, for the first `limit` samples."""

    def __init__(self, layers: str | Iterable[str], limit: int = 1000) -> None:
        super().__init__(layers)
        require_count("limit", limit)
        self.limit = limit

    def merge(self, so_far: np.ndarray | None, reduced: np.ndarray) -> np.ndarray:
        if so_far is None:
            store, filled = np.empty((self.limit, *reduced.shape[1:]), reduced.dtype), 0
        else:
            store, filled = np.asarray(so_far.base), len(so_far)
        added = reduced[: self.limit - filled]
        store[filled : filled + len(added)] = added
        return store[: filled + len(added)]
