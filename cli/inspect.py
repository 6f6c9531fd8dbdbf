from dataclasses import asdict

import click

import kerasurgeon_rl as ks

from . import options
from .display import print_json, print_table, say
from .results import print_held


@click.command("inspect")
@click.argument("model")
@options.as_json
def command(model: str, as_json: bool) -> None:
    """Show each layer's size, which layers are coupled, and which are held and why."""
    summary = ks.inspect(ks.load_model(model))
    if as_json:
        print_json(asdict(summary))
        return
    rows = [(s.name, s.kind, s.width or "", s.params, s.macs) for s in summary.layers]
    total = ("total", "", "", summary.params, summary.macs)
    print_table(["layer", "kind", "width", "parameters", "MACs"], [*rows, total], left=2)
    say(f"MACs are for one input of shape {', '.join(map(str, summary.input_shapes))}.")
    for group in summary.groups:
        if len(group) > 1:
            say(f"Coupled: {', '.join(group)}")
    print_held(summary.held)
    for layer, reason in summary.without_rule.items():
        say(f"Left {layer} whole: {reason}.")
