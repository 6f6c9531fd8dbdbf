"""Accuracy against MACs for two small networks, beside L1 and entropy slicing."""

import numpy as np
from public_models import fashion_mnist
from shared import PICTURES, Table, reference_data
from small_networks import trained

import kerasurgeon_rl as ks
from kerasurgeon_rl.pictures.figures import panels

SPEEDUPS = (1.25, 1.5, 2, 3, 4)
METHODS = {"ours": "reconstruction", "L1 slicing": "l1", "entropy slicing": "entropy"}


def curves(table: Table, panel, name: str, model, samples: np.ndarray, test: tuple) -> None:
    full, unpruned = ks.inspect(model).macs, ks.accuracy(model, test)
    table.add(model=name, method="", macs=full, accuracy=unpruned)
    for method, criterion in METHODS.items():
        points = [(full, unpruned)]
        for speedup in SPEEDUPS:
            plan = ks.KernelSelector(speedup=speedup, criterion=criterion).select(model, samples)
            small = ks.prune_and_transplant(model, plan, samples if method == "ours" else None)
            points.append((ks.inspect(small).macs, ks.accuracy(small, test)))
            table.add(model=name, method=method, macs=points[-1][0], accuracy=points[-1][1])
        panel.plot(*(np.array(points) * (1e-6, 100)).T, "o-", label=method)
    panel.set(title=name, xlabel="million MACs", ylabel="test accuracy (%)", ylim=(0, 100))
    panel.grid(alpha=0.25)
    panel.legend()


if __name__ == "__main__":
    table, (figure, axes) = Table("pruning_curves"), panels(2, 2, (4.8, 3.4))
    train, test = (np.load(reference_data() / f"cifar10_{part}.npz") for part in ("train", "test"))
    resnet = ks.load_model(reference_data() / "models/mlperf_tiny_resnet8.h5")
    curves(table, axes[0], "ResNet-8, CIFAR-10", resnet, train["x"][:1024], (test["x"], test["y"]))
    x, y = fashion_mnist("train")
    depthwise = trained(x, y, width=16, depthwise=True, epochs=2)
    curves(table, axes[1], "Depthwise, Fashion-MNIST", depthwise, x[:1024], fashion_mnist("t10k"))
    ks.save_picture(figure, PICTURES / "pruning_curves.png", overwrite=True)
