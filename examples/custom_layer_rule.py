"""Teach surgery a layer of your own."""

from typing import Any

import keras
from keras import layers

import kerasurgeon_rl as ks


class Gain(keras.Layer):
    """Multiplies each channel by a learned number."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.gain = self.add_weight(shape=shape[-1:], initializer="ones")

    def call(self, inputs: Any) -> Any:
        return inputs * self.gain


model = keras.Sequential(
    [keras.Input((8, 8, 3)), layers.Conv2D(16, 3, name="conv"), Gain(), layers.Conv2D(2, 3)]
)
print("without a rule, conv is held:", ks.inspect(model).held["conv"])


@ks.surgery_rule(Gain)
def gain_rule(site: ks.Site) -> None:
    site.pass_through()
    site.cut(site.layer.gain, 0, site.channels())


small = ks.prune_and_transplant(model, ks.KernelSelector(0.5, "l1").select(model))
print("with it, conv has", small.get_layer("conv").filters, "filters")
