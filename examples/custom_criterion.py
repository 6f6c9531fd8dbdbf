"""Keep the kernels that a function of your own scores highest."""

import keras
import numpy as np
from stripes import classifier, stripes

import kerasurgeon_rl as ks


def loudest(layer: keras.Layer, maps: np.ndarray) -> np.ndarray:
    """`maps` is the maximum of the layer's activations over the samples, channels last."""
    return maps.reshape(-1, maps.shape[-1]).mean(axis=0)


plan = ks.KernelSelector(keep=0.25, criterion=loudest).select(classifier(), stripes(100)[0])
for name, kept in plan.kept.items():
    print(f"{name} keeps {len(kept)}: {kept}")
