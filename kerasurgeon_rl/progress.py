"""How long work reports its progress. The library is silent unless someone listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

# Called with the name of the work, how much is done, how much there is, and a remark.
type Listener = Callable[[str, float, float | None, str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send progress to `listener(work, done, total, remark)` inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def muted() -> AbstractContextManager[None]:
    """For the parts of a piece of work that reports its own progress."""
    return listening(lambda *_: None)


def report(work: str, done: float, total: float | None, remark: str = "") -> None:
    if listener := _listener.get():
        listener(work, done, total, remark)


def track[Item](items: Iterable[Item], work: str) -> Iterator[Item]:
    total = len(items) if isinstance(items, Sized) else None
    done = 0
    for item in items:
        report(work, done, total)
        yield item
        done += 1
    report(work, done, done)
