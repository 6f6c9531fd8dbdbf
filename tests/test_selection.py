import keras
import numpy as np
import pytest
from keras import layers
from oracle import inputs_for, outputs_of, randomised
from scipy import stats

import kerasurgeon_rl as ks
from kerasurgeon_rl.selection.criteria import entropy
from kerasurgeon_rl.selection.elimination import View, elimination_errors


def make_model(width=16):
    return randomised(
        keras.Sequential(
            [
                keras.Input((8, 8, 3)),
                layers.Conv2D(width, 3, name="a"),
                layers.BatchNormalization(name="norm"),
                layers.ReLU(name="relu"),
                layers.Conv2D(2 * width, 3, activation="relu", name="b"),
                layers.Conv2D(2 * width, 1, activation="relu", name="c"),
                layers.Flatten(),
                layers.Dense(4, name="out"),
            ]
        )
    )


def scipy_entropy(values):
    scaled = (values - values.min()) / (np.ptp(values) or 1)
    return stats.entropy(np.histogram(scaled, 10, (0, 1))[0], base=2)


def test_the_worked_entropy():
    assert entropy(np.array([[0, 7], [0, 7], [0.55, 7], [1, 7]])).tolist() == [1.5, 0]


def test_entropy_equals_scipy():
    maps = np.random.default_rng(0).gamma(0.5, size=(9, 7, 20))
    np.testing.assert_allclose(entropy(maps), [scipy_entropy(maps[..., c]) for c in range(20)])


@pytest.mark.backends
def test_entropy_is_taken_behind_the_activation_that_follows_a_normalisation():
    model = make_model()
    x = inputs_for(model, 3)
    peaks = outputs_of(keras.Model(model.inputs[0], model.get_layer("relu").output), x)[0].max(
        axis=0
    )
    scores = np.round([scipy_entropy(peaks[..., c]) for c in range(16)], 9)
    plan = ks.KernelSelector(0.5, "entropy").select(model, x)
    assert plan.kept["a"] == tuple(sorted(np.argsort(-scores, kind="stable")[:8]))


@pytest.mark.parametrize(
    ("keep", "widths", "params"),
    [
        (1, [32, 64, 64, 512], 1_687_206),
        (0.75, [24, 48, 48, 384], 951_294),
        (0.5, [16, 32, 32, 256], 424_790),
        (0.25, [8, 16, 16, 128], 107_694),
    ],
)
def test_the_papers_widths(keep, widths, params):
    model = ks.q_network(18, game="Boxing")
    plan = ks.KernelSelector(keep).select(model, 255 * inputs_for(model, 2), outputs=6)
    small = ks.prune_and_transplant(model, plan)
    assert [len(plan.kept[name]) for name in ("conv1", "conv2", "conv3", "hidden")] == widths
    assert small.count_params() == params
    assert not small.name.endswith(".agent")


def test_ties_go_to_the_lower_index_and_at_least_one_stays():
    model = make_model()

    def kept(keep):
        selector = ks.KernelSelector(keep, lambda layer, maps: np.ones(layer.filters))
        return selector.select(model, inputs_for(model)).kept["a"]

    assert (kept(0.2), kept(0.22), kept(0.001)) == ((0, 1, 2), (0, 1, 2, 3), (0,))


def test_l1_keeps_the_largest_kernels():
    model = make_model()
    sizes = np.abs(model.get_layer("b").kernel.numpy()).sum(axis=(0, 1, 2))
    assert set(ks.KernelSelector(0.25, "l1").select(model).kept["b"]) == set(np.argsort(sizes)[-8:])


@pytest.mark.parametrize("count", [6, 110])
def test_elimination_drops_one_of_each_duplicate_before_anything_else(count):
    base = np.random.default_rng(0).standard_normal((2000, count))
    covariance = np.cov(np.hstack([base, base[:, :3]]).T) + 1e-6 * np.eye(count + 3)
    view = View(np.linalg.inv(covariance), np.eye(count + 3), np.arange(count + 3))
    errors = elimination_errors([view], count + 3)
    assert sorted(np.argsort(errors)[:3] % count) == [0, 1, 2]
    assert np.sort(errors)[2] < 1e-4 and np.sort(errors)[3] > 0.5


def test_elimination_errors_add_up_to_those_of_least_squares():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 6)) @ rng.standard_normal((6, 6))
    weights = rng.standard_normal((6, 3))
    view = View(np.linalg.inv(x.T @ x), weights @ weights.T, np.arange(6))
    total = 0
    for member in (4, 0, 2):
        total += view.costs(6)[member]
        view = view.without(np.array([member]))
    assert total == pytest.approx(np.linalg.lstsq(x[:, [1, 3, 5]], x @ weights)[1].sum())


@pytest.mark.backends
def test_reconstruction_drops_loud_channels_that_nothing_reads():
    model = make_model()
    maker, reader = model.get_layer("b").kernel, model.get_layer("c").kernel
    maker.assign(maker.numpy() * np.where(np.arange(32) < 8, 10, 1))
    reader.assign(reader.numpy() * (np.arange(32) >= 8)[:, None])
    plan = ks.KernelSelector(0.5).select(model, inputs_for(model, 64))
    assert min(plan.kept["b"]) >= 8


@pytest.mark.parametrize("criterion", ["reconstruction", "l1"])
@pytest.mark.parametrize("speedup", [2, 3.5])
def test_a_speedup_is_met_closely(criterion, speedup):
    model = make_model(32)
    plan = ks.KernelSelector(speedup=speedup, criterion=criterion).select(model, inputs_for(model))
    ratio = ks.inspect(model).macs / ks.inspect(ks.prune_and_transplant(model, plan)).macs
    assert speedup <= ratio <= 1.05 * speedup


def test_a_parameter_budget_layers_to_leave_and_multiples():
    model = make_model()
    selector = ks.KernelSelector(params=4000, leave=["a"], multiple=4)
    plan = selector.select(model, inputs_for(model))
    assert 3400 < ks.prune_and_transplant(model, plan).count_params() <= 4000
    assert len(plan.kept["a"]) == 16 and all(len(kept) % 4 == 0 for kept in plan.kept.values())


def test_a_budget_never_empties_a_layer_and_an_impossible_one_is_refused():
    model = make_model()
    assert all(ks.KernelSelector(speedup=80).select(model, inputs_for(model)).kept.values())
    with pytest.raises(ks.ArgumentError, match="the limit is"):
        ks.KernelSelector(speedup=1e4).select(model, inputs_for(model))


@pytest.mark.parametrize(
    "settings",
    [{}, {"keep": 0}, {"keep": 1.5}, {"keep": np.nan}, {"keep": "half"}, {"speedup": 0.5}]
    + [{"keep": 0.5, "speedup": 2}, {"keep": 0.5, "criterion": "l3"}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ks.ArgumentError):
        ks.KernelSelector(**settings)
