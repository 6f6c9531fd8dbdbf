"""Convolutions and dense layers, which make channels and use them up."""

import numpy as np

from kerasurgeon_rl.errors import PlanError
from kerasurgeon_rl.structure.ledger import Channels, Cut, Linear
from kerasurgeon_rl.structure.rules.activations import hold_what_it_mixes
from kerasurgeon_rl.structure.rules.table import built_in
from kerasurgeon_rl.structure.site import Site


@built_in("Dense")
def dense(site: Site) -> None:
    site.pass_through(but=[-1])
    _full_kernel(site, "units", in_axis=0, out_axis=1)


@built_in("Conv#D")
def convolution(site: Site) -> None:
    if site.layer.groups == 1:
        _full_kernel(site, "filters", in_axis=-2, out_axis=-1)
    elif site.layer.kernel.shape[-2] == 1:
        _one_input_per_group(site)
    else:
        _grouped(site)


@built_in("Conv#DTranspose")
def transposed_convolution(site: Site) -> None:
    _full_kernel(site, "filters", in_axis=-1, out_axis=-2)


@built_in("DepthwiseConv#D")
def depthwise_convolution(site: Site) -> None:
    inputs = site.channels(site.channel_axis)
    outputs = np.repeat(inputs, site.layer.depth_multiplier)
    site.give(outputs, site.channel_axis)
    site.cut(site.layer.kernel, -2, inputs)
    _finish(site, [site.layer.kernel], inputs, outputs, mixes=False)


@built_in("SeparableConv#D")
def separable_convolution(site: Site) -> None:
    layer = site.layer
    inputs, outputs = site.channels(site.channel_axis), site.new_channels(site.channel_axis)
    site.cut(layer.depthwise_kernel, -2, inputs)
    site.cut(layer.pointwise_kernel, -2, np.repeat(inputs, layer.depth_multiplier))
    site.cut(layer.pointwise_kernel, -1, outputs)
    site.configure(lambda cut: {"filters": cut.width(outputs)})
    _finish(site, [layer.depthwise_kernel, layer.pointwise_kernel], inputs, outputs)


def _full_kernel(site: Site, width_key: str, in_axis: int, out_axis: int) -> None:
    inputs, outputs = site.channels(site.channel_axis), site.new_channels(site.channel_axis)
    site.cut(site.layer.kernel, in_axis, inputs)
    site.cut(site.layer.kernel, out_axis, outputs)
    site.configure(lambda cut: {width_key: cut.width(outputs)})
    _finish(site, [site.layer.kernel], inputs, outputs)


def _one_input_per_group(site: Site) -> None:
    inputs = site.channels(site.channel_axis)
    outputs = np.repeat(inputs, site.layer.filters // len(inputs))
    site.give(outputs, site.channel_axis)
    site.cut(site.layer.kernel, -1, outputs)
    site.configure(lambda cut: {"filters": cut.width(outputs), "groups": cut.width(inputs)})
    _finish(site, [site.layer.kernel], inputs, outputs, mixes=False)


def _grouped(site: Site) -> None:
    layer = site.layer
    inputs, outputs = site.channels(site.channel_axis), site.new_channels(site.channel_axis)
    ins, outs = inputs.reshape(layer.groups, -1), outputs.reshape(layer.groups, -1)

    def groups_left(cut: Cut) -> np.ndarray:
        counts = np.stack([cut.stays[ins].sum(axis=1), cut.stays[outs].sum(axis=1)], axis=1)
        left = counts.any(axis=1)
        if not counts[left].all() or np.ptp(counts[left], axis=0).any():
            raise PlanError(
                f"Each group of {site.step.path} must keep as many channels as the others, or go "
                f"whole. The plan leaves them {counts[:, 0].tolist()} inputs and "
                f"{counts[:, 1].tolist()} outputs."
            )
        return np.flatnonzero(left)

    def cut_kernel(cut: Cut, kernel: np.ndarray) -> np.ndarray:
        parts = np.split(kernel, layer.groups, axis=-1)
        kept = [
            parts[group][..., cut.positions(ins[group]), :][..., cut.positions(outs[group])]
            for group in groups_left(cut)
        ]
        return np.concatenate(kept, axis=-1)

    site.tie_calls(inputs)
    site.cut(layer.kernel, -1, outputs)
    weight = site.ledger.weights[id(layer.kernel)]
    weight.custom = cut_kernel
    if outs.shape[1] == 1:
        site.ledger.bundles.append(np.hstack([ins, outs]))
    else:
        site.ledger.balances += [ins, outs]
        weight.also_shrinks_by = inputs
    site.configure(lambda cut: {"filters": cut.width(outputs), "groups": len(groups_left(cut))})
    _finish(site, [layer.kernel], inputs, outputs)


def _finish(
    site: Site, kernels: list[object], inputs: Channels, outputs: Channels, mixes: bool = True
) -> None:
    site.cut(site.layer.bias, 0, outputs)
    site.ledger.linears[site.step] = Linear(site.layer, site.channel_axis, inputs, outputs, mixes)
    transposed = type(site.layer).__name__.endswith("Transpose")
    applied_over = site.inputs[0] if transposed else site.outputs[0]
    for kernel in kernels:
        site.count_macs(kernel, applied_over.shape, site.channel_axis)
    hold_what_it_mixes(site)
