"""Slicing against building afresh, slicing by depth, and a cut MobileNet in LiteRT."""

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers
from shared import Table, side_by_side

import kerasurgeon_rl as ks

from oracle import inputs_for, randomised  # isort: skip


def residual_stack(blocks: int) -> keras.Model:
    inputs = keras.Input((8, 8, 3))
    x = layers.Conv2D(8, 1)(inputs)
    for _ in range(blocks):
        x = layers.Add()([x, layers.Conv2D(8, 3, padding="same", activation="relu")(x)])
    return keras.Model(inputs, layers.Conv2D(1, 1)(x))


def slicing(table: Table, name: str, build, turns: int) -> None:
    model = build()
    plan = ks.KernelSelector(0.5, "random").select(model)
    ours, theirs = side_by_side(lambda: ks.prune_and_transplant(model, plan), build, turns=turns)
    table.add(case=name, slicing_seconds=ours, building_seconds=theirs, ratio=ours / theirs)


def litert_error() -> float:
    model = randomised(keras.applications.MobileNet((96, 96, 3), weights=None, include_top=False))
    model = keras.Model(model.input, [model.get_layer("conv_pw_3_relu").output, model.output])
    small = ks.prune_and_transplant(model, ks.KernelSelector(0.5, "l1").select(model))
    interpreter = Interpreter(
        model_content=tf.lite.TFLiteConverter.from_keras_model(small).convert()
    )
    x = inputs_for(model, 1)
    (name,) = (runner := interpreter.get_signature_runner()).get_input_details()
    theirs = sorted(runner(**{name: x}).values(), key=np.size, reverse=True)
    return max(float(np.abs(a - b).max()) for a, b in zip(small(x), theirs, strict=True))


if __name__ == "__main__":
    table = Table("surgery_speed")
    for name in ("ResNet50", "DenseNet201", "NASNetLarge"):
        slicing(table, name, lambda n=name: getattr(keras.applications, n)(weights=None), 1)
    for blocks in (20, 200):
        slicing(table, f"{blocks} residual blocks", lambda n=blocks: residual_stack(n), 3)
    table.add(case="MobileNet in LiteRT", largest_difference=litert_error())
