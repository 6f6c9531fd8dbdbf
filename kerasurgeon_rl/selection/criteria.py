"""Criteria that score the channels of one layer. A higher score stays."""

from typing import Any

import numpy as np

BINS = 10


def entropy(maps: np.ndarray) -> np.ndarray:
    """The entropy in bits of each channel's map, scaled to [0, 1] and sorted into ten bins.

    `maps` has the channels last. A constant map scores 0.
    """
    values = maps.reshape(-1, maps.shape[-1]).astype(np.float64)
    span = np.ptp(values, axis=0)
    scaled = (values - values.min(axis=0)) / np.where(span > 0, span, 1)
    bins = np.minimum(scaled * BINS, BINS - 1).astype(np.int64)
    channels = values.shape[1]
    counts = np.bincount((bins + BINS * np.arange(channels)).ravel(), minlength=BINS * channels)
    # Sorted, so that equal histograms in another order tie exactly.
    shares = np.sort(counts.reshape(channels, BINS), axis=1) / len(values)
    return (shares * np.log2(1 / np.where(shares > 0, shares, 1))).sum(axis=1)


def l1(layer: Any) -> np.ndarray:
    """The sum of the absolute weights that make each output channel."""
    kernel = getattr(layer, "pointwise_kernel", None)
    weights = np.abs((layer.kernel if kernel is None else kernel).numpy()).astype(np.float64)
    if type(layer).__name__.endswith("Transpose"):
        weights = weights.swapaxes(-1, -2)
    return weights.reshape(-1, weights.shape[-1]).sum(axis=0)
