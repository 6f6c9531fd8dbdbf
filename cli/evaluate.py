from dataclasses import asdict
from typing import Any

import click

import kerasurgeon_rl as ks

from . import options
from .display import print_json, say


@click.command("eval")
@click.argument("model")
@click.option("--game", help="Default: the game that the agent was trained on.")
@click.option("--episodes", type=options.COUNT, default=30, show_default=True)
@click.option("--video", metavar="FILE.gif", help="Film the first episode, as the agent sees it.")
@click.option("--data", help="Labelled data: .npz, or a folder with a subfolder for each class.")
@options.preprocess
@options.seed
@options.overwrite
@options.as_json
def command(
    model: str, data: str | None, preprocess: str | None, as_json: bool, **play: Any
) -> None:
    """Score an agent on a game, or a classifier on labelled data."""
    if data is not None:
        if play["game"] or play["video"]:
            raise click.UsageError("--data cannot go with --game or --video.")
        accuracy = ks.accuracy(model, data, preprocess)
        document: dict[str, Any] = {"accuracy": accuracy}
        line = f"Accuracy: {accuracy:.2%}"
    else:
        options.check_target(play["game"])
        result = ks.evaluate(model, **play)
        document = {"mean_score": result.mean_score, "margin": result.margin, **asdict(result)}
        margin = "" if result.margin is None else f" ± {result.margin:,.1f} (95%)"
        line = f"{result.game}: {result.mean_score:,.1f}{margin} over {len(result.scores)} episodes"
    if as_json:
        print_json(document)
    else:
        say(line)
