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
from kerasurgeon_rl.capture.sensitivity import are_probabilities
from kerasurgeon_rl.dqn.metrics import Row, to_csv
from kerasurgeon_rl.dqn.tensorboard import TensorBoardRows, require_tensorboard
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
        if len(np.unique(self.data.classes().numbers)) < 2:
            raise DataError("Training needs samples of at least two classes.")
        if isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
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
            require_tensorboard()
            callbacks = [*callbacks, TensorBoardRows(self.folder / run_folder.TENSORBOARD)]
        used, held_out = (load_data(part, start, self.preprocess) for part in self.split())
        batches = _Batches(used, used.classes().for_model(start), self.seed)
        total = self.steps or EPOCHS * len(batches)
        machine.keep_freed_memory()
        model = self._compiled(start, used[: 4 * BATCH_SIZE], total)
        tracker, settings = _Tracker(total), {"seed": self.seed, "steps": total}
        with run_folder.claimed(self.folder, settings, self.overwrite), _quick_statistics(model):
            if on_start:
                on_start(self.folder)
            started, epochs = time.monotonic(), -(-total // len(batches))
            watchers = [tracker, *callbacks]
            model.fit(batches, epochs=epochs, verbose=0, shuffle=False, callbacks=watchers)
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
        with self.strategy.scope():
            model = copy_of(start)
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
def _quick_statistics(model: keras.Model) -> Iterator[None]:
    """At Keras's momentum, batch-norm statistics would still be stale when a short fit ends."""
    norms = [n for n in model._flatten_layers() if isinstance(n, keras.layers.BatchNormalization)]
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = min(norm.momentum, 0.9)
    yield
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum


class _Batches(keras.utils.PyDataset):
    def __init__(self, data: Data, labels: np.ndarray, seed: int) -> None:
        super().__init__()
        self._data, self._labels, self._rng = data, labels, np.random.default_rng(seed)
        self.on_epoch_end()

    def __len__(self) -> int:
        return max(len(self._data) // BATCH_SIZE, 1)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = self._order[index * BATCH_SIZE : (index + 1) * BATCH_SIZE]
        return self._data[chosen].samples(), self._labels[chosen]

    def on_epoch_end(self) -> None:
        self._order = self._rng.permutation(len(self._data))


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
