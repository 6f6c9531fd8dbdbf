"""Public weights and data that are not in Keras's formats."""

import gzip
import os
from pathlib import Path

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from keras import layers
from safetensors.numpy import load_file


def fashion_mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """`part` is `train` or `t10k`. The default folder is that of Debian's package."""
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    x, y = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}").read_bytes()), np.uint8)[header:]
        for name, header in (("images-idx3-ubyte.gz", 16), ("labels-idx1-ubyte.gz", 8))
    )
    return x.reshape(-1, 28, 28, 1), y.astype(int)


def imagenet_resnet(depth: int, size: int) -> keras.Model:
    """timm's ResNet-18 or ResNet-50, for pixels in 0–255."""
    weights = load_file(hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors"))

    def convolve(x, conv: str, norm: str, stride: int = 1):
        kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0)
        padding = "same" if stride == 1 else "valid"
        if stride > 1 and len(kernel) > 1:
            x = layers.ZeroPadding2D(len(kernel) // 2)(x)
        layer = layers.Conv2D(kernel.shape[-1], len(kernel), stride, padding, use_bias=False)
        x = (statistics := layers.BatchNormalization(epsilon=1e-5))(layer(x))
        layer.set_weights([kernel])
        parts = ("weight", "bias", "running_mean", "running_var")
        statistics.set_weights([weights[f"{norm}.{part}"] for part in parts])
        return x

    images = keras.Input((size, size, 3))
    x = layers.Normalization(mean=[123.675, 116.28, 103.53], variance=[3410, 3263, 3292])(images)
    x = layers.ReLU()(convolve(x, "conv1", "bn1", 2))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    count = 2 if depth == 18 else 3
    for block in sorted({key[:8] for key in weights if key.startswith("layer")}):
        stride, branch = 2 if block.endswith(".0") and block != "layer1.0" else 1, x
        for at in range(1, count + 1):
            here = stride if at == count - 1 else 1
            branch = convolve(branch, f"{block}.conv{at}", f"{block}.bn{at}", here)
            branch = layers.ReLU()(branch) if at < count else branch
        if f"{block}.downsample.0.weight" in weights:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = layers.ReLU()(layers.Add()([branch, x]))
    logits = (head := layers.Dense(1000))(layers.GlobalAveragePooling2D()(x))
    head.set_weights([weights["fc.weight"].T, weights["fc.bias"]])
    return keras.Model(images, logits, name=f"imagenet_resnet{depth}")
