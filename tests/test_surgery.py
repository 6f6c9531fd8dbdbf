import subprocess
import sys

import keras
import numpy as np
import pytest
from keras import layers as L  # noqa: N812
from keras import ops
from oracle import (
    assert_exact,
    halved,
    inputs_for,
    outputs_of,
    randomised,
    width,
    worst_layer_error,
)

import kerasurgeon_rl as ks

backends = pytest.mark.backends


def stack(*middle):
    return randomised(
        keras.Sequential(
            [
                keras.Input((6, 4)),
                L.Conv1D(8, 3, name="a"),
                L.Conv1D(8, 1, name="b"),
                *middle,
                L.Flatten(),
                L.Dense(6, "softplus", name="hidden"),
                L.Dense(3, "softmax", name="out"),
            ]
        )
    )


class Gain(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape=(shape[-1],), name="gain")

    def call(self, x):
        return x * self.gain


class RuledGain(Gain):
    pass


@ks.surgery_rule(RuledGain)
def ruled_gain(site):
    site.pass_through()
    site.cut(site.layer.gain, 0, site.channels(-1))


@backends
@pytest.mark.parametrize(
    ("make", "named"),
    [
        (Gain, "Gain"),
        (lambda: L.Lambda(lambda x: ops.flip(x, -1), lambda shape: shape), "Lambda"),
        (lambda: L.GRU(5, return_sequences=True), "GRU"),
        (lambda: L.Activation(lambda x: ops.cumsum(x, -1)), "activation"),
        (L.Softmax, "mixes"),
    ],
)
def test_an_operation_without_a_rule_holds_only_its_own_channels(make, named):
    model = stack(make())
    small, plan = halved(model)
    assert [width(small, name) for name in ("a", "b", "hidden")] == [4, 8, 3]
    assert named in plan.held["b"]
    with pytest.raises(ks.PlanError, match=named):
        ks.prune_and_transplant(model, ks.Plan({"b": [0]}))


@backends
def test_attention_holds_its_own_channels():
    x = keras.Input((6, 4))
    y = L.Conv1D(8, 1, name="b")(L.Conv1D(8, 1, name="a")(x))
    model = randomised(keras.Model(x, L.Dense(2)(y + L.MultiHeadAttention(2, 4)(y, y))))
    small, plan = halved(model)
    assert (width(small, "a"), width(small, "b")) == (4, 8)
    assert "MultiHeadAttention" in plan.held["b"]


@backends
def test_a_users_rule_frees_the_channels():
    assert width(halved(stack(RuledGain()))[0], "b") == 4


def test_a_rule_that_forgets_a_weight_is_caught():
    class Careless(Gain):
        pass

    ks.surgery_rule(Careless)(lambda site: site.pass_through())
    with pytest.raises(ks.ModelError, match="gain"):
        halved(stack(Careless()))


@backends
def test_settings_survive_and_nothing_is_shared_or_changed():
    penalised = L.Conv1D(4, 1, kernel_regularizer=keras.regularizers.L2(0.5), name="penalised")
    model = stack(
        penalised, L.BatchNormalization(name="norm"), L.ReLU(dtype="mixed_float16", name="r")
    )
    model.get_layer("a").trainable = False
    model.get_layer("norm").gamma.trainable = False
    before = model.get_weights()
    small = ks.prune_and_transplant(model, ks.Plan({"penalised": [1, 2]}))
    assert [layer.name for layer in small.layers] == [layer.name for layer in model.layers]
    assert [w.trainable for w in small.weights] == [w.trainable for w in model.weights]
    assert small.get_layer("penalised").kernel_regularizer.l2 == 0.5
    assert small.get_layer("r").dtype_policy.name == "mixed_float16"
    small.set_weights([0 * w for w in small.get_weights()])
    for old, now in zip(before, model.get_weights(), strict=True):
        np.testing.assert_array_equal(old, now)


def test_a_frozen_backbone_with_one_thawed_layer_stays_so():
    backbone = keras.Sequential([L.Conv1D(4, 1), L.Conv1D(4, 1)], name="backbone")
    model = stack(backbone)
    backbone.trainable = False
    backbone.layers[1].trainable = True
    inner = halved(model)[0].get_layer("backbone")
    assert [inner.trainable, *(layer.trainable for layer in inner.layers)] == [False, False, True]


class Subclassed(keras.Model):
    def __init__(self, last=lambda x: x):
        super().__init__()
        self.a, self.out, self.last = L.Conv1D(6, 3, name="a"), L.Dense(2, name="out"), last

    def call(self, x):
        return self.last(self.out(ops.mean(ops.tanh(self.a(x)), axis=1)))


@backends
def test_a_subclassed_model_is_traced():
    model, x = Subclassed(), np.random.default_rng(0).random((5, 6, 4), np.float32)
    model(x)
    small = ks.prune_and_transplant(randomised(model), ks.Plan({"a": [0, 4]}))
    model.out.kernel.assign(model.out.kernel.numpy() * np.array([[1, 0, 0, 0, 1, 0]]).T)
    np.testing.assert_allclose(outputs_of(small, x)[0], outputs_of(model, x)[0], atol=1e-5)


def test_what_cannot_be_cut_says_what_to_do():
    import tensorflow as tf

    untraceable, lora, quantised = Subclassed(tf.sin), stack(), stack()
    untraceable(np.zeros((1, 6, 4)))
    lora.get_layer("hidden").enable_lora(2)
    quantised.get_layer("hidden").quantize("int8")
    cases = {"Functional": untraceable, "merges": lora, "float model": quantised}
    for advice, model in {**cases, "Call it": Subclassed(), "load_model": "a.keras"}.items():
        with pytest.raises(ks.ModelError, match=advice):
            ks.prune_and_transplant(model, ks.Plan({}))


@pytest.mark.parametrize(
    ("kept", "message"),
    [
        ({"a": [8]}, "only 8"),
        ({"hiden": [0]}, "Did you mean 'hidden'"),
        ({"out": [0, 1]}, "output of the model"),
        ({"b": [0, 1], "norm": [0, 2]}, "coupled"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(kept, message):
    with pytest.raises(ks.PlanError, match=message):
        ks.prune_and_transplant(stack(L.BatchNormalization(name="norm")), ks.Plan(kept))


def test_a_selected_plan_is_refused_for_a_model_that_merely_shares_names():
    plan = ks.KernelSelector(0.5, "l1").select(stack())
    with pytest.raises(ks.PlanError, match="another model"):
        ks.prune_and_transplant(stack(L.Conv1D(8, 1)), plan)


@backends
def test_a_fresh_head_is_seeded_glorot_and_the_body_is_copied():
    model, plan = stack(), ks.Plan({"b": [1, 5], "hidden": [0, 1]}, outputs=7)
    small, again = (ks.prune_and_transplant(model, plan) for _ in range(2))
    assert small.output_shape == (None, 7)
    kernel, bias = small.get_layer("hidden").get_weights()
    assert not bias.any() and 0 < np.abs(kernel).max() <= np.sqrt(6 / sum(kernel.shape))
    np.testing.assert_array_equal(kernel, again.get_layer("hidden").get_weights()[0])
    old, new = (m.get_layer("b").get_weights()[0] for m in (model, small))
    np.testing.assert_array_equal(new, old[..., [1, 5]])


def test_head_names_another_first_layer_and_is_asked_for_when_unclear():
    model = stack()
    small = ks.prune_and_transplant(model, ks.Plan({}, outputs=2, head="out"))
    np.testing.assert_array_equal(*(m.get_layer("hidden").kernel for m in (model, small)))
    convolutional = keras.Sequential(
        [keras.Input((6, 4)), L.Conv1D(4, 1), L.Conv1D(3, 1, name="z")]
    )
    with pytest.raises(ks.PlanError, match="head="):
        ks.prune_and_transplant(convolutional, ks.Plan({}, outputs=2))
    assert ks.prune_and_transplant(convolutional, ks.Plan({}, 2, "z")).output_shape == (None, 6, 2)


def test_a_dueling_head_resizes_only_its_advantages():
    x = keras.Input((6, 4))
    y = L.Flatten()(L.Conv1D(4, 3)(x))
    value, advantage = L.Dense(1, name="v")(y), L.Dense(4, name="adv")(y)
    model = keras.Model(x, value + advantage - ops.mean(advantage, -1, keepdims=True))
    small = ks.prune_and_transplant(model, ks.Plan({}, outputs=9))
    assert (width(small, "v"), small.output_shape) == (1, (None, 9))


def test_a_slice_by_size_is_rewritten():
    x = keras.Input((6, 4))
    part = ops.slice(L.Conv1D(8, 1, name="a")(x), (0, 1, 2), (-1, 4, 5))
    assert width(halved(randomised(keras.Model(x, L.Dense(2)(part))))[0], "a") == 4


def test_a_deep_model_is_cut():
    x = y = keras.Input((4, 2))
    for _ in range(300):
        y = L.ReLU()(L.Conv1D(2, 1)(y))
    model = keras.Model(x, y)
    small = ks.prune_and_transplant(model, ks.KernelSelector(0.5, "l1").select(model))
    assert small.count_params() == 3 + 298 * 2 + 4


def test_the_dqn_is_exact():
    halved(randomised(ks.q_network(6)))


@pytest.mark.parametrize("depth", [20, 56])
def test_real_resnets_are_exact(reference, depth):
    model = ks.load_model(reference / f"models/cifar10_resnet{depth}.keras")
    x = np.load(reference / "cifar10_train.npz")["x"][:4].astype("float32")
    assert halved(model, x=x)[0].count_params() < 0.27 * model.count_params()


@pytest.mark.parametrize("name", ["MobileNetV3Small", "MobileNet"])
def test_stock_architectures_are_exact_and_lose_most_of_their_macs(name):
    model = randomised(getattr(keras.applications, name)(weights=None, input_shape=(32, 32, 3)))
    small, plan = halved(model, x=inputs_for(model, 4))
    assert worst_layer_error(model, small, plan.kept, inputs_for(model, 4)) < 1e-4
    assert ks.inspect(small).macs < 0.45 * ks.inspect(model).macs


def test_the_result_opens_without_this_package(tmp_path):
    model = stack()
    small, plan = halved(model)
    small.save(tmp_path / "small.keras")
    script = (
        "import sys; sys.modules['kerasurgeon_rl'] = None; import keras;"
        "keras.saving.load_model('small.keras').save('again.keras')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_exact(model, keras.saving.load_model(tmp_path / "again.keras"), plan.kept)


def test_inspect_counts_as_by_hand():
    summary = ks.inspect(ks.q_network(6))
    macs = [20 * 20 * 32 * 256, 9 * 9 * 64 * 512, 7 * 7 * 64 * 576, 3136 * 512, 512 * 6]
    assert [layer.macs for layer in summary.layers if layer.macs] == macs
    assert (summary.macs, summary.params) == (sum(macs), 1_687_206)
    assert summary.held == {"q_values": "they are an output of the model"}
