"""Getting a model's batch normalisations ready for a short fit on new data."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np

from kerasurgeon_rl.capture.callbacks import Moments
from kerasurgeon_rl.capture.probe import capture_steps
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.structure.graph import Graph
from kerasurgeon_rl.surgery.repair.aims import affine

Norm = keras.layers.BatchNormalization


def align_statistics(model: keras.Model, samples: np.ndarray) -> None:
    """Give each the statistics of `samples`, with a scale and offset that keep its function.

    Training normalises by the batch, and would otherwise start from another model than this one.
    """
    checked = Samples(model, samples)
    graph = Graph(model, checked.shapes)
    calls = {s.path: s for s in graph.steps if type(s.operation) is Norm and s.operation.trainable}
    taps = {
        path: source
        for path, step in calls.items()
        if (source := step.inputs[0].source) and len(source.outputs) == 1
        if step.operation.scale and step.operation.center
        if step.operation.moving_mean.numpy().any()  # An untrained one has no function to keep.
    }
    if not taps:
        return
    capture_steps(graph, checked, [moments := Moments(taps)], taps)
    for path, seen in moments.results.items():
        norm = calls[path].operation
        width, axis = norm.gamma.shape[0], norm.axis % (seen["mean"].ndim + 1) - 1
        means, variances = (
            np.moveaxis(seen[key], axis, -1).reshape(-1, width) for key in ("mean", "variance")
        )
        mean, variance = means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)
        scale, offset = affine(norm, width)
        gamma, beta = scale * np.sqrt(variance + norm.epsilon), offset + scale * mean
        norm.set_weights([gamma, beta, mean, variance])


@contextmanager
def quick_statistics(model: keras.Model) -> Iterator[None]:
    """At Keras's momentum, the statistics would still be stale when a short fit ends."""
    norms = [layer for layer in model._flatten_layers() if isinstance(layer, Norm)]
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = min(norm.momentum, 0.9)
    yield
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
