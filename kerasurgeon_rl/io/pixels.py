"""Converting pixels, and checking their range against what a model reveals."""

import keras
import numpy as np

from kerasurgeon_rl.errors import ArgumentError, DataError
from kerasurgeon_rl.structure.execution import Pass, without_gradients
from kerasurgeon_rl.structure.graph import Entry, Graph

CONVERSIONS = ("0-1", "-1-1", "caffe", "torch")
_ADVICE = "To use the data as it is, give --preprocess none."


def converted(pixels: np.ndarray, preprocess: str | None) -> np.ndarray:
    if preprocess in (None, "none"):
        return pixels
    if preprocess not in CONVERSIONS:
        raise ArgumentError(f"`preprocess` must be one of {CONVERSIONS}. Received: {preprocess!r}")
    pixels = pixels.astype(np.float32)
    if preprocess == "0-1":
        return pixels / 255
    if preprocess != "-1-1" and pixels.shape[-1] != 3:
        raise DataError(f"--preprocess {preprocess} is for RGB images, not shape {pixels.shape}.")
    mode = "tf" if preprocess == "-1-1" else preprocess
    return keras.applications.imagenet_utils.preprocess_input(pixels, "channels_last", mode)


def check_pixel_range(model: keras.Model, raw: np.ndarray, preprocess: str | None) -> None:
    if preprocess == "none":
        return
    graph, given = Graph(model, [raw.shape[1:]]), converted(raw, preprocess)
    span = f"The pixels run from {given.min():.3g} to {given.max():.3g}"
    first = next((s.operation for s in graph.steps if not isinstance(s.operation, Entry)), None)
    if isinstance(first, keras.layers.Rescaling) and np.max(first.scale) < 0.01:
        if 0 < np.abs(given).max() <= 3:
            raise DataError(f"{span}, but the model rescales them from 0–255 itself. {_ADVICE}")
    misfit = _misfit(graph, given)
    if misfit is None or misfit < 0.5:
        return
    if raw.min() >= 0 and 3 < raw.max() <= 255:
        options = ("none", *CONVERSIONS[: 4 if raw.shape[-1] == 3 else 2])
        misfits = {option: _misfit(graph, converted(raw, option)) or 0 for option in options}
        best = min(options, key=misfits.__getitem__)
        if misfits[best] < misfit / 4:
            raise DataError(
                f"{span}, which does not fit the model's batch-norm statistics. They fit "
                f"--preprocess {best}. {_ADVICE}"
            )
    elif misfit > 9 and raw.max() <= 3 and (_misfit(graph, raw * 255.0) or 0) < misfit / 4:
        raise DataError(f"{span}, but the model's batch-norm statistics fit 0–255. {_ADVICE}")


def _misfit(graph: Graph, batch: np.ndarray) -> float | None:
    """How far the first batch normalisation's input is from what it saw in training."""
    for index, step in enumerate(graph.steps):
        if isinstance(norm := step.operation, keras.layers.BatchNormalization):
            mean, variance = norm.moving_mean.numpy(), norm.moving_variance.numpy()
            if not mean.any():
                return None  # It was never trained.
            with without_gradients():
                forward = Pass(graph, graph.steps, [batch])
                forward.run_to(index)
                values = keras.ops.convert_to_numpy(forward.values[step.inputs[0]])
            values = np.moveaxis(values, norm.axis, -1).reshape(-1, len(mean)).astype(float)
            floor = 1e-6 * variance.mean() + 1e-30
            spread = np.log((values.var(axis=0) + floor) / (variance + floor)) / 2
            shift = np.log1p((values.mean(axis=0) - mean) ** 2 / (variance + floor))
            return float(np.mean(spread**2 + shift))
    return None
