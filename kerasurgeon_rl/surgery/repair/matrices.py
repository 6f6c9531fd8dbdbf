"""Any convolution or dense layer as a product of matrices, one for each of its groups."""

from typing import Any

import numpy as np

from kerasurgeon_rl.structure.execution import as_array


class MatrixForm:
    """`features(...) @ weights` is the layer's output before its bias and activation."""

    def __init__(self, layer: Any, axis: int) -> None:
        self.layer, self._axis = layer, axis
        kind = type(layer).__name__
        self._transposed, separable = kind.endswith("Transpose"), kind.startswith("Separable")
        self._kernel = layer.pointwise_kernel if separable else layer.kernel
        self._depthwise = as_array(layer.depthwise_kernel) if separable else None
        kernel = self._in_out(as_array(self._kernel))
        depthwise = kind.startswith("Depthwise")
        groups = kernel.shape[-2] if depthwise else getattr(layer, "groups", 1)
        width = kernel.shape[-1] if depthwise else kernel.shape[-1] // groups
        self._kernel_shape = kernel.shape
        #: Shaped (groups, features, outputs of one group).
        self.weights = kernel.reshape(-1, groups, width).transpose(1, 0, 2)

    def assign(self, weights: np.ndarray) -> None:
        self._kernel.assign(self._in_out(weights.transpose(1, 0, 2).reshape(self._kernel_shape)))

    def features(self, inputs: Any, output_shape: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
        """What the layer reads at some positions of its output: (groups, rows, features).

        `rows` count through `output_shape`, which has the batch axis and no channel axis.
        """
        values = np.moveaxis(as_array(inputs), self._axis, -1)
        sources, inside = self._sources(values.shape[:-1], output_shape, rows)
        patches = values.reshape(-1, values.shape[-1]).take(sources, axis=0, mode="clip")
        patches[~inside] = 0
        if self._depthwise is not None:
            taps = self._depthwise.reshape(-1, *self._depthwise.shape[-2:])
            return np.einsum("rtc,tcm->rcm", patches, taps).reshape(1, len(rows), -1)
        groups = len(self.weights)
        by_group = patches.reshape(*sources.shape, groups, -1).transpose(2, 0, 1, 3)
        return by_group.reshape(groups, len(rows), -1)

    def _in_out(self, kernel: np.ndarray) -> np.ndarray:
        return kernel.swapaxes(-1, -2) if self._transposed else kernel

    def _sources(
        self, before: tuple[int, ...], after: tuple[int, ...], rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The input position under each tap of the kernel, and whether it is not padding."""
        kernel_size = getattr(self.layer, "kernel_size", ())
        leading = len(before) - len(kernel_size)
        sample, *places = np.unravel_index(rows, (int(np.prod(after[:leading])), *after[leading:]))
        sources, inside = sample[:, None], np.ones((len(rows), 1), bool)
        for axis, place in enumerate(places):
            size = before[leading + axis]
            at, real = self._along(axis, place[:, None], size, after[leading + axis])
            sources = (sources[:, :, None] * size + at[:, None, :]).reshape(len(rows), -1)
            inside = (inside[:, :, None] & real[:, None, :]).reshape(len(rows), -1)
        return sources, inside

    def _along(
        self, axis: int, place: np.ndarray, before: int, after: int
    ) -> tuple[np.ndarray, ...]:
        layer = self.layer
        taps = np.arange(layer.kernel_size[axis]) * layer.dilation_rate[axis]
        stride = layer.strides[axis]
        small, large = (before, after) if self._transposed else (after, before)
        overhang = max((small - 1) * stride + taps[-1] + 1 - large, 0)
        padding = {"valid": 0, "same": overhang // 2, "causal": taps[-1]}[layer.padding]
        if self._transposed:
            at, remainder = np.divmod(place + padding - taps, stride)
        else:
            at = place * stride - padding + taps
            remainder = np.zeros_like(at)
        return at, (at >= 0) & (at < before) & (remainder == 0)
