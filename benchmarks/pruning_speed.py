"""What selection and repair cost, and what a halved ResNet-50 gains."""

import sys

import keras
import numpy as np
from public_models import imagenet_resnet
from shared import Table, batched, in_fresh_process, peak_megabytes, reference_data, seconds

import kerasurgeon_rl as ks
from kerasurgeon_rl.report import latencies

HALF = ks.KernelSelector(speedup=2)


def images() -> np.ndarray:
    return np.load(reference_data() / "cifar10_train.npz")["x"]


def against_predict(depth: int) -> dict[str, object]:
    model = ks.load_model(reference_data() / f"models/cifar10_resnet{depth}.keras")
    x = images()[:512]
    model.predict(batched(x), verbose=0)  # Compiling does not count towards the yardstick.
    predict = np.median([seconds(lambda: model.predict(batched(x), verbose=0)) for _ in range(3)])
    ours = seconds(lambda: ks.prune_and_transplant(model, HALF.select(model, x), x))
    return {"seconds": ours, "predict_seconds": float(predict), "ratio": float(ours / predict)}


def resnet50(count: int) -> dict[str, object]:
    model, pool = imagenet_resnet(50, 224), images()

    def stream():
        """Each sample is a mosaic of 49 small images."""
        rng = np.random.default_rng(0)
        for _ in range(count // 20):
            tiles = pool[rng.integers(len(pool), size=(20, 7, 7))]
            yield tiles.transpose(0, 1, 3, 2, 4, 5).reshape(20, 224, 224, 3)

    made: list[keras.Model] = []
    taken = seconds(
        lambda: made.append(ks.prune_and_transplant(model, HALF.select(model, stream()), stream()))
    )
    peak, summary = peak_megabytes(), ks.inspect(model)
    before, after = latencies((model, *made), summary, seconds=8)
    cut_by = summary.macs / ks.inspect(*made).macs
    return {"seconds": taken, "peak_mb": peak, "macs_cut_by": cut_by, "faster_by": before / after}


CASES = {
    "ResNet-20, 512 samples": (against_predict, 20),
    "ResNet-56, 512 samples": (against_predict, 56),
    "ResNet-50, 500 samples": (resnet50, 500),
    "ResNet-50, 5,000 samples": (resnet50, 5000),
}

if __name__ == "__main__":
    table = Table("pruning_speed")
    for case, work in CASES.items():
        if all(word in case for word in sys.argv[1:]):
            table.add(case=case, **in_fresh_process(*work))
