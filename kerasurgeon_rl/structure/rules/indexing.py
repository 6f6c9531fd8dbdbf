"""Operations that pick, repeat or pad positions along an axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from kerasurgeon_rl.structure.ledger import Channels, Cut
from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site, Unsupported

type Function = Callable[[Any], Any]


@built_in("Split ArraySplit", "ops")
def split(site: Site) -> None:
    axis = site.layer.axis % site.rank
    site.pass_through(but=[axis])
    ends = np.cumsum([tensor.shape[axis] or 0 for tensor in site.outputs])
    if axis not in site.cuttable_axes() or ends[-1] != site.inputs[0].shape[axis]:
        return
    parts = np.split(site.channels(axis), ends[:-1])
    for output, part in enumerate(parts):
        site.give(part, axis, output)

    def resplit(cut: Cut) -> Function:
        starts = np.cumsum([cut.width(part) for part in parts[:-1]]).tolist()
        return lambda x: ops.split(x, starts or 1, axis)

    site.call_instead(resplit)


@built_in("GetItem", "ops")
def get_item(site: Site) -> None:
    key = site.step.arguments[0][1]
    key = list(key) if isinstance(key, list | tuple) else [key]
    if not all(map(_is_plain_index, key)):
        raise Unsupported("indexes by an array")
    _index(site, key)


@built_in("Slice", "ops")
def slice_by_size(site: Site) -> None:
    starts = site.step.arguments[0][1]
    if not (isinstance(starts, list | tuple) and all(isinstance(at, int) for at in starts)):
        raise Unsupported("starts at a computed position")
    spans = zip(starts, site.layer.shape, strict=True)
    _index(site, [slice(at or None, None if n in (-1, None) else at + n) for at, n in spans])


@built_in("Take", "ops")
def take(site: Site) -> None:
    indices = site.step.arguments[0][1]
    if len(site.inputs) > 1 or site.layer.axis is None or np.ndim(indices) > 1:
        raise Unsupported("takes computed or nested indices")
    axis = site.layer.axis % site.rank
    indices = ops.convert_to_numpy(indices)
    if indices.ndim == 0:
        _index(site, [slice(None)] * axis + [int(indices)])
    else:
        _gather(site, axis, indices)


@built_in("Roll", "ops")
def roll(site: Site) -> None:
    if not isinstance(site.layer.axis, int):
        if site.layer.axis is None:
            raise Unsupported("rolls the flattened tensor")
        site.pass_through(but=site.layer.axis)
        return
    axis = site.layer.axis % site.rank
    _gather(site, axis, np.roll(np.arange(site.inputs[0].shape[axis] or 0), site.layer.shift))


@built_in("Flip", "ops")
def flip(site: Site) -> None:
    named = range(site.rank) if site.layer.axis is None else np.ravel(site.layer.axis) % site.rank
    for axis in site.cuttable_axes():
        site.give(site.channels(axis)[:: -1 if axis in named else 1], axis)


@built_in("Repeat", "ops")
def repeat(site: Site) -> None:
    if site.layer.axis is None:
        raise Unsupported("flattens its input")
    axis, repeats = site.layer.axis % site.rank, site.layer.repeats
    site.pass_through(but=[axis])
    if isinstance(repeats, int) and axis in site.cuttable_axes():
        site.give(np.repeat(site.channels(axis), repeats), axis)


@built_in("Tile", "ops")
def tile(site: Site) -> None:
    repeats = [1] * site.rank + np.ravel(site.layer.repeats).tolist()
    for axis in site.cuttable_axes():
        site.give(np.tile(site.channels(axis), repeats[axis - site.rank]), axis - site.rank)


@built_in("Pad", "ops")
def pad(site: Site) -> None:
    widths = np.broadcast_to(site.layer.pad_width, (site.rank, 2)).tolist()
    site.pass_through(but=[axis for axis in range(site.rank) if any(widths[axis])])
    if site.layer.mode != "constant":
        return
    # Padded channels have numbers too, so that they go with whatever they are added to.
    margins = {
        axis: [site.ledger.new(width) for width in widths[axis]]
        for axis in site.cuttable_axes()
        if any(widths[axis])
    }
    for axis, (before, after) in margins.items():
        site.give(np.concatenate([before, site.channels(axis), after]), axis)

    def pad_width(cut: Cut) -> dict[str, Any]:
        left = {axis: [cut.width(side) for side in sides] for axis, sides in margins.items()}
        return {"pad_width": [left.get(axis, both) for axis, both in enumerate(widths)]}

    site.configure(pad_width)


def _is_plain_index(entry: Any) -> bool:
    parts = (entry.start, entry.stop, entry.step) if isinstance(entry, slice) else (entry,)
    return all(part is None or part is ... or isinstance(part, int | np.integer) for part in parts)


def _moved(cut: Cut, channels: Channels, picked: np.ndarray) -> list[int]:
    """Where the picked positions that stay are, once the others have gone."""
    stays = cut.stays[channels]
    return (np.cumsum(stays) - 1)[picked[stays[picked]]].tolist()


def _gather(site: Site, axis: int, picked: np.ndarray) -> None:
    site.pass_through(but=[axis])
    if axis in site.cuttable_axes():
        channels = site.channels(axis)
        site.give(channels[picked], axis)
        site.call_instead(lambda cut: lambda x: ops.take(x, _moved(cut, channels, picked), axis))


def _index(site: Site, key: list[Any]) -> None:
    if ... not in key:
        key = [*key, ...]
    gap, spelled_out = key.index(...), sum(entry is not None for entry in key) - 1
    key = [*key[:gap], *[slice(None)] * (site.rank - spelled_out), *key[gap + 1 :]]

    picks = []
    for at, entry in enumerate(key):
        source = sum(earlier is not None for earlier in key[:at])
        target = sum(earlier is None or isinstance(earlier, slice) for earlier in key[:at])
        if entry is None or source not in site.cuttable_axes():
            continue
        channels = site.channels(source)
        picked = np.atleast_1d(np.arange(len(channels))[entry])
        picks.append((at, target, channels, picked))
        if isinstance(entry, slice):
            site.give(channels[picked], target)
        else:
            site.hold(channels[picked], f"{site.name} picks one of them out")

    def reindex(cut: Cut) -> Function:
        new_key, gathers = list(key), []
        for at, target, channels, picked in picks:
            moved = _moved(cut, channels, picked)
            if not isinstance(key[at], slice):
                new_key[at] = moved[0]
            elif moved == list(range(moved[0], moved[-1] + 1)):
                new_key[at] = slice(moved[0], moved[-1] + 1)
            else:
                new_key[at] = slice(None)
                gathers.append((moved, target))

        def index(x: Any) -> Any:
            x = x[tuple(new_key)]
            for moved, axis in gathers:
                x = ops.take(x, moved, axis)
            return x

        return index

    site.call_instead(reindex)
