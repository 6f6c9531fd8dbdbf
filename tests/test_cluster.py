import os
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from test_study import STORED, STORED_SETTINGS

import kerasurgeon_rl as ks
from kerasurgeon_rl.curves import read_curve
from kerasurgeon_rl.study.cluster import run_on_cluster
from kerasurgeon_rl.study.jobs import Job


@pytest.fixture(scope="module")
def address():
    """A real cluster, on loopback alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        from ray.cluster_utils import Cluster

        # That server asks cloud metadata services where it runs, even with usage reports off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        cluster = Cluster()
        cluster.add_node(num_cpus=2, node_ip_address="127.0.0.1", resources={}, memory=8 * 2**30)
        yield cluster.address
        cluster.shutdown()


def kill_the_worker_of(run):
    deadline = time.monotonic() + 240
    while len(read_curve(run / "metrics.csv").steps) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(file.path == str(run / ".lock") for file in process.open_files()):
                process.kill()
                return read_curve(run / "metrics.csv").steps.tolist()


def test_a_study_survives_a_worker_killed_mid_run(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(STORED, tmp_path / "study") / "Pong/scratch/scratch-seed0"
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_the_worker_of, run)
        study = ks.compare("pong", "study", steps=6000, ray=address, **STORED_SETTINGS)
    assert killing.result() == [4, 5000] and not study.failures
    assert read_curve(run / "metrics.csv").steps.tolist() == [4, 5000, 6000]


def test_failures_on_a_cluster_are_told_apart(address, tmp_path):
    def work(job):
        if job.seed == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        if job.seed == 1:
            raise ValueError("no good")

    jobs = [Job(tmp_path, "Pong", "scratch", seed, 1, 0.5, None, ks.Recipe()) for seed in range(3)]
    jobs.append(replace(jobs[2], study=tmp_path / "elsewhere"))
    failures = run_on_cluster(jobs, work, address, None)
    assert "must share it" in failures.pop(jobs[3])
    assert failures == {jobs[0]: "its process was killed", jobs[1]: "no good"}


def test_a_wrong_address_is_refused_before_a_folder_is_made(tmp_path):
    with socket.socket() as closed, pytest.raises(ks.TrainingError, match="No Ray cluster"):
        closed.bind(("127.0.0.1", 0))
        ks.compare("pong", tmp_path / "study", ray=f"127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(ks.ArgumentError, match="HOST:PORT"):
        ks.compare("pong", tmp_path / "study", ray="head")
    assert not list(tmp_path.iterdir())
