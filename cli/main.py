"""The entry point. Nothing here, or at the top of a command's module, imports Keras."""

from typing import Any

import click

from kerasurgeon_rl.errors import SurgeonError

from . import apply, compare, evaluate, inspect, plot, prune, rank, train, transfer, zoo
from .display import printable, showing_progress
from .quiet import silence_libraries


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with showing_progress():
                return super().invoke(ctx)
        except SurgeonError as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException("There is not enough memory for this.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kerasurgeon-rl")
def kst() -> None:
    """Rank trained Keras networks for a new task, cut them down, and train the result."""


for module in (apply, compare, evaluate, inspect, plot, prune, rank, train, transfer, zoo):
    kst.add_command(module.command)


def main() -> None:
    silence_libraries()
    kst(prog_name="kst")
