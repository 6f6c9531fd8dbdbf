"""Letting the channels that stay carry some of what the lost ones carried.

A consumer can rebuild a lost channel only as far as the kept ones predict it. The rest is lost,
unless the kept channels are aimed a little beside their old values, in the direction that makes
the consumer's rebuilding least wrong.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.sensitivity import values_and_slopes
from kerasurgeon_rl.samples import Batch
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Tensor

_PASSED = ("Pooling", "Flatten", "Padding", "Dropout", "Concatenate", "Identity", "Entry")


def can_be_unmixed(structure: Structure, tensor: Tensor) -> bool:
    """Whether all that reads `tensor` sums over its channels, or adds it to a residual trunk."""
    if tensor in structure.graph.outputs:
        return False
    for reader in tensor.readers:
        kind = type(reader.operation).__name__
        if linear := structure.ledger.linears.get(reader):
            if not linear.mixes or getattr(linear.layer, "groups", 1) > 1 or "Separable" in kind:
                return False
        elif kind != "Add":
            passes = any(part in kind for part in _PASSED)
            if not (passes and can_be_unmixed(structure, reader.outputs[0])):
                return False
    return True


def error_metrics(
    structure: Structure,
    tensors: Collection[Tensor],
    batches: Sequence[Batch],
    rng: np.random.Generator,
) -> dict[Tensor, np.ndarray]:
    """For each tensor, the matrix that weighs an error in its channels by its effect."""
    readers = {tensor: tensor.readers for tensor in tensors}
    metrics: dict[Tensor, np.ndarray] = {}
    for batch in progress.track(batches if tensors else [], "Weighing"):
        for tensor, _, slopes in values_and_slopes(structure.graph, readers, batch, rng):
            axis = max(structure.ledger.carried[tensor])
            rows = np.moveaxis(slopes, axis, -1).reshape(-1, slopes.shape[axis])
            metrics[tensor] = metrics.get(tensor, 0) + np.nan_to_num(rows.T @ rows)
    return metrics


def merger(
    sums: np.ndarray, kept: np.ndarray, metric: np.ndarray | None, rectified: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """From rows of all channels before their activation, to the aims of those that stay."""

    def activated(values: np.ndarray) -> np.ndarray:
        return np.maximum(values, 0) if rectified else values

    rows = len(sums)
    mean = (values := activated(sums)).mean(axis=0)
    values = values - mean
    covariance = (values.T @ values[:, kept]).astype(np.float64)
    variances = covariance[kept].diagonal()
    doubt = (1e-4 + len(kept) / rows) * variances + 1e-4 * variances.mean() + 1e-20
    covariance[kept] += np.diag(doubt)
    rebuilding = np.linalg.solve(covariance[kept], covariance.T)

    weighed = rebuilding.T if metric is None else metric @ rebuilding.T
    stiffness = rebuilding @ weighed
    # A channel can carry something only while its ReLU is open.
    share = (sums[:, kept] > 0).mean(axis=0).clip(0.02, 0.98) if rectified else 1.0
    damping = stiffness.diagonal() * ((1 - share) / share + 0.05)
    weighed[kept] -= stiffness
    damped = stiffness + np.diag(damping + 1e-6 * damping.mean() + 1e-30)
    shifts = (np.linalg.solve(damped, weighed.T).T / share).astype(np.float32)
    return lambda given: given[:, kept] + (activated(given) - mean) @ shifts
