"""Flatten and reshape, which is also how pixel and channel shuffles are written."""

import math
from collections.abc import Sequence

import numpy as np

from kerasurgeon_rl.structure.graph import Shape
from kerasurgeon_rl.structure.ledger import Channels, Cut
from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site


@built_in("Flatten")
def flatten(site: Site) -> None:
    order = list(range(site.rank))
    if site.layer.data_format == "channels_first":
        order = [0, *order[2:], 1]
    _follow(site, order)


@built_in("Reshape")
def reshape_layer(site: Site) -> None:
    _follow(site, range(site.rank))
    site.configure(lambda cut: {"target_shape": _resized(site, cut, site.layer.target_shape)})


@built_in("Reshape", "ops")
def reshape(site: Site) -> None:
    _follow(site, range(site.rank))
    site.configure(lambda cut: {"newshape": _resized(site, cut, site.layer.newshape)})


@built_in("BroadcastTo", "ops")
def broadcast_to(site: Site) -> None:
    for axis in site.cuttable_axes():
        site.give(site.channels(axis), axis - site.rank)
    site.configure(lambda cut: {"shape": _resized(site, cut, site.layer.shape)})


def _resized(site: Site, cut: Cut, sizes: Sequence[int | None]) -> tuple[int | None, ...]:
    carried = site.ledger.carried[site.outputs[0]]
    first = len(site.outputs[0].shape) - len(sizes)
    return tuple(
        cut.width(carried[axis]) if axis in carried and size not in (-1, None) else size
        for axis, size in enumerate(sizes, first)
    )


def _follow(site: Site, order: Sequence[int]) -> None:
    before = tuple(site.inputs[0].shape[axis] for axis in order)
    after = site.outputs[0].shape
    for source in site.cuttable_axes():
        taken = site.ledger.carried[site.outputs[0]]
        axis, channels = order.index(source), site.channels(source)
        options = [option for option in _landing_axes(before, axis, after) if option not in taken]
        if not options:
            site.hold(channels, f"{site.name} spreads them over an axis of unknown size")
            continue
        target = options[min(site.reading, len(options) - 1)]
        landed = _landed(site, channels, _stride(before, axis), after, target)
        site.give(landed, target)
        if len(options) > 1:
            site.ledger.readings[site.step] = (len(options), landed)


def _stride(shape: Shape, axis: int) -> int | None:
    return _size(shape[axis + 1 :])


def _size(sizes: Shape) -> int | None:
    return None if None in sizes else math.prod(size or 0 for size in sizes)


def _landing_axes(before: Shape, axis: int, after: Shape) -> list[int]:
    """The axes of the result along which the channels vary, those that take most of them first."""
    stride, width = _stride(before, axis), before[axis] or 0
    if stride is None:
        ahead = _size(before[1:axis])
        return [
            at
            for at in range(1, len(after))
            if ahead and after[at] == width and _size(after[1:at]) == ahead
        ][:1]
    overlaps = {}
    for at in range(1, len(after)):
        if (step := _stride(after, at)) and (size := after[at]):
            overlaps[at] = min(stride * width, step * size) / max(stride, step)
    return sorted((at for at in overlaps if overlaps[at] > 1), key=lambda at: (-overlaps[at], -at))


def _landed(site: Site, channels: Channels, stride: int | None, after: Shape, at: int) -> Channels:
    """The channels along one axis of the result. Those that share a position on it are tied."""
    step, size = _stride(after, at), after[at] or 0
    if stride is None or step is None:
        return channels
    shared = math.gcd(stride, step)
    stride, step = stride // shared, step // shared
    period = math.lcm(stride * len(channels), step * size)
    block = np.resize(np.repeat(channels, stride), period).reshape(-1, size, step)
    landed = block.max(axis=(0, 2))
    if (block != landed[:, None]).any():
        site.tie(landed[:, None], block)
    return landed
