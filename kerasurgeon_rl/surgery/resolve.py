"""Checking a plan against a model, and carrying it to every coupled channel."""

import keras
import numpy as np

from kerasurgeon_rl.errors import PlanError, suggestion
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.graph import Entry, Step
from kerasurgeon_rl.structure.head import find_head, output_channels
from kerasurgeon_rl.structure.ledger import Cut


def resolve(structure: Structure, plan: Plan) -> tuple[Cut, set[Step]]:
    """The cut, and the steps of the fresh head if there is one."""
    _check_made_for(structure, plan)
    steps: dict[str, list[Step]] = {}
    for step in structure.graph.steps:
        if not isinstance(step.operation, Entry):
            steps.setdefault(step.path, []).append(step)

    stays = np.ones(len(structure.is_held), bool)
    decided_by = np.full(len(stays), None, object)
    for name, kept in plan.kept.items():
        if name not in steps:
            nested = [path for path in steps if path.endswith("/" + name)]
            hint = f" Did you mean {nested[0]!r}?" if nested else suggestion(name, steps)
            raise PlanError(f"The plan names {name!r}, but the model has no such layer.{hint}")
        for step in steps[name]:
            bonds, wanted = _wishes(structure, step, kept)
            clash = decided_by[bonds].astype(bool) & (stays[bonds] != wanted)
            if clash.any():
                raise PlanError(
                    f"{name} and {decided_by[bonds][clash][0]} are coupled, but the plan keeps "
                    "different channels of them. Make them agree, or name only one."
                )
            stays[bonds], decided_by[bonds] = wanted, name
            if (split := np.flatnonzero(stays[bonds] != wanted)).size:
                together = np.flatnonzero(bonds == bonds[split[0]]).tolist()
                raise PlanError(f"Channels {together} of {name} can only stay or go together.")

    cut, head = Cut(stays[structure.bond]), set()
    if plan.outputs is not None:
        head = find_head(structure, plan.head)
        resized = np.isin(structure.bond, structure.bond[output_channels(structure, head)])
        cut = Cut(cut.stays, resized, plan.outputs)
    for tensor, carried in structure.ledger.carried.items():
        if tensor.source and any(cut.width(channels) == 0 for channels in carried.values()):
            raise PlanError(f"The plan leaves {tensor.source.path} with no channels.")
    return cut, head


def _wishes(structure: Structure, step: Step, kept: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    channels = structure.output_channels(step)
    if channels is None:
        first = getattr(step.operation, "data_format", None) == "channels_first"
        width = step.outputs[0].shape[1 if first else -1]
        if isinstance(step.operation, keras.Layer) and kept == tuple(range(width or 0)):
            return np.zeros(0, int), np.zeros(0, bool)
        why = structure.ledger.unknown.get(step.path, "they come from an input or a held layer")
        raise PlanError(f"The channels of {step.path} cannot be cut: {why}.")
    if kept[-1] >= len(channels):
        raise PlanError(
            f"The plan keeps channel {kept[-1]} of {step.path}, which has only {len(channels)} "
            f"(0 to {len(channels) - 1})."
        )
    bonds, wanted = structure.bond[channels], np.isin(np.arange(len(channels)), kept)
    if (refused := bonds[structure.is_held[bonds] & ~wanted]).size:
        raise PlanError(
            f"The plan cuts channels of {step.path} that are held: {structure.reasons[refused[0]]}."
        )
    return bonds, wanted


def _check_made_for(structure: Structure, plan: Plan) -> None:
    if not plan.widths:
        return
    widths = {path: len(bonds) for path, bonds in structure.makers.items()}
    for name in {**plan.widths, **widths}:
        if plan.widths.get(name) != widths.get(name):
            there, here = (
                f"{sizes[name]} channels" if name in sizes else "no such layer"
                for sizes in (plan.widths, widths)
            )
            raise PlanError(
                f"The plan was made for another model. For {name}, that one has {there} and this "
                f"one has {here}."
            )
