"""Running a study's jobs on a Ray cluster whose machines share the study's folder."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from kerasurgeon_rl.errors import ArgumentError, TrainingError, first_line
from kerasurgeon_rl.study.jobs import Job, report_progress
from kerasurgeon_rl.study.processes import KILLED, SHARING, Work, attempt, memory_needed

RESTARTS = 3
_HANDED_ON = ("KERAS_BACKEND", "TF_ENABLE_ONEDNN_OPTS")


def check_cluster(address: str) -> None:
    """Ray itself would go on trying a dead address for minutes."""
    if find_spec("ray") is None:
        raise ArgumentError('A study on a cluster needs Ray: pip install "kerasurgeon-rl[ray]"')
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or "/" in host:
        raise ArgumentError(f"A Ray address is HOST:PORT or `auto`. Received: {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise TrainingError(f"No Ray cluster answers at {address}: {first_line(error)}") from error


def run_on_cluster(
    jobs: Sequence[Job], work: Work, address: str, workers: int | None
) -> dict[Job, str]:
    """Return why each failed job failed. One whose worker dies goes on from its last save."""
    import ray

    variables = SHARING | {name: os.environ[name] for name in _HANDED_ON if name in os.environ}
    connected_here = not ray.is_initialized()
    try:
        if connected_here:
            ray.init(address, log_to_driver=False, logging_level="error")
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise TrainingError(f"Cannot join Ray at {address}: {first_line(error)}") from error
    # A task that asks for more than any machine has would wait for ever.
    most = max(node["Resources"].get("memory", 0) for node in ray.nodes())
    task = ray.remote(
        num_cpus=1,
        memory=min(memory_needed(jobs[0]), int(most)),
        max_calls=1,
        max_retries=RESTARTS,
        runtime_env={"env_vars": variables},
    )(_serve)
    waiting, failures = list(jobs), dict[Job, str]()
    running: dict[Any, Job] = {}
    try:
        while waiting or running:
            while waiting and len(running) < (workers or len(jobs)):
                job = waiting.pop(0)
                running[task.remote(work, job, os.getcwd())] = job
            for ended in ray.wait(list(running), timeout=5)[0]:
                try:
                    failure = ray.get(ended)
                except ray.exceptions.RayTaskError as error:
                    failure = first_line(error.cause)
                except ray.exceptions.RayError:
                    failure = KILLED
                job = running.pop(ended)
                failures |= {job: failure} if failure else {}
            report_progress(jobs)
    finally:
        for unfinished in running:
            ray.cancel(unfinished)
        if connected_here:
            ray.shutdown()
    return failures


def _serve(work: Work, job: Job, working_folder: str) -> str | None:
    with suppress(OSError):  # Only relative paths need it.
        os.chdir(working_folder)
    if not job.study.is_dir():
        return f"{socket.gethostname()} cannot see {job.study}. All machines must share it."
    return attempt(work, job)
