"""How well each score predicts fine-tuned accuracy, and transfer against training from scratch.

python benchmarks/classifier_transfer.py [development|final]

Defaults are chosen on the development targets. The final targets share no class with them.
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
from public_models import fashion_mnist, imagenet_resnet
from scipy import stats
from shared import Table, reference_data
from sklearn.datasets import load_digits
from small_networks import trained

import kerasurgeon_rl as ks
from kerasurgeon_rl.ranking.classifiers import features_of
from kerasurgeon_rl.ranking.transferability import SCORES

TRAINED = Path(__file__).parent.parent / "build/sources"
LABELLED, MOST_TESTED = 500, 1500
TARGETS = {
    "development": [("fashion", (5, 7, 8, 9)), ("cifar", (0, 1, 8, 9))],
    "final": [("fashion", (0, 1, 2, 3, 4, 6)), ("cifar", (2, 4, 6)), ("cifar", (3, 5, 7))],
}


def colour(grey: np.ndarray) -> np.ndarray:
    return np.asarray(keras.ops.image.resize(grey, (32, 32))).astype("uint8").repeat(3, axis=-1)


def data_sets() -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    cifar = [np.load(reference_data() / f"cifar10_{part}.npz") for part in ("train", "test")]
    fashion, digits = map(fashion_mnist, ("train", "t10k")), load_digits()
    return {
        "cifar": [(part["x"], part["y"].ravel()) for part in cifar],
        "fashion": [(colour(x[:10_000]), y[:10_000]) for x, y in fashion],
        "digits": [(colour(digits.images[..., None] * 15), digits.target)],
    }


def only(data: tuple, classes: tuple[int, ...], most: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(np.isin(data[1], classes))[:most]
    return data[0][rows], np.searchsorted(classes, data[1][rows])


def sources(sets: dict) -> dict[str, tuple[str, tuple[int, ...], keras.Model]]:
    """Each with the data set and the classes that it has seen."""
    everything, found = tuple(range(10)), {}
    for file in ("cifar10_resnet20.keras", "cifar10_resnet56.keras", "mlperf_tiny_resnet8.h5"):
        found[file.split(".")[0]] = (
            "cifar",
            everything,
            ks.load_model(reference_data() / "models" / file),
        )
    found["imagenet_resnet18"] = "imagenet", (), imagenet_resnet(18, 32)
    for name, origin, classes, width, depthwise, epochs in (
        ("fashion_plain", "fashion", everything, 16, False, 2),
        ("fashion_depthwise", "fashion", everything, 16, True, 2),
        ("shoes_plain", "fashion", (5, 7, 8, 9), 8, False, 3),
        ("digits_plain", "digits", everything, 16, False, 5),
        ("digits_depthwise", "digits", everything, 8, True, 8),
        ("vehicles_plain", "cifar", (0, 1, 8, 9), 16, False, 12),
    ):
        if not (path := TRAINED / f"{name}.keras").exists():
            data = only(sets[origin][0], classes, 10_000)
            ks.save_model(trained(*data, width, depthwise, epochs), path)
        found[name] = origin, classes, ks.load_model(path)
    return found


def fine_tuned(start: keras.Model, train: tuple, test: tuple, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return ks.accuracy(ks.train(train, folder, init=start, seed=seed).model, test)


def scores_against_accuracy(
    table: Table, target: str, models: dict, train: tuple, test: tuple
) -> str:
    """Returns the source that the default score ranks first."""
    rows, named = [], [ks.Source(model, name=name) for name, model in models.items()]
    for place, small in ks.SourceRanker().candidates(named, train):
        features = np.hstack(features_of(small, train[0]))
        scores = {name: score(features, train[1]) for name, score in SCORES.items()}
        rows.append({"source": place.name, **scores, "accuracy": fine_tuned(small, train, test, 0)})
        table.add(target=target, **rows[-1])
    accuracies = [row["accuracy"] for row in rows]
    taus = {s: float(stats.weightedtau([row[s] for row in rows], accuracies)[0]) for s in SCORES}
    table.add(target=target, source="weighted Kendall tau", **taus)
    return max(rows, key=lambda row: row[ks.SourceRanker.score])["source"]


def against_scratch(source: keras.Model, train: tuple, test: tuple, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        model = ks.transfer_classifier(train, folder, sources=[source], seed=seed).model
    keras.utils.set_random_seed(seed)
    scratch = keras.models.clone_model(model, clone_function=reseeded)
    return {"transfer": ks.accuracy(model, test), "scratch": fine_tuned(scratch, train, test, seed)}


def reseeded(layer: keras.Layer) -> keras.Layer:
    fresh = (
        {"kernel_initializer": "glorot_uniform"}
        if "kernel_initializer" in layer.get_config()
        else {}
    )
    return type(layer).from_config({**layer.get_config(), **fresh})


if __name__ == "__main__":
    stage, sets = (sys.argv[1:] or ["final"])[0], data_sets()
    pool = sources(sets)
    ranks, gains = Table(f"classifier_ranking_{stage}"), Table(f"classifier_transfer_{stage}")
    for origin, classes in TARGETS[stage]:
        target = f"{origin} {' '.join(map(str, classes))}"
        train, test = (
            only(part, classes, most)
            for part, most in zip(sets[origin], (LABELLED, MOST_TESTED), strict=True)
        )
        unseen = {
            name: model
            for name, (data, seen, model) in pool.items()
            if data != origin or not set(seen) & set(classes)
        }
        best = scores_against_accuracy(ranks, target, unseen, train, test)
        for seed in (1, 2, 3) if stage == "final" else (1,):
            gains.add(
                target=target,
                source=best,
                seed=seed,
                **against_scratch(unseen[best], train, test, seed),
            )
