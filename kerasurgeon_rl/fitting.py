"""Fine-tuning a classifier with `model.fit`."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from kerasurgeon_rl import machine, progress, run_folder
from kerasurgeon_rl.batch_norms import align_statistics, quick_statistics
from kerasurgeon_rl.capture.sensitivity import are_probabilities
from kerasurgeon_rl.dqn.metrics import Row, to_csv
from kerasurgeon_rl.dqn.strategy import is_cluster
from kerasurgeon_rl.dqn.tensorboard import TensorBoardRows
from kerasurgeon_rl.errors import DataError, OutputError, TrainingError, require_count
from kerasurgeon_rl.evaluation import accuracy_of, predictions
from kerasurgeon_rl.files import write_text
from kerasurgeon_rl.io.datasets import Data, load_data
from kerasurgeon_rl.io.models import save_model
from kerasurgeon_rl.run_folder import Run
from kerasurgeon_rl.surgery.transplant import copy_of

BATCH_SIZE, EPOCHS, HELD_OUT = 32, 10, 0.1
# The peak learning rates for a model that starts out all right, and for one that is all wrong.
RATES = (2e-4, 4e-3)


@dataclass(frozen=True)
class Fitter:
    """Checks its settings when it is made, so that nothing is refused after work has begun."""

    data: Data
    folder: Path
    steps: int | None
    seed: int
    strategy: tf.distribute.Strategy
    preprocess: str | None
    overwrite: bool

    def __post_init__(self) -> None:
        require_count("seed", self.seed, least=0)
        require_count("steps", 1 if self.steps is None else self.steps)
        self.data.classes().require_several("Training")
        if not self.strategy:
            raise TrainingError("Training a classifier needs KERAS_BACKEND=tensorflow.")
        if is_cluster(self.strategy):
            raise TrainingError("A classifier trains on one machine. Unset TF_CONFIG.")
        run_folder.check_usable(self.folder)
        if (self.folder / run_folder.MODEL).exists() and not self.overwrite:
            raise OutputError(f"{self.folder} holds a run. Choose another, or give --overwrite.")

    def split(self) -> tuple[Data, Data]:
        """The part that may be used, and the part that is only scored."""
        data, held_out = self.data.shuffled(self.seed), max(1, int(HELD_OUT * len(self.data)))
        return data[held_out:], data[:held_out]

    def run(
        self,
        start: keras.Model,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        tensorboard: bool = False,
        on_start: Callable[[Path], None] | None = None,
    ) -> Run:
        """Train a copy of `start`."""
        if tensorboard:
            callbacks = [*callbacks, TensorBoardRows(self.folder)]
        used, held_out = (load_data(part, start, self.preprocess) for part in self.split())
        labels, epoch = used.classes().for_model(start), _steps_in_epoch(used)
        total = self.steps or EPOCHS * epoch
        machine.keep_freed_memory()
        model = self._compiled(start, used[: 4 * BATCH_SIZE], total)
        tracker, settings = _Tracker(total), {"seed": self.seed, "steps": total}
        with (
            run_folder.claimed(self.folder, settings, self.overwrite),
            quick_statistics(model),
            _endless_batches(used, labels, self.seed) as batches,
        ):
            if on_start:
                on_start(self.folder)
            started = time.monotonic()
            model.fit(
                batches,
                epochs=-(-total // epoch),
                steps_per_epoch=epoch,
                callbacks=[tracker, *callbacks],
                shuffle=False,
                verbose=0,
            )
            speed = tracker.step / (time.monotonic() - started)
            write_text(self.folder / run_folder.METRICS, to_csv(tracker.rows))
        # A copy has neither the optimizer's state nor variables that are tied to the strategy.
        model = copy_of(model)
        save_model(model, self.folder / run_folder.MODEL)
        accuracy = accuracy_of(predictions(model, held_out), held_out.classes().for_model(model))
        return Run(model, self.folder, tracker.step, speed, accuracy=accuracy)

    def _compiled(self, start: keras.Model, few: Data, steps: int) -> keras.Model:
        outputs = predictions(start, few)
        peak = np.interp(1 - accuracy_of(outputs, few.classes().for_model(start)), (0, 1), RATES)
        warm_up = steps // 10
        align_statistics(aligned := copy_of(start), few.samples())
        with self.strategy.scope():
            model = copy_of(aligned)
            rate = keras.optimizers.schedules.CosineDecay(
                peak / 10, steps - warm_up, warmup_target=peak, warmup_steps=warm_up
            )
            model.compile(keras.optimizers.Adam(rate), _loss(outputs), metrics=["accuracy"])
        model.class_names = getattr(start, "class_names", None) or few.classes().names
        return model


def _loss(outputs: np.ndarray) -> keras.losses.Loss:
    if outputs.shape[-1] == 1:
        return keras.losses.BinaryCrossentropy(from_logits=outputs.min() < 0 or outputs.max() > 1)
    return keras.losses.SparseCategoricalCrossentropy(from_logits=not are_probabilities(outputs))


@contextmanager
def _endless_batches(data: Data, labels: np.ndarray, seed: int) -> Iterator[tf.data.Dataset]:
    rng, failures = np.random.default_rng(seed), []

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        try:
            while True:
                order = rng.permutation(len(data))
                for at in range(0, _steps_in_epoch(data) * BATCH_SIZE, BATCH_SIZE):
                    chosen = order[at : at + BATCH_SIZE]
                    yield data[chosen].samples(), labels[chosen]
        except DataError as error:
            failures.append(error)
            raise

    first, stream = next(batches()), batches()

    @tf.autograph.experimental.do_not_convert
    def fetch(_: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # `from_generator` would print a traceback when its iterator is collected.
        fetched = tf.numpy_function(lambda: next(stream), [], [a.dtype for a in first])
        pairs = zip(fetched, first, strict=True)
        return tuple(tf.ensure_shape(tensor, (None, *a.shape[1:])) for tensor, a in pairs)

    options = tf.data.Options()
    # Closing an autotuned iterator waits for the tuner's next turn, up to as long as the fit took.
    options.autotune.enabled = False
    try:
        yield tf.data.Dataset.counter().map(fetch).with_options(options)
    except tf.errors.OpError:
        if failures:  # TensorFlow has buried it in an error of its own.
            raise failures[0] from None
        raise


def _steps_in_epoch(data: Data) -> int:
    return max(len(data) // BATCH_SIZE, 1)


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
