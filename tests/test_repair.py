import keras
import numpy as np
import pytest
from keras import layers
from oracle import inputs_for, outputs_of, randomised
from random_graphs import Builder

import kerasurgeon_rl as ks
from kerasurgeon_rl.surgery.repair.matrices import MatrixForm


def error(model, small, x):
    pairs = list(zip(outputs_of(model, x), outputs_of(small, x), strict=True))
    return sum(np.square(a - b).sum() for a, b in pairs) / sum(np.square(a).sum() for a, _ in pairs)


def errors(model, plan, samples):
    unseen = inputs_for(model, 64, seed=9)
    return [error(model, ks.prune_and_transplant(model, plan, s), unseen) for s in (None, samples)]


def redundant(*consumers):
    """Channel 3 copies channel 0 and channel 4 is a constant, so both can go without loss."""
    first = layers.Conv2D(5, 1, activation="relu", name="a")
    model = randomised(keras.Sequential([keras.Input((6, 6, 3)), first, *consumers]))
    kernel, bias = first.get_weights()
    kernel[..., 3], bias[3] = 2 * kernel[..., 0], 2 * bias[0]
    kernel[..., 4], bias[4] = 0, 1.5
    first.set_weights([kernel, bias])
    return model


@pytest.mark.parametrize(
    "layer",
    [
        layers.Conv1D(4, 3, dilation_rate=2, padding="causal"),
        layers.Conv2D(4, (2, 3), 2, "same"),
        layers.Conv2D(6, 3, groups=2),
        layers.Conv2D(4, 3, padding="same", data_format="channels_first"),
        layers.Conv3D(4, 2, (1, 2, 1)),
        layers.Conv2DTranspose(4, 3, 2, "same"),
        layers.Conv2DTranspose(4, 4, 2, "same"),
        layers.Conv2DTranspose(4, (2, 3), 3),
        layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2),
        layers.SeparableConv2D(4, 3, depth_multiplier=2),
        layers.Dense(4),
    ],
)
def test_the_matrix_form_computes_what_the_layer_does(layer):
    x = np.random.default_rng(0).random((2, *(7, 6, 5)[: getattr(layer, "rank", 1)], 4), np.float32)
    axis = 1 if getattr(layer, "data_format", "") == "channels_first" else -1
    y = np.moveaxis(np.asarray(layer(x)), axis, -1)
    form = MatrixForm(layer, axis)
    products = form.features(x, y.shape[:-1], np.arange(y[..., 0].size)) @ form.weights
    np.testing.assert_allclose(products.transpose(1, 0, 2).reshape(y.shape), y, atol=1e-5)
    form.assign(2 * form.weights)
    np.testing.assert_allclose(np.moveaxis(np.asarray(layer(x)), axis, -1), 2 * y, atol=1e-5)


@pytest.mark.backends
@pytest.mark.parametrize(
    "consumers",
    [
        lambda: [layers.Conv2D(4, 3, activation="relu")],
        lambda: [layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU()],
        lambda: [layers.Conv2DTranspose(4, 1)],
        lambda: [layers.Flatten(), layers.Dense(3, "softmax")],
        lambda: [keras.Sequential([layers.GlobalAveragePooling2D(), layers.Dense(3)])],
    ],
)
def test_a_copy_and_a_constant_are_removed_without_loss(consumers):
    model = redundant(*consumers())
    sliced, repaired = errors(model, ks.Plan({"a": [0, 1, 2]}), inputs_for(model, 400))
    assert repaired < 1e-5 and sliced > 1e-3


def test_a_residual_branch_makes_up_for_what_its_shortcut_lost():
    x = keras.Input((4, 4, 3))
    shortcut = layers.Conv2D(4, 1)(layers.Conv2D(4, 1, name="narrowed")(x))
    branch = layers.Conv2D(4, 1)(layers.Conv2D(5, 1)(layers.Conv2D(5, 1, name="wide")(x)))
    model = randomised(keras.Model(x, shortcut + branch))
    plan = ks.Plan({"narrowed": [0], "wide": [0, 1, 2, 3]})
    assert errors(model, plan, inputs_for(model, 64))[1] < 1e-5


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros((50, 6, 6, 3)),
        np.ones((1, 6, 6, 3)),
        np.random.default_rng(0).normal(size=(3, 6, 6, 3)),
    ],
)
def test_few_or_degenerate_samples_do_no_harm(samples):
    model = redundant(layers.Conv2D(8, 3, activation="relu"), layers.Flatten(), layers.Dense(3))
    sliced, repaired = errors(model, ks.Plan({"a": [1, 2]}), samples)
    assert repaired <= sliced


@pytest.mark.backends
@pytest.mark.parametrize("seed", range(30 if keras.backend.backend() == "torch" else 2))
def test_repair_helps_on_random_graphs(seed):
    model = Builder(seed).model()
    samples = inputs_for(model, 100)
    sliced, repaired = errors(model, ks.KernelSelector(0.6).select(model, samples), samples)
    assert repaired <= sliced


def test_a_real_classifier_survives_half_its_macs(reference):
    model = ks.load_model(reference / "models/mlperf_tiny_resnet8.h5")
    x = np.load(reference / "cifar10_train.npz")["x"]
    plan = ks.KernelSelector(speedup=2).select(model, x[:200])
    answers = outputs_of(model, x[-300:])[0].argmax(axis=1)
    sliced, repaired = (
        np.mean(
            outputs_of(ks.prune_and_transplant(model, plan, s), x[-300:])[0].argmax(1) == answers
        )
        for s in (None, x[:200])
    )
    assert repaired > 0.75 > sliced


def test_distilling_moves_a_copy_towards_the_original():
    model = redundant(layers.GlobalAveragePooling2D(), layers.Dense(3, "softmax"))
    small = ks.prune_and_transplant(model, ks.Plan({"a": [0, 1, 2]}))
    unseen = inputs_for(model, seed=9)
    before = error(model, small, unseen)
    assert error(model, ks.distill(small, model, inputs_for(model, 100), 1), unseen) < before
    assert error(model, small, unseen) == before
