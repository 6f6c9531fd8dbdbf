"""Everything that a user can get wrong."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class SurgeonError(Exception):
    """The base of every error that this package raises on purpose."""


class ArgumentError(SurgeonError, ValueError):
    """An argument is out of range, or clashes with another."""


class DataError(SurgeonError, ValueError):
    """Samples or labels cannot be read, or do not fit the model."""


class GameError(SurgeonError, ValueError):
    """A game is unknown, or is not one that a DQN can play."""


class ModelError(SurgeonError, ValueError):
    """A model cannot be read, or cannot be used as asked."""


class OutputError(SurgeonError):
    """A result cannot be written, or would replace something."""


class PlanError(SurgeonError, ValueError):
    """A plan is malformed, or does not fit the model."""


class TrainingError(SurgeonError):
    """A run cannot start or cannot go on."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def first_line(error: BaseException) -> str:
    """The gist of another library's error, which may run to pages."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return lines[0][:300] if lines else type(error).__name__


def require_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(
            f"`{name}` must be a whole number of at least {least}. Received: {value!r}"
        )
