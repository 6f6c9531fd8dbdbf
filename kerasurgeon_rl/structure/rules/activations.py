"""Telling activations that treat each value alone from those that do not."""

from typing import Any

from keras import activations, layers

from kerasurgeon_rl.structure.site import Site

_NAMES = """linear celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu
log_sigmoid mish relu relu6 selu sigmoid silu soft_shrink softplus softsign sparse_plus
sparse_sigmoid squareplus tanh tanh_shrink"""
_ELEMENTWISE = [getattr(activations, name) for name in _NAMES.split()]
_ALONG_LAST_AXIS = (activations.softmax, activations.log_softmax, activations.sparsemax)
ACTIVATION_LAYERS = (layers.ReLU, layers.LeakyReLU, layers.ELU)


def is_elementwise(activation: Any) -> bool:
    return activation is None or activation in _ELEMENTWISE or type(activation) in ACTIVATION_LAYERS


def hold_what_it_mixes(site: Site) -> None:
    """Call this last in the rule of a layer that has an `activation`."""
    activation, output = site.layer.activation, site.outputs[0]
    if is_elementwise(activation):
        return
    known = activation in _ALONG_LAST_AXIS
    name = getattr(activation, "__name__", type(activation).__name__)
    verdict = "mixes them" if known else "has no surgery rule"
    for axis, channels in site.ledger.carried[output].items():
        if not known or axis == len(output.shape) - 1:
            site.hold(channels, f"the activation {name} of {site.step.path} {verdict}")
