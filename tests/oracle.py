"""The silenced original, computed without any of the package's knowledge of channels."""

import keras
import numpy as np
from keras import layers, ops

import kerasurgeon_rl as ks


def randomised(model, seed=0):
    """Fresh biases and statistics are all alike, and would hide an index error."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        shape = tuple(weight.shape)
        if "kernel" in weight.name:
            fan = np.prod(shape[:-2] if "depthwise" in weight.path else shape[:-1])
            weight.assign(rng.standard_normal(shape, np.float32) / np.sqrt(fan))
        elif "variance" in weight.name or weight.name in ("gamma", "scale"):
            weight.assign(rng.uniform(0.5, 1.5, shape))
        elif weight.name != "count":
            weight.assign(rng.normal(0, 0.3, shape))
    for layer in model._flatten_layers():
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()
    return model


def inputs_for(model, count=8, seed=0, open_size=8):
    rng = np.random.default_rng(seed)
    shapes = [[size or open_size for size in tensor.shape[1:]] for tensor in model.inputs]
    arrays = [rng.standard_normal((count, *shape), np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def outputs_of(model, x):
    return [ops.convert_to_numpy(y) for y in keras.tree.flatten(model(x, training=False))]


def silenced(model, kept, x, by_layer=None):
    """`kept` must name every layer that makes channels and loses some.

    Each sample runs twice, with different noise in the removed channels. A convolution or dense
    layer then takes as zero every input channel in which the two runs differ.
    `by_layer` is filled with the channels that each such layer keeps.
    """
    rng, count = np.random.default_rng(1), len(keras.tree.flatten(x)[0])

    def call(layer, path, *args, **kwargs):
        if isinstance(layer, keras.Model):
            return run(layer, path + "/", args[0])
        inner = getattr(layer, "layer", layer)
        if not _sums_channels(inner):
            return layer(*args, **kwargs)
        axis = 1 if getattr(inner, "data_format", None) == "channels_first" else -1
        given = np.moveaxis(ops.convert_to_numpy(args[0]), axis, -1).copy()
        differences = np.abs(given[:count] - given[count:]) / (1 + np.abs(given[count:]))
        noisy = differences > 1e-5
        for at in range(1, given.ndim - 1) if isinstance(inner, layers.Dense) else ():
            # Removed channels may also lie along another axis, and they pass through.
            others = tuple(other for other in range(given.ndim - 1) if other != at)
            passing = noisy.any(axis=others).all(axis=-1)
            noisy = noisy if passing.all() else noisy.compress(~passing, at)
        given[..., noisy.reshape(-1, given.shape[-1]).any(axis=0)] = 0
        made = ops.convert_to_numpy(layer(np.moveaxis(given, -1, axis)))
        made = np.moveaxis(made, axis, -1).copy()
        if by_layer is not None:
            by_layer[path] = made[:count][..., list(kept.get(path, range(made.shape[-1])))]
        if path in kept:
            gone = np.setdiff1d(np.arange(made.shape[-1]), kept[path])
            # Opposite signs in the two runs, so that a clipped activation cannot hide the noise.
            noise = rng.uniform(1, 8, made[..., gone].shape)
            signs = rng.choice([-1, 1], noise[:count].shape)
            made[..., gone] = noise * np.concatenate([signs, -signs])
        return ops.convert_to_tensor(np.moveaxis(made, -1, axis))

    def run(of, prefix, inputs):
        return getattr(of, "_functional", of)._run_through_graph(
            inputs, call_fn=lambda op, *args, **kwargs: call(op, prefix + op.name, *args, **kwargs)
        )

    twice = [ops.convert_to_tensor(np.concatenate([a, a])) for a in keras.tree.flatten(x)]
    return [ops.convert_to_numpy(y)[:count] for y in keras.tree.flatten(run(model, "", twice))]


def assert_exact(model, small, kept, x=None):
    x = inputs_for(model) if x is None else x
    for ours, theirs in zip(outputs_of(small, x), silenced(model, kept, x), strict=True):
        assert np.isfinite(theirs).all()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-4 * np.abs(theirs).max())


def worst_layer_error(model, small, kept, x):
    """In a deep random model an early fault could fade away before it reached the output."""
    ours, theirs = {}, {}
    silenced(small, {}, x, ours)
    silenced(model, kept, x, theirs)
    return max(
        np.abs(ours[path] - made).max() / np.abs(made).max() for path, made in theirs.items()
    )


def halved(model, seed=0, x=None):
    """Cut at random, check against the oracle, and return the result with its plan."""
    plan = ks.KernelSelector(0.5, "random", seed=seed).select(model)
    small = ks.prune_and_transplant(model, plan)
    assert_exact(model, small, plan.kept, x)
    return small, plan


def width(model, name):
    layer = model.get_layer(name)
    return layer.output.shape[1 if getattr(layer, "data_format", "") == "channels_first" else -1]


def _sums_channels(layer):
    if isinstance(layer, layers.Conv1D | layers.Conv2D | layers.Conv3D):
        return layer.groups == 1 or layer.kernel.shape[-2] > 1
    name = type(layer).__name__
    return (
        name == "Dense"
        or name.startswith("Separable")
        or (name[:4], name[-5:]) == ("Conv", "spose")
    )
