"""Tables and JSON on stdout, and progress on stderr."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table

from kerasurgeon_rl import progress

_LOG_EVERY_SECONDS = 15
_bars: list[Progress] = []


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str, err: bool = False) -> None:
    _stop_bars()
    click.echo(printable(text), err=err)


def print_json(document: dict[str, Any]) -> None:
    _stop_bars()
    click.echo(json.dumps(document, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns hold text, and the others numbers."""
    _stop_bars()
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, column in enumerate(columns):
        table.add_column(column, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # A pipe has no width to fold at.
    console.print(table)


@contextmanager
def showing_progress() -> Iterator[None]:
    console = Console(stderr=True)
    try:
        with progress.listening(_bar(console) if console.is_terminal else _log_lines()):
            yield
    finally:
        _stop_bars()


def _bar(console: Console) -> progress.Listener:
    tasks: dict[str, TaskID] = {}

    def listen(work: str, done: float, total: float | None, remark: str) -> None:
        if not _bars:
            text, note = TextColumn("{task.description}"), TextColumn("{task.fields[remark]}")
            columns = (text, BarColumn(), TimeRemainingColumn(), note)
            _bars.append(Progress(*columns, console=console, transient=True))
            _bars[0].start()
            tasks.clear()
        if work not in tasks:
            tasks[work] = _bars[0].add_task(work, total=total, completed=int(done), remark=remark)
        _bars[0].update(tasks[work], completed=done, total=total, remark=remark)

    return listen


def _log_lines() -> progress.Listener:
    starts: dict[str, tuple[float, float]] = {}
    last_line = time.monotonic()

    def listen(work: str, done: float, total: float | None, remark: str) -> None:
        nonlocal last_line
        now = time.monotonic()
        began, done_then = starts.setdefault(work, (now, done))
        if total and done > done_then and now - last_line > _LOG_EVERY_SECONDS:
            last_line, left = now, (total - done) * (now - began) / (done - done_then)
            parts = (f"{work} {done:,.0f}/{total:,.0f}", f"{left:,.0f} s left", remark)
            click.echo(", ".join(filter(None, parts)), err=True)

    return listen


def _stop_bars() -> None:
    while _bars:
        _bars.pop().stop()
