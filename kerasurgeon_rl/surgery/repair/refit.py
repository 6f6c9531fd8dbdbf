"""Refitting one layer of the small model, so that it gives what the original's gives."""

import math
from collections.abc import Sequence

import numpy as np

from kerasurgeon_rl.structure.execution import Pass, as_array
from kerasurgeon_rl.structure.graph import Step, Tensor
from kerasurgeon_rl.surgery.rebuild import Rebuild
from kerasurgeon_rl.surgery.repair.aims import Aim, affine
from kerasurgeon_rl.surgery.repair.least_squares import Problem, corrections
from kerasurgeon_rl.surgery.repair.matrices import MatrixForm

# One batch on its way through the original and through the small model.
Twins = tuple[Pass, Pass]
_ROWS_PER_FEATURE, _FEWEST_ROWS, _MOST_VALUES = 32, 8_192, 2**26


class Refit:
    def __init__(self, rebuild: Rebuild, step: Step, aim: Aim, rng: np.random.Generator) -> None:
        self._rebuild, self._step, self._aim, self._rng = rebuild, step, aim, rng
        linear, layer = rebuild.structure.ledger.linears[step], rebuild.steps[step].operation
        while hasattr(layer, "layer"):
            layer = layer.layer
        self._axis = linear.axis % len(step.outputs[0].shape)
        self._old, self._new = MatrixForm(linear.layer, linear.axis), MatrixForm(layer, linear.axis)
        self._kept = rebuild.cut.positions(linear.outputs)
        self._norm = rebuild.steps[aim.norm].operation if aim.norm else None
        # The small model's normalisation is still the original's, cut.
        self._scale, self._offset = affine(self._norm, len(self._kept))

    def run(self, fit: Sequence[Twins], check: Sequence[Twins]) -> None:
        groups, features, _ = self._new.weights.shape
        rows = max(_ROWS_PER_FEATURE * features, _FEWEST_ROWS)
        rows = min(rows, max(_MOST_VALUES // (groups * features), 1024))
        bias, norm = self._new.layer.bias, self._norm
        problems = self._problem(fit, rows), self._problem(check, rows // 4)
        change, shift = corrections(*problems, intercept=bias is not None or norm is not None)
        if not (np.isfinite(change).all() and np.isfinite(shift).all()):
            return
        self._new.assign(self._new.weights + change)
        if bias is not None:
            bias.assign(as_array(bias) + shift.ravel())
        elif norm is not None:
            norm.moving_mean.assign(as_array(norm.moving_mean) - shift.ravel())

    def _problem(self, batches: Sequence[Twins], rows: int) -> Problem:
        parts = [self._rows_of(twins, -(-rows // len(batches))) for twins in batches]
        return Problem(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    def _rows_of(self, twins: Twins, wanted: int) -> Problem:
        source, (old, new) = self._step.inputs[0], twins
        sizes = [n or 0 for at, n in enumerate(self._step.outputs[0].shape) if at != self._axis]
        shape = (old.values[source].shape[0], *sizes[1:])
        rows = np.sort(self._rng.choice(math.prod(shape), min(wanted, math.prod(shape)), False))

        def output(form: MatrixForm, features: np.ndarray) -> np.ndarray:
            products = (features @ form.weights).transpose(1, 0, 2).reshape(len(rows), -1)
            return products if form.layer.bias is None else products + as_array(form.layer.bias)

        def at_rows(forward: Pass, tensor: Tensor) -> np.ndarray:
            values = np.moveaxis(as_array(forward.values[tensor]), self._axis, -1)
            return values.reshape(-1, values.shape[-1])[rows]

        features = self._new.features(new.values[source], shape, rows)
        wanted_sum = output(self._old, self._old.features(old.values[source], shape, rows))
        wanted_sum = wanted_sum[:, self._kept] * self._scale + self._offset
        actual_sum = output(self._new, features) * self._scale + self._offset
        for shortcut in self._aim.shortcuts:
            wanted_sum += at_rows(old, shortcut)[:, self._kept]
            actual_sum += at_rows(new, shortcut)

        # A channel that its normalisation has switched off cannot make up for anything.
        squares = np.square(self._scale)
        per_unit = self._scale / (squares + 1e-4 * np.median(squares) + 1e-30)
        side = np.sign(self._scale) * ((wanted_sum <= 0) & self._aim.rectified)
        arrays = ((wanted_sum - actual_sum) * per_unit, -actual_sum * per_unit, side)
        groups = len(features)
        return Problem(features, *(a.reshape(len(rows), groups, -1).swapaxes(0, 1) for a in arrays))
