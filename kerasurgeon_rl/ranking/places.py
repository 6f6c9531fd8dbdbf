"""One source's place in a ranking."""

from dataclasses import dataclass, field, fields

from kerasurgeon_rl.plan import Plan
from kerasurgeon_rl.ranking.sources import Source


@dataclass(frozen=True, kw_only=True)
class Place:
    name: str
    keep: float
    #: Whether the source tells no two samples of the target apart. Such a source is last.
    silent: bool
    #: Why the source is last, or why it has this width.
    note: str
    plan: Plan = field(repr=False)
    source: Source = field(repr=False)

    def figures(self) -> dict[str, object]:
        """Everything but the plan and the source, ready for JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


@dataclass(frozen=True, kw_only=True)
class Ranked(Place):
    """A place for a game. The three distances lie in [0, 1], and smaller is better."""

    distance: float
    state_distance: float
    action_distance: float
    #: The paper's unscaled sum.
    raw_state_distance: float
    #: The share of the kept kernels that are zero all over the target's samples.
    silent_share: float

    def order(self) -> tuple[bool, float]:
        return self.silent, self.distance


@dataclass(frozen=True, kw_only=True)
class Scored(Place):
    """A place for a labelled data set. A higher score is better."""

    score: float

    def order(self) -> tuple[bool, float]:
        return self.silent, -self.score
