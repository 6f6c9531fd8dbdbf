"""What a cut keeps."""

from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure

from kerasurgeon_rl.errors import ArgumentError, suggestion
from kerasurgeon_rl.pictures.figures import DROPPED, KEPT, literal, panels
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.selection.criteria import entropy
from kerasurgeon_rl.selection.scores import peak_maps
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.summary import inspect
from kerasurgeon_rl.surgery.resolve import resolve

MOST_KERNELS, _MOST_NAMES = 256, 60


def plot_kernels(model: keras.Model, samples: Any, plan: Plan, layer: str) -> Figure:
    """Each kernel's maximum over the samples, by falling entropy. Those that go are grey."""
    checked = Samples(model, samples)
    structure = Structure(model, checked.shapes)
    makers = {step.path: step for step in structure.ledger.made if len(step.outputs[0].shape) == 4}
    if layer not in makers:
        raise ArgumentError(f"{layer!r} is not a 2-D convolution.{suggestion(layer, makers)}")
    channels = structure.ledger.made[makers[layer]]
    if len(channels) > MOST_KERNELS:
        raise ArgumentError(f"{layer} has {len(channels)} kernels; a picture holds {MOST_KERNELS}.")
    stays = resolve(structure, plan)[0].stays[channels]
    maps = peak_maps(structure, [makers[layer]], checked)[makers[layer]]
    bits = entropy(maps)
    figure, axes = panels(len(bits), 8, (1.15, 1.35))
    for panel, kernel in zip(axes, np.argsort(-bits, kind="stable"), strict=True):
        panel.imshow(maps[..., kernel], cmap="viridis" if stays[kernel] else "gray")
        colour = KEPT if stays[kernel] else "0.45"
        panel.set_title(f"{kernel}: {bits[kernel]:.2f} bits", fontsize=8, color=colour)
        panel.set_axis_off()
    figure.suptitle(f"{literal(layer)}: kept kernels in colour, dropped ones in grey")
    return figure


def plot_widths(before: keras.Model, after: keras.Model) -> Figure:
    """The width of each convolution and dense layer, before and after a cut."""
    old, new = (
        {s.name: s.width or 0 for s in inspect(m).layers if s.macs} for m in (before, after)
    )
    places = np.arange(len(old))
    figure, (panel,) = panels(1, 1, (min(3 + 0.16 * len(old), 12), 3.8))
    panel.bar(places, list(old.values()), color=DROPPED, label="before")
    panel.bar(places, [new.get(name, 0) for name in old], color=KEPT, label="after")
    if len(old) <= _MOST_NAMES:
        panel.set_xticks(places, [literal(name) for name in old], rotation=90, fontsize=7)
    panel.set(xlabel="layer", ylabel="channels")
    panel.legend()
    return figure
