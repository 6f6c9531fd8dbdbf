"""Accuracy on the test images after `kst prune` with its defaults, beside Torch-Pruning."""

import numpy as np
import torch_pruning_peer as peer
from shared import Table, reference_data

import kerasurgeon_rl as ks

BUDGETS = ({"speedup": 2}, {"speedup": 3}, {"keep": 0.5})

if __name__ == "__main__":
    table, files = (
        Table("pruning_accuracy"),
        [reference_data() / f"cifar10_{part}.npz" for part in ("train", "test")],
    )
    for depth in (56, 20):
        model = ks.load_model(reference_data() / f"models/cifar10_resnet{depth}.keras")
        network, full = peer.in_torch(model), ks.inspect(model).macs
        train, test = (peer.tensors(model, **np.load(file)) for file in files)
        name = f"ResNet-{depth}"
        table.add(model=name, budget="none", method="", accuracy=peer.accuracy(network, *test))
        for budget in BUDGETS:
            row = {"model": name, "budget": "{} {}".format(*next(iter(budget.items())))}
            small = ks.shrink(model, ks.KernelSelector(**budget), data=files[0]).model
            cut_by = full / ks.inspect(small).macs
            table.add(
                **row, method="ours", accuracy=ks.accuracy(small, files[1]), macs_cut_by=cut_by
            )
            for method in peer.METHODS:
                if "speedup" in budget or method != "L2, global":
                    theirs = peer.pruned(network, method, budget, train)
                    score, cut_by = peer.accuracy(theirs, *test), full / peer.macs(theirs)
                    table.add(**row, method=method, accuracy=score, macs_cut_by=cut_by)
