"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

import kerasurgeon_rl as ks
from kerasurgeon_rl import machine
from kerasurgeon_rl.dqn.recipe import RECIPES

type Decorator = Callable[[Any], Any]
SHARE = click.FloatRange(0, 1, min_open=True)
COUNT = click.IntRange(min=1)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _share_or_auto(context: click.Context, parameter: click.Parameter, value: Any) -> float | str:
    return value if value == "auto" else SHARE.convert(value, parameter, context)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace an existing output.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
preprocess = click.option(
    "--preprocess",
    type=click.Choice(["0-1", "-1-1", "caffe", "torch", "none"]),
    help="Convert pixels from 0–255. `none` also skips the check of their range.",
)
model_output = _together(
    click.option("-o", "--output", required=True, metavar="FILE", help="The .keras file to write."),
    overwrite,
)
sources = click.option(
    "--source",
    "sources",
    multiple=True,
    metavar="MODEL[@GAME]",
    help="A model, a run or a folder of runs. Repeat for more. Default for a game: the zoo.",
)
keep = click.option(
    "--keep",
    default="0.5",
    callback=_share_or_auto,
    metavar="SHARE|auto",
    show_default=True,
    help="The share of kernels that stays.",
)
recipe = click.option(
    "--recipe", type=click.Choice(list(RECIPES)), default="fast", show_default=True
)
ranking = _together(
    sources,
    keep,
    click.option(
        "--alpha",
        type=click.FloatRange(0, 1),
        default=0.5,
        show_default=True,
        help="The weight of the state distance against the action distance.",
    ),
    click.option(
        "--score",
        type=click.Choice(["logme", "h-score", "neighbours"]),
        default="h-score",
        show_default=True,
        help="For a data set, how its classes' separation is measured.",
    ),
    preprocess,
)
training = _together(
    click.option("-o", "--output", required=True, metavar="RUN", help="The run folder."),
    click.option("--steps", type=COUNT, help="Default: 500,000 for a game, ten epochs for data."),
    recipe,
    click.option("--replay", type=COUNT, help="How many steps the replay holds."),
    click.option("--replicas", type=COUNT, help="Default: one for each GPU, or one."),
    click.option("--precision", type=click.Choice(["auto", "float32", "bfloat16"]), default="auto"),
    click.option("--tensorboard", is_flag=True, help="Also write TensorBoard logs."),
    seed,
    overwrite,
)


def training_arguments(
    target: str, recipe: str, replay: int | None, replicas: int | None, **rest: Any
) -> dict[str, Any]:
    """The `training` options, as the library takes them."""
    check_target(target)
    prepare_for(recipe)
    chosen = replace(RECIPES[recipe], replay_capacity=replay) if replay else RECIPES[recipe]
    return {"target": target, "recipe": chosen, "strategy": ks.default_strategy(replicas), **rest}


def prepare_for(recipe: str) -> None:
    if RECIPES[recipe].environments > 1:
        machine.prefer_onednn()


def check_target(target: str | None) -> None:
    """Refuse an unknown game before Keras is imported."""
    if target is not None and not is_data(target):
        from kerasurgeon_rl.environments.games import find_game

        find_game(target)


def is_data(target: str) -> bool:
    from kerasurgeon_rl import targets  # It imports the emulator, which `--help` can do without.

    return targets.is_data(target)
