"""Normalisation. Across channels it takes its statistics from those that are left."""

from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.errors import PlanError
from kerasurgeon_rl.structure.ledger import Cut
from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site, Unsupported


@built_in("BatchNormalization LayerNormalization RMSNormalization")
def with_weights_along_its_axes(site: Site) -> None:
    site.pass_through()
    for index, axis in enumerate(np.atleast_1d(site.layer.axis)):
        site.tie_calls(site.channels(axis), index)
        for weight in site.layer.weights:
            site.cut(weight, index, site.channels(axis))


@built_in("UnitNormalization")
@built_in("Normalize RMSNorm LayerNorm", "ops")
def without_weights(site: Site) -> None:
    if sum(leaf is not None for leaf in keras.tree.flatten(site.step.arguments)) > 1:
        raise Unsupported("is given its own scale")
    site.pass_through()


@built_in("GroupNormalization")
def group_normalisation(site: Site) -> None:
    with_weights_along_its_axes(site)
    channels = site.channels(site.layer.axis)
    groups = channels.reshape(site.layer.groups, -1) if site.layer.groups > 0 else channels[:, None]
    if groups.shape[1] > 1:
        site.ledger.balances.append(groups)

    def groups_left(cut: Cut) -> dict[str, int]:
        counts = [cut.width(group) for group in groups]
        if len(set(counts) - {0}) > 1:
            raise PlanError(
                f"Each group of {site.step.path} must keep as many channels as the others, or go "
                f"whole. The plan leaves them {counts}."
            )
        return {"groups": int(np.count_nonzero(counts))}

    site.configure(groups_left)


@built_in("Normalization")
def fixed_normalisation(site: Site) -> None:
    layer = site.layer
    site.pass_through()
    along = [site.channels(axis) for axis in sorted(axis % site.rank for axis in layer.axis)]
    for index, channels in enumerate(along):
        site.tie_calls(channels, index)
        if layer.input_mean is None:
            site.cut(layer.adapt_mean, index, channels)
            site.cut(layer.adapt_variance, index, channels)

    def left(cut: Cut, statistic: Any) -> Any:
        whole = np.broadcast_to(keras.ops.convert_to_numpy(statistic), [len(c) for c in along])
        return whole[np.ix_(*map(cut.positions, along))].tolist()

    if layer.input_mean is not None and along:
        given = {"mean": layer.input_mean, "variance": layer.input_variance}
        site.configure(lambda cut: {key: left(cut, value) for key, value in given.items()})
