"""Networks that the benchmarks train for themselves."""

import keras
import numpy as np
from keras import layers
from shared import batched


def network(shape: tuple[int, ...], classes: int, width: int, depthwise: bool) -> keras.Model:
    def activated(x):
        return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))

    images = keras.Input(shape)
    x = activated(layers.Conv2D(width, 3, 2, use_bias=False)(layers.Rescaling(1 / 255)(images)))
    for factor, stride in ((2, 1), (4, 2), (4, 1), (8, 2)):
        spatial = {"kernel_size": 3, "strides": stride, "padding": "same", "use_bias": False}
        if depthwise:
            x = activated(layers.DepthwiseConv2D(**spatial)(x))
            spatial = {"kernel_size": 1, "use_bias": False}
        x = activated(layers.Conv2D(factor * width, **spatial)(x))
    return keras.Model(images, layers.Dense(classes)(layers.GlobalAveragePooling2D()(x)))


def trained(x: np.ndarray, y: np.ndarray, width: int, depthwise: bool, epochs: int) -> keras.Model:
    keras.utils.set_random_seed(0)
    model = network(x.shape[1:], y.max() + 1, width, depthwise)
    rate = keras.optimizers.schedules.CosineDecay(5e-3, epochs * len(x) // 64)
    model.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(True))
    model.fit(batched((x, y), 64, shuffle=True), epochs=epochs, verbose=0, shuffle=False)
    return model
