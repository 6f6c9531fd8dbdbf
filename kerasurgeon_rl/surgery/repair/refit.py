"""Refitting one layer of the small model, so that it gives what the original's gives."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kerasurgeon_rl.structure.execution import Pass, as_array
from kerasurgeon_rl.structure.graph import Step
from kerasurgeon_rl.surgery.rebuild import Rebuild
from kerasurgeon_rl.surgery.repair.aims import Aim, affine
from kerasurgeon_rl.surgery.repair.least_squares import Problem, corrections
from kerasurgeon_rl.surgery.repair.matrices import MatrixForm
from kerasurgeon_rl.surgery.repair.merging import merger

# One batch on its way through the original and through the small model.
type Twins = tuple[Pass, Pass]
_ROWS_PER_FEATURE, _FEWEST_ROWS, _MOST_VALUES = 64, 16_384, 2**26


class _Rows(NamedTuple):
    """What the small layer reads at some positions, and the sums before the activation there."""

    features: np.ndarray
    original: np.ndarray
    actual: np.ndarray


class Refit:
    def __init__(self, rebuild: Rebuild, step: Step, aim: Aim, rng: np.random.Generator) -> None:
        self._step, self._aim, self._rng = step, aim, rng
        linear, layer = rebuild.structure.ledger.linears[step], rebuild.steps[step].operation
        while hasattr(layer, "layer"):
            layer = layer.layer
        self._axis = linear.axis % len(step.outputs[0].shape)
        self._old, self._new = MatrixForm(linear.layer, linear.axis), MatrixForm(layer, linear.axis)
        self._kept = rebuild.cut.positions(linear.outputs)
        self._norm = rebuild.steps[aim.norm].operation if aim.norm else None
        self._affine = affine(aim.norm.operation if aim.norm else None, len(linear.outputs))

    def run(
        self, fit: Sequence[Twins], check: Sequence[Twins], merge: bool, metric: np.ndarray | None
    ) -> None:
        groups, features, _ = self._new.weights.shape
        count = max(_ROWS_PER_FEATURE * features, _FEWEST_ROWS)
        count = min(count, max(_MOST_VALUES // max(groups * features, len(self._affine[0])), 1024))
        parts = self._rows(fit, count), self._rows(check, count // 4)
        aims = [rows.original[:, self._kept] for rows in parts]
        if merge:
            merged = merger(parts[0].original, self._kept, metric, self._aim.rectified)
            aims = [merged(rows.original) for rows in parts]
        bias, norm = self._new.layer.bias, self._norm
        problems = self._problem(parts[0], aims[0]), self._problem(parts[1], aims[1])
        change, shift = corrections(*problems, intercept=bias is not None or norm is not None)
        if not (np.isfinite(change).all() and np.isfinite(shift).all()):
            return
        self._new.assign(self._new.weights + change)
        if bias is not None:
            bias.assign(as_array(bias) + shift.ravel())
        elif norm is not None:
            norm.moving_mean.assign(as_array(norm.moving_mean) - shift.ravel())

    def _problem(self, rows: _Rows, wanted: np.ndarray) -> Problem:
        # A channel that its normalisation has switched off cannot make up for anything.
        scale = self._affine[0][self._kept]
        per_unit = scale / (scale**2 + 1e-4 * np.median(scale**2) + 1e-30)
        side = np.sign(scale) * ((wanted <= 0) & self._aim.rectified)
        arrays = ((wanted - rows.actual) * per_unit, -rows.actual * per_unit, side)
        by_group = (a.reshape(len(a), len(rows.features), -1).swapaxes(0, 1) for a in arrays)
        return Problem(rows.features, *by_group)

    def _rows(self, batches: Sequence[Twins], count: int) -> _Rows:
        parts = [self._rows_of(twins, -(-count // len(batches))) for twins in batches]
        return _Rows(*(np.concatenate(arrays, axis=-2) for arrays in zip(*parts, strict=True)))

    def _rows_of(self, twins: Twins, wanted: int) -> _Rows:
        source, (old, new) = self._step.inputs[0], twins
        sizes = [n or 0 for at, n in enumerate(self._step.outputs[0].shape) if at != self._axis]
        shape = (old.values[source].shape[0], *sizes[1:])
        rows = np.sort(self._rng.choice(math.prod(shape), min(wanted, math.prod(shape)), False))

        def sums(forward: Pass, form: MatrixForm, features: np.ndarray, kept: Any) -> np.ndarray:
            total = (features @ form.weights).transpose(1, 0, 2).reshape(len(rows), -1)
            total += 0 if form.layer.bias is None else as_array(form.layer.bias)
            total = total * self._affine[0][kept] + self._affine[1][kept]
            for shortcut in self._aim.shortcuts:
                values = np.moveaxis(as_array(forward.values[shortcut]), self._axis, -1)
                total += values.reshape(-1, values.shape[-1])[rows]
            return total

        features = self._new.features(new.values[source], shape, rows)
        original = self._old.features(old.values[source], shape, rows)
        return _Rows(
            features,
            sums(old, self._old, original, slice(None)),
            sums(new, self._new, features, self._kept),
        )
