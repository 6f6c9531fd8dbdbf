"""Operations on one tensor that treat each value alone."""

from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.structure.graph import Entry
from kerasurgeon_rl.structure.ledger import Cut
from kerasurgeon_rl.structure.rules.activations import hold_what_it_mixes
from kerasurgeon_rl.structure.rules.table import built_in, surgery_rule
from kerasurgeon_rl.structure.site import Site, Unsupported


@built_in("""ReLU LeakyReLU ELU Identity ActivityRegularization GaussianNoise GaussianDropout
    SpatialDropout#D""")
@built_in(
    """Absolute Abs Fabs Arccos Arccosh Arcsin Arcsinh Arctan Arctanh Array Cbrt Ceil Copy Cos Cosh
    Exp Exp2 Expm1 Floor Isfinite Isinf Isnan Log Log10 Log1p Log2 LogicalNot NanToNum Negative
    OnesLike ZerosLike Reciprocal Round Sign Sin Sinh Sqrt Square Tan Tanh Trunc Relu Relu6 Sigmoid
    SparseSigmoid Softplus Softsign SoftShrink SparsePlus Silu Squareplus LogSigmoid LeakyRelu
    HardSigmoid HardSilu Elu Selu Gelu Celu TanhShrink HardTanh HardShrink Threshold StopGradient
    Cast SaturateCast ConvertToTensor Rsqrt Erf Erfc Erfinv""",
    "ops",
)
@built_in("ReLU Mish", "activations")
@built_in("StochasticDepth", "applications")
def each_value_alone(site: Site) -> None:
    site.pass_through()


@built_in("Activation")
def activation(site: Site) -> None:
    site.pass_through()
    hold_what_it_mixes(site)


@built_in("Dropout AlphaDropout")
def dropout(site: Site) -> None:
    site.pass_through()
    if noise_shape := site.layer.noise_shape:
        axes = range(site.rank - len(noise_shape), site.rank)
        sized = [(size, site.channels(axis)) for size, axis in zip(noise_shape, axes, strict=True)]
        site.configure(
            lambda cut: {"noise_shape": [cut.width(c) if n == len(c) else n for n, c in sized]}
        )


@built_in("PReLU")
def prelu(site: Site) -> None:
    site.pass_through()
    for axis, size in enumerate(site.layer.alpha.shape):
        if size > 1:
            site.cut(site.layer.alpha, axis, site.channels(axis + 1))


@built_in("LayerScale", "applications")
def layer_scale(site: Site) -> None:
    site.pass_through()
    channels = site.channels(-1)
    site.cut(site.layer.gamma, 0, channels)
    site.configure(lambda cut: {"projection_dim": cut.width(channels)})


@built_in("Rescaling")
def rescaling(site: Site) -> None:
    if np.ndim(site.layer.scale) and keras.config.image_data_format() == "channels_first":
        raise Unsupported("reads its scales by a global setting")
    _with_constants(site, "scale", "offset")


@built_in("Clip", "ops")
def clip(site: Site) -> None:
    _with_constants(site, "x_min", "x_max")


@surgery_rule(Entry)
def nested_model_input(site: Site) -> None:
    site.pass_through()
    # A nested model that is called twice declares one shape for both calls.
    for axis, size in enumerate(site.layer.declared.shape):
        if axis and size:
            site.ledger.share((id(site.layer.declared), axis), site.channels(axis), site.step.path)


def cut_constant(cut: Cut, constant: Any, carried: dict[int, np.ndarray], rank: int) -> Any:
    """What is left of an array that is broadcast against a tensor of this rank."""
    if np.ndim(constant) == 0:
        return constant
    array = keras.ops.convert_to_numpy(constant)
    for axis, channels in carried.items():
        if rank - axis <= array.ndim and array.shape[axis - rank] > 1:
            array = array.take(cut.positions(channels), axis - rank)
    return array.tolist() if isinstance(constant, list | tuple) else array


def _with_constants(site: Site, *keys: str) -> None:
    constants = {key: getattr(site.layer, key) for key in keys}
    if any(isinstance(constant, keras.KerasTensor) for constant in constants.values()):
        raise Unsupported("has a computed setting")
    site.pass_through()
    carried = site.ledger.carried[site.outputs[0]]
    site.configure(
        lambda cut: {key: cut_constant(cut, c, carried, site.rank) for key, c in constants.items()}
    )
