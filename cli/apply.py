import click

import kerasurgeon_rl as ks

from . import options
from .results import print_report


@click.command("apply")
@click.argument("model")
@click.argument("plan")
@click.option("--data", help="Samples to repair with. Without them, weights are copied unchanged.")
@options.preprocess
@options.model_output
@options.as_json
def command(
    model: str,
    plan: str,
    data: str | None,
    preprocess: str | None,
    output: str,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Cut a model down as a saved plan says."""
    loaded = ks.Plan.load(plan)
    from kerasurgeon_rl.io.models import check_model_output

    check_model_output(output, overwrite)
    shrunk = ks.shrink(model, loaded, data=data, preprocess=preprocess)
    ks.save_model(shrunk.model, output, overwrite)
    print_report(shrunk.report, output, as_json)
