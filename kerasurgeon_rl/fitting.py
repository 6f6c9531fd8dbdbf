"""Fine-tuning a classifier with `model.fit`."""

import time
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from kerasurgeon_rl import progress, run_folder
from kerasurgeon_rl.dqn.metrics import Row, to_csv
from kerasurgeon_rl.errors import DataError, OutputError, TrainingError, require_count
from kerasurgeon_rl.evaluation import accuracy_of, check_classes, predictions
from kerasurgeon_rl.files import write_text
from kerasurgeon_rl.io.datasets import Batches, DataLike, load_data
from kerasurgeon_rl.io.models import save_model
from kerasurgeon_rl.selection.sensitivity import are_probabilities

BATCH_SIZE, EPOCHS, LEARNING_RATE, HELD_OUT = 32, 10, 2e-4, 0.1


def fit_classifier(
    model: keras.Model,
    source: DataLike,
    output: Path,
    steps: int | None,
    seed: int,
    callbacks: Sequence[keras.callbacks.Callback],
    preprocess: str | None,
    overwrite: bool,
) -> tuple[int, float, float]:
    """Train in place. Return the steps, their rate, and the accuracy on a tenth kept out."""
    require_count("seed", seed, least=0)
    data, rng = load_data(source, model, preprocess), np.random.default_rng(seed)
    if len(data.classes()) < 2:
        raise DataError("Training needs at least two samples.")
    held_out, used = np.split(rng.permutation(len(data)), [max(1, int(HELD_OUT * len(data)))])
    batches = Batches(data, used, BATCH_SIZE, labelled=True, rng=rng)
    total = EPOCHS * len(batches) if steps is None else steps
    require_count("steps", total)
    outputs = predictions(model, data, used[:BATCH_SIZE])
    check_classes(outputs, data.classes())
    if (output / run_folder.MODEL).exists() and not overwrite:
        raise OutputError(f"{output} holds a finished run. Choose another, or give --overwrite.")

    with model.distribute_strategy.scope():
        rate = keras.optimizers.schedules.CosineDecay(LEARNING_RATE, total)
        model.compile(keras.optimizers.Adam(rate), _loss(outputs), metrics=["accuracy"])
    tracker, started = _Tracker(total), time.monotonic()
    with run_folder.claimed(output, {"seed": seed, "steps": total}, overwrite) as folder:
        epochs = -(-total // len(batches))
        model.fit(batches, epochs=epochs, verbose=0, shuffle=False, callbacks=[tracker, *callbacks])
        speed = tracker.step / (time.monotonic() - started)
        write_text(folder / run_folder.METRICS, to_csv(tracker.rows))
        save_model(model, folder / run_folder.MODEL)
    accuracy = accuracy_of(predictions(model, data, held_out), data.classes()[held_out])
    return tracker.step, speed, accuracy


def _loss(outputs: np.ndarray) -> keras.losses.Loss:
    if outputs.shape[-1] == 1:
        return keras.losses.BinaryCrossentropy(from_logits=outputs.min() < 0 or outputs.max() > 1)
    return keras.losses.SparseCategoricalCrossentropy(from_logits=not are_probabilities(outputs))


class _Tracker(keras.callbacks.Callback):
    def __init__(self, total: int) -> None:
        super().__init__()
        self.step, self._total = 0, total
        self.rows: list[Row] = []

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.step += 1
        progress.report("Training", self.step, self._total)
        if self.step >= self._total:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        if not np.isfinite(logs["loss"]):
            raise TrainingError(f"The loss turned NaN by step {self.step}. Nothing was saved.")
        self.rows.append({"step": self.step, **{k: round(float(v), 5) for k, v in logs.items()}})
