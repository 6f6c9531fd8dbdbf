"""A small task and a small network for the examples, so that they need no download."""

import keras
import numpy as np
from keras import layers


def stripes(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Noisy stripes that run in one of four directions."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=count)
    angle, phase = labels[:, None, None] * np.pi / 4, rng.uniform(0, 7, (count, 1, 1))
    rows, columns = np.mgrid[:12, :12]
    images = np.sin(rows * np.cos(angle) + columns * np.sin(angle) + phase)
    return (images + rng.normal(0, 1, images.shape))[..., None].astype("float32"), labels


def classifier() -> keras.Model:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((12, 12, 1)),
            layers.Conv2D(16, 3, activation="relu", name="conv1"),
            layers.Conv2D(32, 3, activation="relu", name="conv2"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4, activation="softmax", name="classes"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    return model
