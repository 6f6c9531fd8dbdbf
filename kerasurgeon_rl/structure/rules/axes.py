"""Operations that reorder, add, drop or reduce axes."""

from typing import Any

import numpy as np

from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site


@built_in("Permute")
def permute(site: Site) -> None:
    site.move([0, *site.layer.dims])


@built_in("Transpose", "ops")
def transpose(site: Site) -> None:
    site.move(axis % site.rank for axis in site.layer.axes or reversed(range(site.rank)))


@built_in("Moveaxis", "ops")
def move_axis(site: Site) -> None:
    site.move(np.moveaxis(_numbered(site), site.layer.source, site.layer.destination).shape)


@built_in("Swapaxes", "ops")
def swap_axes(site: Site) -> None:
    site.move(np.swapaxes(_numbered(site), site.layer.axis1, site.layer.axis2).shape)


@built_in("RepeatVector")
def repeat_vector(site: Site) -> None:
    site.move([0, None, 1])


@built_in("ExpandDims", "ops")
def expand_dims(site: Site) -> None:
    rank, sources = len(site.outputs[0].shape), iter(range(site.rank))
    added = _listed(site.layer.axis, rank)
    site.move(None if axis in added else next(sources) for axis in range(rank))


@built_in("Squeeze Unstack", "ops")
def drop_axes(site: Site) -> None:
    dropped = site.layer.axis
    if dropped is None:
        # Named now, so that a layer which is cut to one channel does not lose that axis too.
        dropped = [axis for axis, size in enumerate(site.inputs[0].shape) if size == 1]
        site.configure(lambda _: {"axis": dropped})
    site.move(axis for axis in range(site.rank) if axis not in _listed(dropped, site.rank))


@built_in("Mean Sum Prod Max Amax Min Amin Median Std Var Logsumexp Norm Moments All Any", "ops")
@built_in("Argmax Argmin", "ops")
def reduction(site: Site) -> None:
    named = site.layer.axes if hasattr(site.layer, "axes") else site.layer.axis
    reduced = _listed(named, site.rank)
    if site.layer.keepdims:
        site.pass_through(but=reduced)
    else:
        site.move(axis for axis in range(site.rank) if axis not in reduced)


@built_in("Softmax")
@built_in("Softmax LogSoftmax Sparsemax Cumsum Cumprod Sort", "ops")
def along_an_axis(site: Site) -> None:
    if len(site.outputs[0].shape) == site.rank:
        site.pass_through()
    for axis in _listed(site.layer.axis, site.rank):
        site.hold(site.channels(axis), f"{site.name} mixes them")


def _numbered(site: Site) -> np.ndarray:
    """An empty array whose size along each axis is that axis's number."""
    return np.empty(range(site.rank))


def _listed(axes: Any, rank: int) -> set[int]:
    return set(range(rank)) if axes is None else {int(axis) % rank for axis in np.ravel(axes)}
