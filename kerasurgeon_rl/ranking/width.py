"""How much of a source's width a target puts to use."""

import math
from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from kerasurgeon_rl.capture.callbacks import LayerCallback
from kerasurgeon_rl.capture.probe import capture_outputs
from kerasurgeon_rl.errors import ModelError
from kerasurgeon_rl.selection.activated import activated
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.head import is_convolution

type Keep = float | Literal["auto"]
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
    needed = np.searchsorted(variances.cumsum(), EXPLAINED * variances.sum()) + 1
    return float(needed / len(variances))


def chosen_keep(
    keep: Keep, model: keras.Model, samples: np.ndarray, label: str
) -> tuple[float, str]:
    """For `auto`, the share that the most demanding layer needs, up to a quarter, and why."""
    if keep != "auto":
        return keep, ""
    changes = ChannelCovariance(convolution_outputs(model, samples, label))
    capture_outputs(model, samples, [changes])
    shares = {name: needed_share(covariance) for name, covariance in changes.results.items()}
    name = max(shares, key=shares.__getitem__)
    return math.ceil(4 * shares[name]) / 4, (
        f"{name} needs {shares[name]:.0%} of its width, more than any other layer, to hold "
        f"{EXPLAINED:.0%} of how its output changes on the target"
    )


def convolution_outputs(model: keras.Model, samples: np.ndarray, label: str) -> list[str]:
    structure = Structure(model, [samples.shape[1:]])
    makers = [
        step
        for step, linear in structure.ledger.linears.items()
        if is_convolution(linear) and linear.mixes
    ]
    if not makers:
        raise ModelError(f"The source {label} has no convolution to transfer.")
    return list(dict.fromkeys(activated(structure, maker).path for maker in makers))
