"""Parameters and multiply-accumulates, as they depend on which channels stay."""

import math
from typing import Any, NamedTuple

from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Shape
from kerasurgeon_rl.structure.ledger import Channels

#: MACs are counted at this size along each axis that a model leaves open.
OPEN_SIZE = 224


class Term(NamedTuple):
    """A cost that is `full` at first, and shrinks with the share left of each factor."""

    path: str
    full: int
    factors: list[Channels]


def mac_terms(structure: Structure) -> list[Term]:
    return [
        _term(structure, step.path, kernel, positions)
        for step, uses in structure.ledger.kernel_uses.items()
        for kernel, positions in uses
    ]


def parameter_terms(structure: Structure) -> list[Term]:
    owners = {
        id(weight): (step.path, weight)
        for step in reversed(structure.graph.steps)
        for weight in getattr(step.operation, "weights", ())
    }
    return [_term(structure, path, weight, 1) for path, weight in owners.values()]


def value_terms(structure: Structure) -> list[Term]:
    """The values that each step writes, whose traffic takes time as MACs do."""
    return [
        Term(
            step.path,
            math.prod(size or 1 for size in tensor.shape[1:]),
            list(structure.ledger.carried[tensor].values()),
        )
        for step in structure.graph.steps
        for tensor in step.outputs
    ]


def total(terms: list[Term]) -> int:
    return sum(term.full for term in terms)


def closed(shape: Shape) -> Shape:
    return tuple(OPEN_SIZE if size is None else size for size in shape)


def _term(structure: Structure, path: str, weight: Any, uses: int) -> Term:
    cut = structure.ledger.weights[id(weight)]
    extra = [] if cut.also_shrinks_by is None else [cut.also_shrinks_by]
    return Term(path, uses * math.prod(weight.shape), [*cut.axes.values(), *extra])
