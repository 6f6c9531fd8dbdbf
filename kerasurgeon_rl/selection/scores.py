"""Applying a layer-by-layer criterion to a whole model."""

from collections.abc import Callable, Collection, Mapping

import keras
import numpy as np

from kerasurgeon_rl.capture.callbacks import RunningMax
from kerasurgeon_rl.capture.probe import capture_steps
from kerasurgeon_rl.errors import ArgumentError, DataError
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.selection import criteria
from kerasurgeon_rl.selection.activated import activated
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Step

#: Given a layer and the maximum of its activations over the samples, channels last.
type Criterion = Callable[[keras.Layer, np.ndarray], np.ndarray]


def makers_to_score(structure: Structure, fresh: Collection[Step]) -> list[Step]:
    cuttable = {path for group in structure.groups for path in group.layers}
    return [step for step in structure.ledger.made if step.path in cuttable and step not in fresh]


def peak_maps(structure: Structure, makers: list[Step], samples: Samples) -> dict[Step, np.ndarray]:
    """The maximum over the samples of each maker's activated output, channels last."""
    if not makers:
        return {}
    taps = {str(index): activated(structure, maker) for index, maker in enumerate(makers)}
    peaks = RunningMax(taps)
    capture_steps(structure.graph, samples, [peaks], taps)
    maps = {}
    for maker, (name, tap) in zip(makers, taps.items(), strict=True):
        if not np.isfinite(peaks.results[name]).all():
            raise DataError(f"The output of {tap.path} is NaN or infinite on these samples.")
        axis = max(structure.ledger.carried[tap.outputs[0]]) - 1
        maps[maker] = np.moveaxis(peaks.results[name], axis, -1)
    return maps


def entropy_or_l1(layer: keras.Layer, maps: np.ndarray) -> np.ndarray:
    """A map of one position has no entropy, so there the size of the weights breaks the tie."""
    if maps.size > maps.shape[-1] or not hasattr(layer, "kernel"):
        return criteria.entropy(maps)
    sizes = criteria.l1(layer)
    return 1e-9 * sizes / (sizes.max() or 1)


def bond_scores(structure: Structure, by_maker: Mapping[Step, np.ndarray]) -> np.ndarray:
    """The mean score of the channels in each bond."""
    totals, counts = np.zeros((2, len(structure.is_held)))
    for maker, given in by_maker.items():
        bonds = structure.bond[structure.ledger.made[maker]]
        scores = np.asarray(given, np.float64)
        if scores.shape != bonds.shape or not np.isfinite(scores).all():
            raise ArgumentError(
                f"The criterion must give {len(bonds)} finite scores for {maker.path}. "
                f"Received: {given!r:.80}"
            )
        np.add.at(totals, bonds, scores)
        np.add.at(counts, bonds, 1)
    return totals / np.maximum(counts, 1)
