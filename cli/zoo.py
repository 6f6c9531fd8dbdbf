from dataclasses import asdict

import click

from kerasurgeon_rl.zoo import cards

from . import options
from .display import print_json, print_table


@click.command("zoo")
@options.as_json
def command(as_json: bool) -> None:
    """List the bundled agents, beside random play and Dopamine's agents at 1M steps."""
    if as_json:
        print_json({"agents": [{"name": card.name, **asdict(card)} for card in cards()]})
        return
    rows = (
        (
            card.name,
            card.steps,
            f"{card.score:,.1f} ± {card.margin:,.1f}",
            *(f"{s:,.1f}" for s in (card.random_score, card.dopamine_dqn, card.dopamine_rainbow)),
        )
        for card in cards()
    )
    print_table(["agent", "steps", "score", "random", "Dopamine DQN", "Rainbow"], rows)
