"""One small rule for each kind of layer. Importing this package fills the table."""

from kerasurgeon_rl.structure.rules import (
    axes,
    elementwise,
    indexing,
    joins,
    linear,
    normalisation,
    reshaping,
    spatial,
    wrappers,
)

__all__ = [
    "axes",
    "elementwise",
    "indexing",
    "joins",
    "linear",
    "normalisation",
    "reshaping",
    "spatial",
    "wrappers",
]
