"""Graph shapes that have broken other pruners."""

import keras
import numpy as np
import pytest
from keras import layers as L  # noqa: N812
from keras import ops
from oracle import assert_exact, halved, inputs_for, outputs_of, randomised, width

import kerasurgeon_rl as ks

pytestmark = pytest.mark.backends


def conv(filters, name=None, **settings):
    return L.Conv2D(filters, 3, padding="same", name=name, **settings)


def net(body, shape=(8, 8, 3), out=None):
    x = keras.Input(shape)
    return randomised(keras.Model(x, (out or conv(2, "out"))(body(x))))


def cut(model, kept, following=None):
    small = ks.prune_and_transplant(model, ks.Plan(kept))
    assert_exact(model, small, kept | (following or {}))
    return small


def test_every_member_of_a_residual_group_follows_the_named_one():
    model = net(lambda x: conv(6, "a")(x) + L.BatchNormalization()(conv(6, "b")(x)))
    assert width(cut(model, {"a": [0, 3, 5]}, {"b": [0, 3, 5]}), "b") == 3


def test_a_squeeze_excite_gate_keeps_the_channels_of_its_trunk():
    def body(x):
        x = conv(8, "trunk")(x)
        gate = L.Dense(4, "softplus")(L.GlobalAveragePooling2D()(x))
        return L.Multiply()([x, L.Reshape((1, 1, 8))(L.Dense(8, "sigmoid", name="gate")(gate))])

    assert width(cut(net(body), {"trunk": [1, 2, 7]}, {"gate": [1, 2, 7]}), "gate") == 3


def test_a_one_filter_convolution_is_a_gate_that_broadcasts():
    model = net(lambda x: (y := conv(6, "a")(x)) * conv(1, "gate", activation="sigmoid")(y))
    assert cut(model, {"a": [2, 4]}).get_layer("gate").kernel.shape == (3, 3, 2, 1)


def test_both_copies_in_a_concatenation_lose_the_channel():
    model = net(lambda x: L.Concatenate(name="both")([y := conv(4, "a")(x), y]))
    assert width(cut(model, {"a": [0, 2, 3]}), "both") == 6


def test_offsets_in_concatenations_of_concatenations():
    def body(x):
        for name in "abc":
            x = L.Concatenate()([x, conv(4, name)(L.BatchNormalization()(x))])
        return x

    small = cut(net(body), {"a": [3], "b": [0, 2], "c": [1, 2, 3]})
    assert small.get_layer("out").kernel.shape[2] == 3 + 1 + 2 + 3


def test_concatenated_dense_branches_are_independent():
    def body(x):
        return L.Concatenate()([L.Dense(4, name="a")(x), L.Dense(4, name="b")(x)])

    assert width(cut(net(body, (5,), L.Dense(2)), {"a": [1]}), "b") == 4


def test_split_sizes_are_rewritten_and_again_on_a_second_cut():
    def body(x):
        left, right = ops.split(conv(12, "a")(x), 2, axis=-1)
        return L.Concatenate(name="all")([left, right, conv(4, "b")(right)])

    once = cut(net(body), {"a": [0, 1, 6, 7, 8, 11]})
    assert once.get_layer("b").kernel.shape[2] == 4
    assert cut(once, {"a": [0, 1, 4]}).get_layer("b").kernel.shape[2] == 1


def test_indices_map_through_depthwise_and_slices():
    def body(x):
        x = L.DepthwiseConv2D(3, padding="same")(conv(8, "a")(x))
        return conv(3, "low")(x[..., :3]) + conv(3, "odd")(x[..., 1::2]) * x[..., 7, None]

    small = cut(net(body), {"a": [1, 2, 4, 7]})
    assert [small.get_layer(name).kernel.shape[2] for name in ("low", "odd")] == [2, 2]


def test_depthwise_copies_follow_their_channel():
    def body(x):
        return L.ReLU(name="r")(L.DepthwiseConv2D(3, depth_multiplier=3)(conv(4, "a")(x)))

    assert width(cut(net(body), {"a": [1, 3]}), "r") == 6


def test_a_u_net_with_open_sizes_keeps_them_open():
    def body(x):
        skip = conv(6, "down")(x)
        up = L.Conv2DTranspose(4, 3, 2, "same", name="up")(conv(8)(L.MaxPooling2D()(skip)))
        return L.Concatenate()([up, skip])

    small, _ = halved(net(body, (None, None, 3)))
    assert small.input_shape == (None, None, None, 3)
    assert small.get_layer("up").kernel.shape == (3, 3, 2, 4)


@pytest.mark.parametrize("channels", [4, 16])
def test_dense_to_reshape_to_transposed_convolution(channels):
    def body(x):
        image = L.Reshape((7, 7, channels), name="image")(L.Dense(49 * channels)(x))
        return L.Conv2DTranspose(4, 3)(image)

    small, _ = halved(net(body, (5,)))
    assert small.get_layer("image").target_shape == (7, 7, channels // 2)


def pixel_shuffle(x):
    x = L.Permute((1, 3, 2, 4, 5))(L.Reshape((8, 8, 2, 2, 4))(x))
    return L.Reshape((16, 16, 4))(x)


def channel_shuffle(x):
    return ops.reshape(
        ops.transpose(ops.reshape(x, (-1, 8, 8, 2, 8)), (0, 1, 2, 4, 3)), (-1, 8, 8, 16)
    )


@pytest.mark.parametrize(
    "through",
    [
        pixel_shuffle,
        channel_shuffle,
        lambda x: ops.depth_to_space(x, 2),
        lambda x: ops.space_to_depth(x, 2),
        lambda x: ops.tile(x, (1, 1, 2, 2)),
        lambda x: ops.mean(ops.stack([x, x * x], 1), 1),
        lambda x: ops.squeeze(ops.expand_dims(x, 1), 1),
        lambda x: ops.moveaxis(ops.max(ops.moveaxis(x, 3, 1), 2, keepdims=True), 1, -1),
        lambda x: ops.image.resize(x, (5, 5)),
        lambda x: ops.where(x > 0, x, 0.1 * x),
        lambda x: ops.clip(x, -9, 9),
        lambda x: L.Cropping2D(1)(L.UpSampling2D()(L.ZeroPadding2D()(x))),
        lambda x: L.SpatialDropout2D(0.5)(L.GaussianNoise(1)(x)),
        lambda x: L.Dropout(0.5, noise_shape=(None, 1, 1, 16))(x),
        lambda x: L.Rescaling(np.arange(1.0, 17).tolist(), 0.5)(x),
        lambda x: L.Normalization(mean=np.arange(16.0).tolist(), variance=[2.0] * 16)(x),
        lambda x: L.PReLU(shared_axes=[1, 2])(x),
        lambda x: L.SpectralNormalization(conv(8))(x),
        lambda x: conv(8, groups=2)(x),
        lambda x: conv(4, groups=4)(x),
        lambda x: conv(32, groups=16)(x),
        lambda x: L.SeparableConv2D(6, 3, depth_multiplier=2)(x),
    ],
)
def test_channels_are_mapped_through_and_the_result_reloads(through, tmp_path):
    model = net(lambda x: through(conv(16, "a")(x)))
    small, _ = halved(model)
    assert width(small, "a") == 8
    small.save(tmp_path / "small.keras")
    x = inputs_for(model)
    reloaded = keras.saving.load_model(tmp_path / "small.keras")
    np.testing.assert_allclose(outputs_of(reloaded, x)[0], outputs_of(small, x)[0], atol=1e-5)


@pytest.mark.parametrize("shuffle", [ops.depth_to_space, ops.space_to_depth])
def test_depth_and_space_with_channels_first(shuffle):
    first = {"data_format": "channels_first"}
    model = net(
        lambda x: shuffle(conv(16, "a", **first)(x), 2, **first), (3, 4, 4), conv(2, **first)
    )
    assert width(halved(model)[0], "a") == 8


def test_flatten_with_channels_first():
    first = {"data_format": "channels_first"}
    cut(
        net(lambda x: L.Flatten(**first)(conv(4, "a", **first)(x)), (3, 4, 5), L.Dense(2)),
        {"a": [1, 2]},
    )


def test_time_distributed_layers():
    def body(x):
        x = L.TimeDistributed(conv(6), name="frames")(x)
        return L.TimeDistributed(L.Flatten())(L.TimeDistributed(L.BatchNormalization())(x))

    small, _ = halved(net(body, (2, 4, 4, 3), L.Dense(2)))
    assert small.get_layer("frames").layer.filters == 3


def test_a_nested_model_is_cut_inside_and_stays_nested():
    inner = keras.Sequential(
        [keras.Input((None, None, 4)), conv(6, "c"), conv(4, "d")], name="inner"
    )
    model = net(lambda x: L.Flatten()(inner(conv(4, "a")(x))), out=L.Dense(2))
    small = cut(model, {"a": [0, 1], "inner/c": [5], "inner/d": [1, 3]})
    assert isinstance(small.get_layer("inner"), keras.Sequential)
    assert small.get_layer("inner").get_layer("c").kernel.shape == (3, 3, 2, 1)


def test_a_shared_backbone_with_two_inputs_and_named_outputs():
    backbone = keras.Sequential([conv(6, "c"), L.GlobalMaxPooling2D()], name="backbone")
    inputs = {name: keras.Input((6, 6, 3), name=name) for name in ("left", "right")}
    left, right = (backbone(x) for x in inputs.values())
    outputs = {"same": L.Dense(1)(ops.abs(left - right)), "kind": L.Dense(3)(left)}
    model = randomised(keras.Model(inputs, outputs))
    x = dict(zip(inputs, inputs_for(model), strict=True))
    small, _ = halved(model, x=x)
    assert set(small(x)) == {"same", "kind"}
    assert len(small.weights) == len(model.weights)


def test_a_shared_reshape_may_need_two_targets():
    reshape = L.Reshape((64, 4))
    model = net(
        lambda x: ops.concatenate([reshape(conv(4, n)(x)) for n in "ab"], -1), out=L.Dense(2)
    )
    cut(model, {"a": [0], "b": [1, 2, 3]})


def test_a_grouped_convolution_takes_any_even_plan_or_whole_groups():
    model = net(lambda x: conv(8, "g", groups=2)(conv(8, "a")(x)))
    assert cut(model, {"a": [0, 1, 6, 7], "g": [3, 4]}).get_layer("g").groups == 2
    assert cut(model, {"a": [4, 5, 6], "g": [5, 7]}).get_layer("g").groups == 1
    with pytest.raises(ks.PlanError, match="Each group of g"):
        cut(model, {"g": [0, 1, 4]})


@pytest.mark.parametrize(
    "make",
    [L.LayerNormalization, L.RMSNormalization, lambda name: L.GroupNormalization(2, name=name)],
)
def test_normalisation_across_channels_keeps_the_weights_of_those_that_stay(make):
    model = net(lambda x: make(name="norm")(conv(8, "a")(x)))
    small = ks.prune_and_transplant(model, ks.Plan({"a": [0, 3, 5, 6]}))
    pairs = zip(*(m.get_layer("norm").get_weights() for m in (model, small)), strict=True)
    for before, after in pairs:
        np.testing.assert_array_equal(after, before[[0, 3, 5, 6]])
    assert outputs_of(small, inputs_for(model))[0].shape == (8, 8, 8, 2)


def test_dropping_whole_groups_of_a_group_normalisation_is_exact():
    model = net(lambda x: L.GroupNormalization(4, name="norm")(conv(8, "a")(x)))
    assert cut(model, {"a": [2, 3, 6, 7]}).get_layer("norm").groups == 2


def test_squeeze_does_not_take_an_axis_that_was_cut_to_one():
    model = net(lambda x: ops.squeeze(L.Reshape((1, 8, 8, 4))(conv(4, "a")(x))))
    cut(model, {"a": [2]})
