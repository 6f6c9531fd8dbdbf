"""Select, cut, repair and report in one call: what `kst prune` and `kst apply` do."""

from dataclasses import dataclass

import keras
import numpy as np

from kerasurgeon_rl.agents import check_plays, check_sees_frames, greedy_policy
from kerasurgeon_rl.distillation import check_seconds, distill
from kerasurgeon_rl.environments.games import GameLike, find_game
from kerasurgeon_rl.environments.play import sample_states
from kerasurgeon_rl.errors import ArgumentError
from kerasurgeon_rl.io.datasets import Data, DataLike, load_data, read_data
from kerasurgeon_rl.io.models import ModelLike, as_model
from kerasurgeon_rl.naming import agent_name
from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.report import Report, compare
from kerasurgeon_rl.selection.selector import KernelSelector
from kerasurgeon_rl.surgery.transplant import prune_and_transplant
from kerasurgeon_rl.targets import is_data

MOST_CHECKED, MOST_USED, MOST_USED_VALUES = 500, 10_000, 3 * 10**8
OWN_PLAY_SAMPLES, TARGET_SAMPLES = 8_500, 1_000


@dataclass(frozen=True)
class Shrunk:
    model: keras.Model
    plan: Plan
    report: Report


def shrink(
    model: ModelLike,
    how: KernelSelector | Plan,
    *,
    data: DataLike | None = None,
    game: GameLike | None = None,
    target: GameLike | DataLike | None = None,
    head: str | None = None,
    preprocess: str | None = None,
    repair: bool = True,
    distill_seconds: float | None = None,
) -> Shrunk:
    """Make a model smaller for its own `data` or `game`, or give it a fresh head for `target`.

    ```python
    shrunk = ks.shrink("resnet.keras", ks.KernelSelector(speedup=2), data="train.npz")
    shrunk.model, shrunk.report.agreement
    ```

    A fifth of the samples, at most 500, is used for the report alone.
    """
    if sum(task is not None for task in (data, game, target)) > 1:
        raise ArgumentError("Give only one of `data`, `game` and `target`.")
    if distill_seconds is not None:
        check_seconds(distill_seconds)
        if data is None and game is None:
            raise ArgumentError("Distilling copies the model on its own `data` or `game`.")
    model, outputs, played = as_model(model), None, None
    loaded: Data | None = None
    if data is not None:
        loaded = load_data(data, model, preprocess)
    elif game is not None:
        check_plays(model, played := find_game(game))
        policy = greedy_policy(model)
        loaded = read_data(
            sample_states(played, OWN_PLAY_SAMPLES, how.seed, policy, every=3, copies=20)
        )
    elif is_data(target):
        loaded = load_data(target, model, preprocess)  # type: ignore[arg-type]
        outputs = loaded.classes().count
    elif target is not None:
        played = find_game(target)  # type: ignore[arg-type]
        check_sees_frames(model, "The model")
        loaded = read_data(sample_states(played, TARGET_SAMPLES, how.seed))
        outputs = len(played.action_names)
        repair = False  # The paper's method copies the kernels unchanged.

    same_task = outputs is None and getattr(how, "outputs", None) is None
    samples, unused = _split(loaded, how.seed, same_task) if loaded else (None, None)
    plan = how if isinstance(how, Plan) else how.select(model, samples, outputs, head)
    small = prune_and_transplant(model, plan, samples if repair else None)
    if distill_seconds is not None:
        small = distill(small, model, samples, distill_seconds, how.seed)
    if played:
        small.name = agent_name(played.name)
    elif outputs and loaded:
        small.class_names = loaded.classes().names
    shapes = None if samples is None else [samples.shape[1:]]
    return Shrunk(small, plan, compare(model, small, shapes, unused, game is not None))


def _split(data: Data, seed: int, check: bool) -> tuple[np.ndarray, Data]:
    data, checked = data.shuffled(seed), min(len(data) // 5, MOST_CHECKED) if check else 0
    most = min(MOST_USED, max(MOST_USED_VALUES // data[:1].samples().size, 64))
    return data[checked : checked + most].samples(), data[:checked]
