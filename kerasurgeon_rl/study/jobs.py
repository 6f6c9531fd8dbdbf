"""One run of a study: an arm on a game with a seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kerasurgeon_rl import progress, run_folder
from kerasurgeon_rl.curves import Curve, read_curve
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.errors import DataError

#: A file in each run folder, with the seconds that ranking and cutting took.
PREPARATION = "preparation-seconds.txt"


@dataclass(frozen=True)
class Job:
    study: Path
    game: str
    arm: str
    seed: int
    steps: int
    keep: float | Literal["auto"]
    sources: tuple[str, ...] | None
    recipe: Recipe

    @property
    def folder(self) -> Path:
        return self.study / self.game.replace("/", "-") / self.arm / f"{self.arm}-seed{self.seed}"

    def origin(self) -> dict[str, Any]:
        return {"arm": self.arm, "keep": self.keep, "sources": self.sources or "zoo"}

    def curve(self) -> Curve:
        return read_curve(self.folder / run_folder.METRICS)

    def steps_done(self) -> int:
        try:
            return min(int(self.curve().steps[-1]), self.steps)
        except DataError:
            return 0


def report_progress(jobs: Sequence[Job]) -> None:
    progress.report("Training", sum(map(Job.steps_done, jobs)), sum(job.steps for job in jobs))
