"""A faster copy of a Q-network, which computes the same function from weights handed to it."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from kerasurgeon_rl.dqn.network import Network

_LOW_PRECISION_KINDS = (
    layers.Activation,
    layers.Add,
    layers.Conv2D,
    layers.Dense,
    layers.Flatten,
    layers.MaxPooling2D,
    layers.ReLU,
)


class Twin(Network):
    """Layers of unknown kinds are the model's own, and the output layer keeps full precision."""

    def __init__(self, model: keras.Model, dtype: str) -> None:
        super().__init__(model)
        self._model, self._dtype = model, dtype
        self._copies: list[tuple[keras.Layer, keras.Layer]] = []
        if isinstance(model, keras.Function | keras.Sequential):
            graph = keras.Model(model.inputs[0], model.outputs[0])
            reader = graph.operations[1]
            # Only a rescaling that alone reads the frames can take them as bytes.
            self._reads_bytes = type(reader) is layers.Rescaling and all(
                graph.input is not tensor
                for operation in graph.operations[2:]
                for node in operation._inbound_nodes
                for tensor in node.input_tensors
            )
            self._reader = reader
            frames = (
                keras.Input(graph.input.shape[1:], dtype="uint8") if self._reads_bytes else None
            )
            self._input_dtype = "uint8" if self._reads_bytes else "float32"
            self._layers = keras.models.clone_model(graph, frames, self._copy)
        stand_ins = {}
        for layer, copy in self._copies:
            for weight, stand_in in zip(layer.weights, copy.weights, strict=True):
                stand_in.assign(tf.cast(weight, stand_in.dtype))
                stand_ins[id(weight)] = stand_in
        self._slots = [stand_ins.get(id(weight), weight) for weight in model.trainable_variables]

    def _copy(self, layer: keras.Layer) -> keras.Layer:
        if layer is self._reader and self._reads_bytes:
            return _ByteRescaling(layer.scale, layer.offset, self._dtype)
        plain = layer.dtype_policy.name == "float32" and not getattr(layer, "lora_enabled", False)
        if type(layer) not in _LOW_PRECISION_KINDS or not plain or layer is self._model.layers[-1]:
            return layer
        kind = _WideConv2D if type(layer) is layers.Conv2D else type(layer)
        copy = kind.from_config({**layer.get_config(), "dtype": self._dtype})
        self._copies.append((layer, copy))
        return copy


class _ByteRescaling(keras.Layer):
    """One pass over the pixels in place of four."""

    def __init__(self, scale: Any, offset: Any, dtype: str) -> None:
        super().__init__(dtype=dtype, name="byte_rescaling")
        self._rescale = tf.function(
            lambda pixels: tf.cast(tf.cast(pixels, tf.float32) * scale + offset, dtype),
            jit_compile=True,
            autograph=False,
        )

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        return self._rescale(pixels)

    def compute_output_spec(self, pixels: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(pixels.shape, self.compute_dtype)


class _WideConv2D(layers.Conv2D):
    """Reads neighbouring columns as channels, which is free and fills the vector registers."""

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        _, height, width, channels = inputs.shape
        stride = self.strides[1]
        plain = (self.padding, self.data_format, self.groups) == ("valid", "channels_last", 1)
        if not (plain and height and width and channels < 16 and self.dilation_rate == (1, 1)):
            return super().convolution_op(inputs, kernel)
        if width % stride or self.kernel_size[1] % stride:
            return super().convolution_op(inputs, kernel)
        inputs = tf.reshape(inputs, (-1, height, width // stride, channels * stride))
        kernel = tf.reshape(kernel, (self.kernel_size[0], -1, channels * stride, self.filters))
        return tf.nn.conv2d(inputs, kernel, (self.strides[0], 1), "VALID")
