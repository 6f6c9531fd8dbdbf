"""How much of a source's kernels a target puts to use."""

import math
from typing import Any

import numpy as np
from keras import ops

from kerasurgeon_rl.capture.callbacks import LayerCallback

EXPLAINED = 0.95


class ChannelCovariance(LayerCallback):
    """The covariance between channels, from their change between consecutive samples.

    A still background then counts for nothing.
    """

    @staticmethod
    def reduce(outputs: Any) -> Any:
        outputs = ops.cast(outputs, "float32")
        changes = ops.reshape(outputs[1:] - outputs[:-1], (-1, outputs.shape[-1]))
        return ops.matmul(ops.transpose(changes), changes)

    def merge(self, so_far: np.ndarray | None, reduced: np.ndarray) -> np.ndarray:
        return reduced.astype(float) + (0 if so_far is None else so_far)


def needed_share(covariance: np.ndarray) -> float:
    """The share of the channels' directions that holds 95% of their variance."""
    variances = np.linalg.eigvalsh(covariance)[::-1].clip(0)
    return float(np.searchsorted(variances.cumsum(), EXPLAINED * variances.sum()) + 1) / len(
        variances
    )


def automatic_keep(covariances: dict[str, np.ndarray]) -> tuple[float, str]:
    """The share that the most demanding layer needs, rounded up to a quarter, and why."""
    shares = {name: needed_share(covariance) for name, covariance in covariances.items()}
    name = max(shares, key=shares.__getitem__)
    return math.ceil(4 * shares[name]) / 4, (
        f"{name} needs {shares[name]:.0%} of its width, more than any other layer, to hold "
        f"{EXPLAINED:.0%} of how its output changes on the target"
    )
