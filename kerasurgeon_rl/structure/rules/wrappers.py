"""Layers that wrap another, and leave the channels to its rule."""

from kerasurgeon_rl.structure.graph import Tensor
from kerasurgeon_rl.structure.ledger import Edit
from kerasurgeon_rl.structure.rules.table import built_in, rule_for
from kerasurgeon_rl.structure.site import Site


@built_in("SpectralNormalization")
def spectral_normalisation(site: Site) -> None:
    site.asked |= _delegate(site, site.inputs[0], site.outputs[0]).asked
    kernel = site.layer.kernel
    if (columns := site.ledger.weights[id(kernel)].axes.get(len(kernel.shape) - 1)) is not None:
        site.cut(site.layer.vector_u, 1, columns)


@built_in("TimeDistributed")
def time_distributed(site: Site) -> None:
    carried = site.ledger.carried
    frame, result = (
        Tensor((tensor.shape[0], *tensor.shape[2:]), tensor.dtype)
        for tensor in (site.inputs[0], site.outputs[0])
    )
    carried[frame] = {axis - 1: ids for axis, ids in carried[site.inputs[0]].items() if axis > 1}
    inner = _delegate(site, frame, result, site.inputs[0].shape[1] or 1)
    site.asked |= {(0, axis + 1) for _, axis in inner.asked if axis}
    carried[site.outputs[0]] = {axis + 1: ids for axis, ids in carried.pop(result, {}).items()}
    del carried[frame]
    if (linear := site.ledger.linears.get(site.step)) and linear.axis > 0:
        site.ledger.linears[site.step] = linear._replace(axis=linear.axis + 1)


def _delegate(site: Site, source: Tensor, result: Tensor, repeats: int = 1) -> Site:
    inner = Site(site.step, site.ledger, site.reading)
    inner.layer, inner.inputs, inner.outputs = site.layer.layer, [source], [result]
    inner.repeats = site.repeats * repeats
    rule_for(inner.layer)(inner)

    def inside(edit: Edit) -> Edit:
        return lambda cut: {"layer": edit(cut)}

    edits = site.ledger.config_edits[site.step]
    edits[:] = map(inside, edits)
    return inner
