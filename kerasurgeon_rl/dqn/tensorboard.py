"""Rows of metrics as TensorBoard scalars, by step."""

from importlib.util import find_spec
from pathlib import Path

import keras
import tensorflow as tf

from kerasurgeon_rl import run_folder
from kerasurgeon_rl.errors import ArgumentError


class TensorBoardRows(keras.callbacks.Callback):
    def __init__(self, run: Path) -> None:
        super().__init__()
        if find_spec("tensorboard") is None:
            raise ArgumentError("TensorBoard logs need the package: pip install tensorboard")
        self._folder = run / run_folder.TENSORBOARD

    def on_train_begin(self, logs: object = None) -> None:
        self._writer = tf.summary.create_file_writer(str(self._folder))

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        with self._writer.as_default(step=int(logs.get("step", epoch))):
            for name in logs.keys() - {"step"}:
                tf.summary.scalar(name, logs[name])
        self._writer.flush()
