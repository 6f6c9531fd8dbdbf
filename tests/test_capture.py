import gc
import weakref

import keras
import numpy as np
import pytest
from keras import layers
from oracle import inputs_for, outputs_of, randomised

import kerasurgeon_rl as ks


def make_model():
    inner = keras.Sequential([layers.Conv1D(3, 2, name="b"), layers.Dropout(0.5)], name="inner")
    stack = [keras.Input((5, 2)), layers.Conv1D(4, 2, name="a"), inner, layers.Flatten()]
    return randomised(keras.Sequential([*stack, layers.Dense(1)]))


def peak_of(model, samples):
    peaks = ks.RunningMax("a")
    ks.capture_outputs(model, samples, [peaks])
    return peaks.results["a"]


@pytest.mark.backends
def test_reductions_over_batches_equal_numpy_on_the_whole():
    model = make_model()
    x = inputs_for(model, 300) + 50
    (a,) = outputs_of(model.get_layer("a"), x)
    (b,) = outputs_of(model.get_layer("inner"), a)
    peaks, moments = ks.RunningMax(["a", "inner"]), ks.Moments("inner/b")
    firsts = ks.OutputSamples("a", limit=200)
    ks.capture_outputs(model, x, [peaks, moments, firsts])
    np.testing.assert_allclose(peaks.results["a"], a.max(axis=0), atol=1e-4)
    np.testing.assert_allclose(peaks.results["inner"], b.max(axis=0), atol=1e-4)
    assert moments.results["inner/b"]["count"] == 300
    np.testing.assert_allclose(moments.results["inner/b"]["mean"], b.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(moments.results["inner/b"]["variance"], b.var(axis=0), rtol=1e-3)
    np.testing.assert_allclose(firsts.results["a"], a[:200], atol=1e-4)


@pytest.mark.backends
def test_inside_fit_each_epoch_sees_that_epochs_weights():
    model, peaks = make_model(), ks.RunningMax("a")
    x = inputs_for(model, 32)
    watcher = ks.CaptureEachEpoch(x, [peaks])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    model.fit(x, np.ones((32, 1)), epochs=2, verbose=0, callbacks=[watcher])
    first, last = (epoch["a"] for epoch in watcher.history[peaks])
    np.testing.assert_allclose(last, outputs_of(model.get_layer("a"), x)[0].max(axis=0), atol=1e-5)
    assert np.abs(first - last).max() > 0.01


def test_every_form_of_samples_gives_the_same():
    import tensorflow as tf

    model = make_model()
    x, y = inputs_for(model, 10), np.zeros(10)

    class Pairs(keras.utils.PyDataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return x[5 * index : 5 * index + 5], y[:5]

    dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(4)
    forms = [[x], {"x": x}, (x, y), list(x), [x[:3], x[3:]], iter([x[:3], x[3:]]), dataset, Pairs()]
    for samples in forms:
        np.testing.assert_allclose(peak_of(model, samples), peak_of(model, x), atol=1e-6)
    with pytest.raises(ks.DataError, match="never end"):
        peak_of(model, dataset.repeat())


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros((0, 5, 2)), "empty"),
        (iter([]), "spent"),
        (np.zeros((4, 2, 5)), r"\(N, 5, 2\)"),
        (np.full((4, 5, 2), np.nan), "NaN"),
        (np.full((4, 5, 2), "a"), "numbers"),
        ("train.npz", "an array"),
    ],
)
def test_bad_samples_are_refused(samples, message):
    with pytest.raises(ks.DataError, match=message):
        peak_of(make_model(), samples)


def test_the_kept_probe_does_not_keep_its_model_alive():
    x = keras.Input((5, 2))
    model = keras.Model(x, layers.Conv1D(4, 2, name="a")(x))
    peak_of(model, np.ones((2, 5, 2)))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
