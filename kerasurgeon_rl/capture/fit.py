"""Capture callbacks inside `model.fit`."""

from collections.abc import Iterable
from typing import Any

import keras

from kerasurgeon_rl.capture.callbacks import LayerCallback
from kerasurgeon_rl.capture.probe import capture_outputs


class CaptureEachEpoch(keras.callbacks.Callback):
    """Runs the same samples through the model after every epoch, so that epochs compare.

    ```python
    moments = ks.Moments("conv1")
    watcher = ks.CaptureEachEpoch(x[:256], [moments])
    model.fit(x, y, epochs=3, callbacks=[watcher])
    watcher.history[moments][-1]["conv1"]["mean"]
    ```
    """

    def __init__(self, samples: Any, callbacks: Iterable[LayerCallback]) -> None:
        super().__init__()
        self._samples = samples
        self.history: dict[LayerCallback, list[dict[str, Any]]] = {each: [] for each in callbacks}

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        capture_outputs(self.model, self._samples, self.history)
        for callback, epochs in self.history.items():
            epochs.append(callback.results)
