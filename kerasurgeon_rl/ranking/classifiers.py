"""Measuring classifiers against labelled data, by how well their features separate its classes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.callbacks import OutputSamples
from kerasurgeon_rl.capture.probe import capture_outputs
from kerasurgeon_rl.errors import SurgeonError
from kerasurgeon_rl.io.datasets import Data, load_data
from kerasurgeon_rl.io.models import as_model
from kerasurgeon_rl.ranking.places import Scored
from kerasurgeon_rl.ranking.sources import Source
from kerasurgeon_rl.ranking.transferability import SCORES
from kerasurgeon_rl.ranking.width import Keep, chosen_keep, convolution_outputs
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.head import find_head
from kerasurgeon_rl.surgery.transplant import prune_and_transplant

_MODELS_IN_MEMORY = 4


def measured_classifiers(
    sources: list[Source], target: Data, keep: Keep, score: str, seed: int, preprocess: str | None
) -> Iterator[tuple[Scored, keras.Model]]:
    """Each source's place, and the source itself once it is cut and repaired for the target."""
    labels = target.classes()
    labels.require_several("Ranking")

    @lru_cache(_MODELS_IN_MEMORY)
    def opened(source: Source) -> tuple[keras.Model, Data]:
        model = as_model(source.model)
        try:
            data = load_data(target, model, preprocess)
            find_head(Structure(model, [data[:1].samples().shape[1:]]), None)
        except SurgeonError as error:
            raise type(error)(f"The source {source.label} does not fit. {error}") from error
        return model, data

    for source in reversed(sources):  # A bad one is refused at once.
        opened(source)
    for source in progress.track(sources, "Ranking"):
        model, data = opened(source)
        samples = data.samples()
        with progress.muted():
            share, note = chosen_keep(keep, model, samples, source.label)
            plan = KernelSelector(share, seed=seed).select(model, samples, labels.count)
            small = prune_and_transplant(model, plan, samples)
            features = features_of(small, samples)
        small.class_names = labels.names
        if silent := bool((features[-1] == features[-1][0]).all()):
            note = "silent: its deepest features are the same for every sample"
        value = SCORES[score](np.hstack(features), labels.numbers)
        place = Scored(
            name=source.label,
            keep=share,
            silent=silent,
            note=note,
            plan=plan,
            source=source,
            score=value,
        )
        yield place, small


def features_of(model: keras.Model, samples: np.ndarray) -> list[np.ndarray]:
    """Each convolution's mean activations, centred and brought to one scale.

    Fine-tuning can draw on every layer, and the last alone predicts its result poorly.
    """
    layers = convolution_outputs(model, samples, model.name)
    first = any(
        getattr(each, "data_format", "") == "channels_first" for each in model._flatten_layers()
    )
    means = (_MeansOfFirstAxis if first else _MeansOfLastAxis)(layers, len(samples))
    capture_outputs(model, samples, [means])
    centred = (values - values.mean(axis=0, dtype=float) for values in means.results.values())
    return [values / (values.std() or 1) for values in centred]


class _MeansOfLastAxis(OutputSamples):
    @staticmethod
    def reduce(outputs: Any) -> Any:
        return ops.mean(ops.cast(outputs, "float32"), tuple(range(1, len(outputs.shape) - 1)))


class _MeansOfFirstAxis(OutputSamples):
    @staticmethod
    def reduce(outputs: Any) -> Any:
        return _MeansOfLastAxis.reduce(ops.moveaxis(outputs, 1, -1))
