import click

import kerasurgeon_rl as ks

from . import options
from .display import print_json, say


@click.command("plot")
@click.argument("runs", nargs=-1, required=True)
@click.option("--baselines", metavar="FILE.csv", help="Dopamine's curves, to draw beside the runs.")
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@options.overwrite
@options.as_json
def command(
    runs: tuple[str, ...], baselines: str | None, output: str, overwrite: bool, as_json: bool
) -> None:
    """Draw the learning curves of runs, or of folders of runs, with a band over seeds."""
    ks.save_picture(ks.plot_curves(runs, baselines), output, overwrite)
    if as_json:
        print_json({"output": output})
    else:
        say(f"Wrote {output}")
