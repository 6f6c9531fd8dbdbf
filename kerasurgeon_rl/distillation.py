"""A short fit of the small model to the original's outputs. It needs no labels."""

import math
import time
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.losses import mean_squared_error

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.sensitivity import are_probabilities
from kerasurgeon_rl.errors import ArgumentError, DataError
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.surgery.transplant import copy_of

LEARNING_RATE, BATCH_SIZE, MOST_BYTES = 3e-4, 32, 1e9


def distill(
    small: keras.Model, original: keras.Model, samples: Any, seconds: float, seed: int = 0
) -> keras.Model:
    """Return a copy of `small` that has been fitted to `original` for about `seconds`.

    The fit is kept only if it is closer to the original on a tenth of the samples, kept out.
    """
    check_seconds(seconds)
    checked = Samples(original, samples)
    size = sum(math.prod(shape) for shape in checked.shapes)
    inputs = checked.subset(max(int(MOST_BYTES / (4 * size)), 2), seed)
    if len(inputs[0]) < 2:
        raise DataError("Distilling needs at least two samples.")
    targets = _outputs(Inference(original), inputs)
    student = copy_of(small)
    trainee, held_out = Inference(student), max(1, len(inputs[0]) // 10)
    if [o.shape[1:] for o in trainee([x[:1] for x in inputs])] != [t.shape[1:] for t in targets]:
        raise ArgumentError("The two models have different outputs, so one cannot copy the other.")
    losses = tuple(_logit_error if are_probabilities(t) else mean_squared_error for t in targets)
    trainee.compile(keras.optimizers.Adam(0.0), losses)

    def part(rows: Any) -> tuple[tuple[np.ndarray, ...], ...]:
        return tuple(x[rows] for x in inputs), tuple(y[rows] for y in targets)

    def check_error() -> float:
        given, wanted = part(slice(held_out))
        compared = zip(losses, wanted, _outputs(trainee, given), strict=True)
        return sum(float(ops.mean(loss(*pair))) for loss, *pair in compared)

    before, rng = check_error(), np.random.default_rng(seed)
    trainee.train_on_batch(*part(rng.integers(held_out, len(inputs[0]), BATCH_SIZE)))  # Compiles.
    started = time.monotonic()
    while (spent := (time.monotonic() - started) / seconds) < 1:
        progress.report("Distilling", spent * seconds, seconds)
        trainee.optimizer.learning_rate = LEARNING_RATE * min(10 * spent, 1 - spent)
        trainee.train_on_batch(*part(rng.integers(held_out, len(inputs[0]), BATCH_SIZE)))
    progress.report("Distilling", seconds, seconds)
    if not check_error() < before:
        student.set_weights(small.get_weights())
    return student


def check_seconds(seconds: float) -> None:
    if not 0 < seconds < math.inf:
        raise ArgumentError(f"The time to distill must be above 0 seconds. Received: {seconds!r}")


class Inference(keras.Model):
    """Takes and gives flat tuples, with dropout off and normalisation statistics fixed."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__()
        self.model = model

    def call(self, inputs: Any) -> tuple[Any, ...]:
        given = inputs[0] if len(inputs) == 1 else list(inputs)
        if isinstance(struct := getattr(self.model, "_inputs_struct", None), dict):
            given = keras.tree.pack_sequence_as(struct, list(inputs))
        return tuple(keras.tree.flatten(self.model(given, training=False)))


def _outputs(model: Inference, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    # Given arrays, `predict` and `evaluate` also wait for tf.data's autotuner.
    batches = (
        model.predict_on_batch(tuple(x[at : at + BATCH_SIZE] for x in inputs))
        for at in range(0, len(inputs[0]), BATCH_SIZE)
    )
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def _logit_error(wanted: Any, given: Any) -> Any:
    return ops.var(ops.log(given + 1e-12) - ops.log(wanted + 1e-12), axis=-1)
