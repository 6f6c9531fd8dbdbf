from pathlib import Path
from typing import Any

import click

import kerasurgeon_rl as ks
from kerasurgeon_rl.files import check_writable

from . import options
from .results import print_report

_SELECTOR = ("keep", "speedup", "params", "criterion", "multiple", "leave", "seed")


@click.command("prune")
@click.argument("model")
@click.option("--data", help="Samples of the model's own task: .npz, .npy or a folder of images.")
@click.option("--game", help="Draw samples from the agent's play of its own game.")
@click.option("--target", help="A new game or labelled data set. The model gets a fresh head.")
@click.option("--keep", type=options.SHARE, help="The share of channels that stays in each layer.")
@click.option("--speedup", type=click.FloatRange(min=1), help="Cut the MACs by this factor.")
@click.option("--params", type=options.COUNT, help="Keep at most this many parameters.")
@click.option(
    "--criterion",
    type=click.Choice(["reconstruction", "entropy", "l1", "random"]),
    help="Default: reconstruction, or entropy with --target.",
)
@click.option("--multiple", type=options.COUNT, help="Round widths to a multiple of this.")
@click.option("--leave", multiple=True, metavar="LAYER", help="Keep all of this layer's channels.")
@click.option("--head", metavar="LAYER", help="The first layer of the fresh head.")
@click.option("--repair/--no-repair", default=True, help="Refit what consumes the cut channels.")
@click.option(
    "--distill",
    "distill_seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Then fit the small model to the original's outputs for this long.",
)
@click.option("--save-plan", metavar="FILE", help="Also write the plan, as JSON.")
@options.preprocess
@options.seed
@options.model_output
@options.as_json
def command(
    model: str, output: str, save_plan: str | None, overwrite: bool, as_json: bool, **given: Any
) -> None:
    """Cut a model down, for its own task or for a new one."""
    _require_one(given, "keep", "speedup", "params")
    if given["criterion"] not in ("l1", "random") or given["data"] or given["game"]:
        _require_one(given, "data", "game", "target")
    if save_plan and Path(save_plan).resolve() == Path(output).resolve():
        raise click.UsageError("--save-plan and --output name the same file.")
    for path in filter(None, (output, save_plan)):
        check_writable(path, overwrite)
    options.check_target(given["game"] or given["target"])
    from kerasurgeon_rl.io.models import check_model_output

    check_model_output(output, overwrite)
    selector = ks.KernelSelector(**{name: given.pop(name) for name in _SELECTOR})
    shrunk = ks.shrink(model, selector, **given)
    ks.save_model(shrunk.model, output, overwrite)
    if save_plan:
        shrunk.plan.save(save_plan, overwrite)
    print_report(shrunk.report, output, as_json)


def _require_one(given: dict[str, Any], *names: str) -> None:
    if sum(given[name] is not None for name in names) != 1:
        raise click.UsageError(f"Give exactly one of {', '.join('--' + name for name in names)}.")
