"""What pruning did to a model's size, speed and answers."""

import statistics
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.evaluation import accuracy_of, decisions, predictions
from kerasurgeon_rl.io.datasets import Data
from kerasurgeon_rl.structure.graph import Shape, as_functional
from kerasurgeon_rl.structure.summary import Summary, inspect

LATENCY_BATCH, COLLAPSED_BELOW = 16, 0.5


@dataclass(frozen=True)
class Figures:
    params: int
    macs: int
    file_bytes: int
    #: The median time for a batch of 16.
    latency_ms: float
    accuracy: float | None


@dataclass(frozen=True)
class Report:
    """`agreement` is the share of `checked` samples, unused so far, that get the same answer."""

    before: Figures
    after: Figures
    agreement: float | None
    checked: int
    held: dict[str, str]
    warning: str | None


def compare(
    original: keras.Model,
    small: keras.Model,
    shapes: list[Shape] | None = None,
    unused: Data | None = None,
    is_agent: bool = False,
) -> Report:
    models = (original, small)
    summaries = [inspect(model, shapes) for model in models]
    agreement, warning = None, None
    accuracies: list[float | None] = [None, None]
    if unused:
        before, after = outputs = [predictions(model, unused) for model in models]
        if before.shape == after.shape:
            agreement = float(np.mean(decisions(before) == decisions(after)))
        with suppress(DataError):  # Pruning needs no labels, so those that do not fit are ignored.
            labels = unused.classes().for_model(original)
            accuracies = [accuracy_of(each, labels) for each in outputs]
    # An agent often has several equally good actions, so it may differ a lot and play as well.
    if agreement is not None and agreement < COLLAPSED_BELOW / (2 if is_agent else 1):
        warning = (
            f"Agreement has collapsed: the small model gives the original's answer on only "
            f"{agreement:.0%} of the samples. Cut less, use --speedup in place of --keep, repair "
            "with more samples, add --distill 60, or fine-tune it with `kst train --init`."
        )
    columns = zip(models, summaries, latencies(models, summaries[0]), accuracies, strict=True)
    figures = [Figures(s.params, s.macs, _file_bytes(m), ms, acc) for m, s, ms, acc in columns]
    checked = 0 if unused is None else len(unused)
    return Report(figures[0], figures[1], agreement, checked, summaries[0].held, warning)


def latencies(
    models: tuple[keras.Model, ...], summary: Summary, seconds: float = 0.1
) -> list[float]:
    """Milliseconds for one batch. The models take turns, so that all meet the same noise."""
    graph = as_functional(models[0])
    arrays = [
        np.zeros((tensor.shape[0] or LATENCY_BATCH, *(size or 1 for size in shape)), tensor.dtype)
        for tensor, shape in zip(graph.inputs, summary.input_shapes, strict=True)
    ]
    batch = arrays[0] if len(arrays) == 1 else keras.tree.pack_sequence_as(graph.input, arrays)
    times: list[list[float]] = [[] for _ in models]
    # The first turn compiles, and is not counted.
    while len(times[0]) < 4 or (sum(times[0][1:]) < seconds and len(times[0]) < 20):
        for model, taken in zip(models, times, strict=True):
            started = time.perf_counter()
            model.predict_on_batch(batch)
            taken.append(time.perf_counter() - started)
    return [1000 * statistics.median(taken[1:]) for taken in times]


def _file_bytes(model: keras.Model) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        return path.stat().st_size
