"""From a model and a plan to the smaller model."""

from typing import Any

import keras

from kerasurgeon_rl.errors import PlanError
from kerasurgeon_rl.naming import without_game
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.execution import sharing_cores
from kerasurgeon_rl.surgery.rebuild import Rebuild
from kerasurgeon_rl.surgery.repair.sweep import repair
from kerasurgeon_rl.surgery.resolve import resolve


def prune_and_transplant(model: keras.Model, plan: Plan, samples: Any = None) -> keras.Model:
    """Return a new, ordinary Keras model with only the channels that `plan` keeps.

    ```python
    small = ks.prune_and_transplant(model, plan)                   # weights copied unchanged
    small = ks.prune_and_transplant(model, plan, samples=samples)  # then repaired
    ```

    `model` is not changed, and shares nothing with the result.
    """
    if not isinstance(plan, Plan):
        raise PlanError(
            f"Expected a `ks.Plan`, and received {type(plan).__name__}. Use `ks.Plan({{...}})` or "
            "`ks.Plan.load(path)`."
        )
    checked = None if samples is None else Samples(model, samples)
    structure = Structure(model, checked.shapes if checked else None)
    rebuild = Rebuild(structure, *resolve(structure, plan), plan.seed)
    if checked:
        with sharing_cores(model):
            repair(rebuild, checked, plan.seed)
    if plan.outputs is not None:
        rebuild.model.name = without_game(model.name)
    elif names := getattr(model, "class_names", None):
        rebuild.model.class_names = tuple(names)
    return rebuild.model


def copy_of(model: keras.Model) -> keras.Model:
    return prune_and_transplant(model, Plan({}))
