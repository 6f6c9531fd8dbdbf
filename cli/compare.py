from dataclasses import asdict
from typing import Any

import click

import kerasurgeon_rl as ks
from kerasurgeon_rl.study import ARMS, DEFAULT_ARMS, FEWEST_SEEDS

from . import options
from .display import print_json, print_table, say


@click.command("compare")
@click.argument("games", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="DIR", help="The study's folder.")
@click.option(
    "--arm", "arms", multiple=True, type=click.Choice(ARMS), default=DEFAULT_ARMS, show_default=True
)
@click.option("--seeds", type=options.COUNT, default=3, show_default=True, help="How many.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="The first.")
@click.option("--steps", type=options.COUNT, default=300_000, show_default=True)
@options.keep
@options.sources
@options.recipe
@click.option("--workers", type=options.COUNT, help="Runs at once. Default: one for each core.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or `auto`.")
@options.as_json
def command(seeds: int, seed: int, sources: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Train transfer and its controls over several seeds, and say whether it helped.

    The same command resumes. The exit status is 1 if any run failed.
    """
    for game in given["games"]:
        options.check_target(game)
    options.prepare_for(given["recipe"])
    study = ks.compare(seeds=range(seed, seed + seeds), sources=sources or None, **given)
    if as_json:
        print_json(asdict(study))
    else:
        columns = ["game", "arm", "seeds", "final score", "mean score"]
        rows = (map(_shown, asdict(result).values()) for result in study.results)
        print_table([*columns, "steps to control", "minutes"], map(list, rows), left=2)
        for v in study.verdicts:
            spread = f"{v.low:+.2f} to {v.high:+.2f}"
            spread = spread if v.seeds >= FEWEST_SEEDS else "too few seeds for an interval"
            say(f"{v.arm}: {v.verdict}. Gain {v.gain:+.2f} ({spread}).")
    for run, why in study.failures.items():
        say(f"{run} failed: {why}", err=True)
    if study.failures:
        raise SystemExit(1)


def _shown(value: object) -> object:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.1f}"
    return "-" if value is None else value
