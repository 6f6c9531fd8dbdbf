"""The runs of a study, each in a process of its own."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from kerasurgeon_rl import progress, run_folder
from kerasurgeon_rl.curves import Curve, read_curve
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.errors import DataError, first_line

#: A file in each run folder, with the seconds that ranking and cutting took.
PREPARATION = "preparation-seconds.txt"


@dataclass(frozen=True)
class Job:
    study: Path
    game: str
    arm: str
    seed: int
    steps: int
    keep: float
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


def run_all(jobs: Sequence[Job], work: Callable[[Job], None], workers: int) -> dict[Job, str]:
    """Return why each failed job failed. A crash takes no other job with it, as a pool's would."""
    context, waiting = multiprocessing.get_context("spawn"), list(jobs)
    failures: dict[Job, str] = {}
    running: dict[Any, tuple[Job, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                job, (answer, reply) = waiting.pop(0), context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(work, job, reply, workers > 1))
                process.start()
                reply.close()
                running[answer] = job, process
            ready = wait(list(running), timeout=5)
            for ended in [answer for answer in running if answer in ready]:
                job, process = running.pop(ended)
                try:
                    failure = ended.recv()
                except EOFError:
                    failure = "its process was killed"
                process.join()
                failures |= {job: failure} if failure else {}
            progress.report("Training", sum(map(Job.steps_done, jobs)), sum(j.steps for j in jobs))
    finally:
        for _, process in running.values():
            process.terminate()  # A run saves itself on this signal.
            process.join()
    return failures


def _serve(work: Callable[[Job], None], job: Job, reply: Connection, one_thread: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if one_thread:
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    try:
        work(job)
        reply.send(None)
    except Exception as error:  # Whatever it is, the other runs go on.
        reply.send(first_line(error))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
