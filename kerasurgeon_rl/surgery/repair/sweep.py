"""Walking both models side by side, and refitting each layer before the small one runs it."""

import math
from collections.abc import Sequence

import numpy as np

from kerasurgeon_rl import progress
from kerasurgeon_rl.samples import Batch, Samples, split
from kerasurgeon_rl.structure import execution
from kerasurgeon_rl.structure.execution import Pass, as_array
from kerasurgeon_rl.structure.graph import Step, Tensor
from kerasurgeon_rl.surgery.rebuild import Rebuild
from kerasurgeon_rl.surgery.repair.aims import Aim, aim_of
from kerasurgeon_rl.surgery.repair.merging import can_be_unmixed, error_metrics
from kerasurgeon_rl.surgery.repair.refit import Refit

# A small model gets more samples than a large one, for about the same time.
SAMPLE_LIMITS, _MOST_VALUES = (1024, 8192), 2**30
MOST_BYTES = 2.5e9
_CHECK_SHARE, _WEIGHING_SAMPLES = 0.1, 64


def repair(rebuild: Rebuild, samples: Samples, seed: int = 0) -> None:
    """Change the small model's weights, unless that is no better on samples kept out of the fit."""
    graph, model = rebuild.structure.graph, rebuild.model
    old_steps = execution.branch_order(graph)
    new_steps = [rebuild.steps[step] for step in old_steps]
    chosen = _distinct(samples.subset(_sample_limit(rebuild, old_steps), seed))
    due = _steps_to_refit(rebuild, old_steps)
    if len(chosen[0]) < 2 or not due:
        return
    held_out, size = math.ceil(_CHECK_SHARE * len(chosen[0])), execution.batch_size(graph)
    check_batches = split([array[:held_out] for array in chosen], size)
    fit_batches = split([array[held_out:] for array in chosen], size)
    del chosen
    sliced_weights, rng = model.get_weights(), np.random.default_rng(seed)

    aims = _aims(rebuild, old_steps, due)
    merged = [aim.result for aim in aims.values() if aim.result and _can_merge(rebuild, aim.result)]
    # For a new task the old outputs say nothing about what matters.
    few = [] if rebuild.head else fit_batches[: min(-(-_WEIGHING_SAMPLES // size), 8)]
    metrics = error_metrics(rebuild.structure, merged, few, rng)

    with execution.without_gradients():
        sliced = _outputs([Pass(graph, new_steps, batch) for batch in check_batches])
        fit, check = (
            [(Pass(graph, old_steps, batch), Pass(graph, new_steps, batch)) for batch in batches]
            for batches in (fit_batches, check_batches)
        )
        for index in progress.track(due, "Repairing"):
            for twins in fit + check:
                for forward in twins:
                    forward.run_to(index)
            aim = aims[index]
            metric = metrics.pop(aim.result, None) if aim.result else None
            Refit(rebuild, old_steps[index], aim, rng).run(fit, check, aim.result in merged, metric)
        original, repaired = (_outputs(passes) for passes in zip(*check, strict=True))
    if not rebuild.head and not _error(repaired, original) <= _error(sliced, original):
        model.set_weights(sliced_weights)


def _aims(rebuild: Rebuild, steps: Sequence[Step], due: list[int]) -> dict[int, Aim]:
    graph, linears = rebuild.structure.graph, rebuild.structure.ledger.linears
    aims, ready, wanted = {}, set(graph.inputs), set(due)
    for index, step in enumerate(steps):
        if index in wanted:
            aims[index] = aim_of(graph, step, linears[step].layer, linears[step].axis, ready)
        ready.update(step.outputs)
    return aims


def _can_merge(rebuild: Rebuild, tensor: Tensor) -> bool:
    shrinks = rebuild.structure.shape_after(tensor, rebuild.cut) != tensor.shape
    return shrinks and can_be_unmixed(rebuild.structure, tensor)


def _steps_to_refit(rebuild: Rebuild, steps: Sequence[Step]) -> list[int]:
    """The first call of each layer whose input has changed."""
    structure, changed, seen, due = rebuild.structure, set[Tensor](), set[int](), []
    for index, step in enumerate(steps):
        lost = any(structure.shape_after(t, rebuild.cut) != t.shape for t in step.inputs)
        disturbed = not changed.isdisjoint(step.inputs)
        linear = structure.ledger.linears.get(step)
        mixes = linear.mixes if linear else "Norm" in type(step.operation).__name__
        if disturbed or (lost and mixes and "Batch" not in type(step.operation).__name__):
            changed.update(step.outputs)
            # A layer can be refitted only if nothing but its channels has been cut.
            others_whole = len(structure.ledger.carried[step.outputs[0]]) <= 1
            if (
                linear
                and others_whole
                and id(linear.layer) not in seen
                and step not in rebuild.head
            ):
                due.append(index)
        seen.add(id(linear.layer if linear else None))
    return due


def _sample_limit(rebuild: Rebuild, steps: Sequence[Step]) -> int:
    def in_both(tensor: Tensor) -> int:
        small = Tensor(rebuild.structure.shape_after(tensor, rebuild.cut), tensor.dtype)
        return execution.size_of(tensor) + execution.size_of(small)

    alive = execution.most_alive(rebuild.structure.graph, steps, in_both)
    values = sum(execution.size_of(tensor) for step in steps for tensor in step.outputs)
    return int(
        min(max(MOST_BYTES / (4 * alive), 2), np.clip(_MOST_VALUES / values, *SAMPLE_LIMITS))
    )


def _distinct(batch: Batch) -> Batch:
    """A repeated sample could land on both sides of the check, and vouch for itself."""
    keys = (hash(tuple(array[at].tobytes() for array in batch)) for at in range(len(batch[0])))
    firsts = sorted({key: at for at, key in enumerate(keys)}.values())
    return batch if len(firsts) == len(batch[0]) else [array[firsts] for array in batch]


def _outputs(passes: Sequence[Pass]) -> list[np.ndarray]:
    return [as_array(output) for forward in passes for output in forward.finish()]


def _error(outputs: list[np.ndarray], original: list[np.ndarray]) -> float:
    return sum(float(np.square(a - b).sum()) for a, b in zip(outputs, original, strict=True))
