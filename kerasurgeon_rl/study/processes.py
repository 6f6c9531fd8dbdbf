"""Running a study's jobs on this machine, each in a process of its own."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from kerasurgeon_rl import machine
from kerasurgeon_rl.dqn.replay import TRANSITION_BYTES
from kerasurgeon_rl.errors import first_line
from kerasurgeon_rl.study.jobs import Job, report_progress

type Work = Callable[[Job], None]
KILLED = "its process was killed"
#: For a process among others: one thread, and only as much of a GPU's memory as it uses.
SHARING = {
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
_BYTES_BESIDES_REPLAY = 1_500_000_000


def memory_needed(job: Job) -> int:
    return min(job.recipe.replay_capacity, job.steps) * TRANSITION_BYTES + _BYTES_BESIDES_REPLAY


def default_workers(job: Job) -> int:
    """One for each core, as far as memory allows."""
    return max(1, min(machine.usable_cores(), machine.available_memory() // memory_needed(job)))


def run_here(jobs: Sequence[Job], work: Work, workers: int) -> dict[Job, str]:
    """Return why each failed job failed. A crash takes no other job with it, as a pool's would."""
    context, waiting = multiprocessing.get_context("spawn"), list(jobs)
    failures: dict[Job, str] = {}
    running: dict[Any, tuple[Job, Any, int]] = {}
    free_seats = list(range(workers))
    fills_machine = workers == machine.usable_cores() <= len(jobs)
    try:
        while waiting or running:
            while waiting and free_seats:
                job, (answer, reply) = waiting.pop(0), context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(work, job, reply, workers > 1))
                process.start()
                reply.close()
                running[answer] = job, process, (seat := free_seats.pop())
                if fills_machine and process.pid:
                    machine.hold_to_core(process.pid, seat)
            ready = wait(list(running), timeout=5)
            for ended in [answer for answer in running if answer in ready]:
                job, process, seat = running.pop(ended)
                free_seats.append(seat)
                try:
                    failure = ended.recv()
                except EOFError:
                    failure = KILLED
                process.join()
                failures |= {job: failure} if failure else {}
            report_progress(jobs)
    finally:
        for _, process, _ in running.values():
            process.terminate()  # A run saves itself on this signal.
            process.join()
    return failures


def attempt(work: Work, job: Job) -> str | None:
    """Why the job failed, if it did."""
    try:
        work(job)
    except Exception as error:  # Whatever it is, the other runs go on.
        return first_line(error)
    return None


def _serve(work: Work, job: Job, reply: Connection, shares: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update(SHARING if shares else {})
    reply.send(attempt(work, job))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
