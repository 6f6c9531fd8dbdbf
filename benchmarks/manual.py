"""Writing measured figures into the manual."""

import re
from collections.abc import Iterable
from pathlib import Path

from kerasurgeon_rl.files import write_text

PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"


def number(value: float, decimals: int = 1) -> str:
    text = f"{value:z,.{decimals if abs(value) < 100 else 0}f}"
    return text.replace("-", "−").replace("inf", "∞")


def replace_table(name: str, rows: Iterable[Iterable[object]]) -> None:
    """Replace the rows, and keep the header, of the table that follows `<!-- name -->`."""
    body = "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)
    table = rf"(<!-- {name} -->\n\n(?:\|.*\n){{2}})(?:\|.*\n)*"
    page, found = re.subn(table, lambda match: match[1] + body, PAGE.read_text("utf-8"))
    if found != 1:
        raise SystemExit(f"{PAGE} must have one table after <!-- {name} -->, and has {found}.")
    write_text(PAGE, page)
