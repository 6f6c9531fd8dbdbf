import gc
import json

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from keras import layers
from kerasurgeon_cli.main import kst
from oracle import outputs_of, randomised
from PIL import Image
from scipy import optimize, stats

import kerasurgeon_rl as ks
from kerasurgeon_rl.batch_norms import align_statistics
from kerasurgeon_rl.ranking import classifiers
from kerasurgeon_rl.ranking.transferability import SCORES, h_score, logme, nearest_neighbours


def images(count):
    """Each class is brighter in one colour."""
    y = np.arange(count) % 3
    noise = np.random.default_rng(0).integers(100, size=(count, 8, 8, 3))
    return (noise + 60 * np.eye(3, dtype=int)[y][:, None, None]).astype("uint8"), y


def source(name, sees):
    """`sees` weighs the three colours."""
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(16, 3), layers.BatchNormalization(), layers.ReLU()]
    start = [keras.Input((8, 8, 3)), layers.Rescaling([weight / 255 for weight in sees])]
    return keras.Sequential(
        [*start, *body, layers.GlobalAveragePooling2D(), layers.Dense(7)], name=name
    )


@pytest.mark.parametrize("width", [3, 40])
def test_logme_is_the_greatest_evidence(width):
    rng, labels = np.random.default_rng(0), np.arange(30) % 2
    features = rng.normal(size=(30, width)) + labels[:, None] * (np.arange(width) == 0)

    def best(target):
        def loss(logs):
            covariance = np.exp(logs[0]) * features @ features.T + np.exp(logs[1]) * np.eye(30)
            return -stats.multivariate_normal(cov=covariance).logpdf(target) / 30

        return -optimize.minimize(loss, [-3, -1], method="Nelder-Mead").fun

    expected = np.mean([best(labels == 0), best(labels == 1)])
    assert logme(features, labels) == pytest.approx(expected, abs=1e-3)


def test_the_other_scores_as_by_hand():
    # The classes' means are 1 and 5: a variance of 4, of 5 in all, and damping adds 0.1 × 5 / 4.
    assert h_score(np.array([[0.0], [2], [4], [6]]), np.array([0, 0, 1, 1])) == pytest.approx(
        4 / 5.125
    )
    # Each sample's five neighbours are all the others, of which two are of its class.
    assert nearest_neighbours(np.eye(6), np.arange(6) % 2) == pytest.approx(0.4)


@pytest.mark.parametrize("score", SCORES)
def test_the_source_that_sees_most_is_first_and_a_blind_one_last(score):
    sources = [source("blind", (0, 0, 0)), source("red", (1, 0, 0)), source("all", (1, 1, 1))]
    ranking = ks.SourceRanker(score=score).rank(sources, images(90))
    assert [each.name for each in ranking] == ["all", "red", "blind"]
    assert ranking[-1].silent and ranking[0].plan.outputs == 3


def test_transfer_from_a_folder_remembers_class_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, (image, label) in enumerate(zip(*images(150), strict=True)):
        name = ("red rose", "green", "=blue")[label]
        for folder in ("all", "some")[: 1 + (label < 2)]:
            (tmp_path / folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / folder / name / f"{index}.png")
    source("a", (1, 0, 0)).save("a.keras")
    source("b", (1, 1, 1)).save("b.keras")
    ranked, measure = [], classifiers.features_of
    monkeypatch.setattr(classifiers, "features_of", lambda m, x: ranked.append(x) or measure(m, x))

    line = "transfer all --source a.keras --source b.keras --steps 250 -o run --json"
    assert json.loads(CliRunner().invoke(kst, line, catch_exceptions=False).stdout)["accuracy"] == 1
    assert [len(samples) for samples in ranked] == [135, 135]
    assert (
        json.loads((tmp_path / "run/ranking.json").read_text())["ranking"][0]["name"] == "b.keras"
    )
    assert keras.saving.load_model("run/model.keras").layers[2].momentum == 0.99
    # These two classes would be numbered 0 and 1, where the model has them as 1 and 2.
    assert ks.accuracy("run", "some") == 1
    small = ks.shrink("run", ks.KernelSelector(0.75), data="some").model
    assert small.class_names == ("=blue", "green", "red rose")
    with pytest.raises(ks.DataError, match="unclear which is which"):
        ks.accuracy("a.keras", "some")
    (tmp_path / "some/green").rename("some/teal")
    with pytest.raises(ks.DataError, match="does not know the class 'teal'"):
        ks.accuracy("run", "some")
    with pytest.raises(ks.OutputError, match="--overwrite"):
        ks.train("all", "run", init=small)
    assert ks.plot_curves("run").axes[0].lines[0].get_xdata()[-1] == 250


def test_aligned_statistics_make_training_start_from_the_same_outputs():
    model, x = randomised(source("a", (1, 1, 1))), images(30)[0]
    (before,) = outputs_of(model, x)
    assert not np.allclose(
        ks.prune_and_transplant(model, ks.Plan({}))(x, training=True), before, atol=0.01
    )
    align_statistics(model, x)
    np.testing.assert_allclose([model(x), model(x, training=True)], [before] * 2, atol=1e-4)


def test_stored_class_names_still_open(request):
    model = ks.load_model(request.path.parent / "formats/class-names-1.keras")
    assert model.class_names == ("cat", "dog")


def test_a_damaged_image_deep_in_a_folder_is_named(tmp_path):
    for index, (image, label) in enumerate(zip(*images(100), strict=True)):
        (tmp_path / f"all/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / f"all/{label}/{index}.png")
    start = ks.prune_and_transplant(source("a", (1, 1, 1)), ks.Plan({}, outputs=3))

    def damage(epoch, logs):
        for path in tmp_path.glob("all/1/*.png"):
            path.write_bytes(b"")

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=damage)]
    with pytest.raises(ks.DataError, match=r"Cannot read the image .*\.png"):
        ks.train(tmp_path / "all", tmp_path / "run", init=start, callbacks=callbacks)


def test_a_finished_fit_prints_no_traceback_when_it_is_collected(tmp_path, capfd):
    start = ks.prune_and_transplant(source("a", (1, 1, 1)), ks.Plan({}, outputs=3))
    ks.train(images(40), tmp_path / "run", init=start, steps=2)
    gc.collect()
    assert "Traceback" not in capfd.readouterr().err
