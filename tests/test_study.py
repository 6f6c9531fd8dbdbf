import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from kerasurgeon_cli.main import kst

import kerasurgeon_rl as ks
from kerasurgeon_rl import machine
from kerasurgeon_rl.curves import Curve, read_curve
from kerasurgeon_rl.study import outcome, statistics
from kerasurgeon_rl.study.comparison import Comparison
from kerasurgeon_rl.study.jobs import Job
from kerasurgeon_rl.study.processes import default_workers, run_here

STORED = Path(__file__).parent / "formats/study-1"
STORED_SETTINGS = {
    "arms": [],
    "seeds": [0],
    "keep": 0.01,
    "recipe": ks.Recipe(environments=1, replay_capacity=100),
}


def seeds_of(*scores):
    steps = np.array([[100, 200, 300, 400]] * len(scores))
    return Curve(steps, steps * 0.6, np.array(scores, float), np.ones(steps.shape))


def test_windows_weigh_episodes_and_repeat_the_last_score():
    steps = np.array([500, 1000, 1500, 2005, 3000])
    curve = Curve(steps, steps, np.array([1, 5, np.nan, np.nan, 7]), np.array([3, 1, 0, 0, 2]))
    windows = curve.windowed(1000)
    assert (windows.steps.tolist(), windows.scores.tolist()) == ([1000, 2005, 3000], [2, 2, 7])


def test_figures_and_verdicts_as_by_hand():
    arms = {
        "scratch": seeds_of([0, 1, 3, 5], [0, 2, 4, 6], [0, 0, 2, 4]),
        "transfer": seeds_of([2, 5, 8, 8], [1, 4, 9, 9], [3, 6, 7, 10]),
        "random": seeds_of([0, 0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0]),
        "whole": seeds_of([0, 0, 1, 3], [0, 3, 6, 7], [0, 1, 3, 4]),
        "worst": seeds_of([9, 9, 9, 9]),
    }
    _, transfer, random, *_ = outcome.arm_results({"Pong": arms})
    assert transfer == outcome.ArmResult("Pong", "transfer", 3, 8.5, 6, 200, 2)
    assert random.steps_to_control is None
    verdicts = outcome.verdicts({"Pong": arms})
    assert [v.verdict for v in verdicts] == ["helped", "hurt", "cannot tell", "cannot tell"]
    assert verdicts[0].gain == pytest.approx((6 - 2.25) / 10)
    assert [v.seeds for v in verdicts] == [3, 3, 3, 1]


def test_the_command_prints_no_interval_from_too_few_seeds(monkeypatch):
    scratch = seeds_of([0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0])
    arms = {"scratch": scratch, "transfer": scratch, "worst": seeds_of([9, 9, 9, 9])}
    study = Comparison([], outcome.verdicts({"Pong": arms}), {})
    monkeypatch.setattr(ks, "compare", lambda **_: study)
    output = CliRunner().invoke(kst, ["compare", "pong", "-o", "study", "--recipe", "paper"]).output
    assert "transfer: cannot tell. Gain +0.00 (+0.00 to +0.00)." in output
    assert "worst: cannot tell. Gain +1.00 (too few seeds for an interval)." in output


@pytest.mark.parametrize("games", [1, 9])
def test_equal_arms_get_a_verdict_about_one_time_in_twenty(games, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 300)
    studies = np.random.default_rng(0).normal(size=(1000, 2, games, 3))
    found = [statistics.verdict(statistics.gain(*arms), seeds=3) for arms in studies]
    assert 1 - found.count("cannot tell") / len(found) == pytest.approx(0.05, abs=0.025)


def test_the_interquartile_mean_ignores_the_extremes():
    assert statistics.interquartile_mean(np.array([-99, 1, 2, 500])) == 1.5


def die_or_fail_or_finish(job):
    if job.seed == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    if job.seed == 1:
        raise ValueError("no good")
    job.folder.mkdir(parents=True)


def test_one_failed_run_does_not_lose_the_others(tmp_path):
    jobs = [Job(tmp_path, "Pong", "scratch", seed, 1, 0.5, None, ks.Recipe()) for seed in range(3)]
    failures = run_here(jobs, die_or_fail_or_finish, workers=2)
    assert failures == {jobs[0]: "its process was killed", jobs[1]: "no good"}
    assert jobs[2].folder.exists()


def name_the_cores(job):
    raise ValueError(sorted(os.sched_getaffinity(0)))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Only Linux holds a process.")
def test_runs_that_fill_the_machine_have_a_core_each(tmp_path):
    cores = sorted(os.sched_getaffinity(0))
    jobs = [Job(tmp_path, "Pong", "scratch", seed, 1, 0.5, None, ks.Recipe()) for seed in cores]
    assert set(run_here(jobs, name_the_cores, len(cores)).values()) == {f"[{c}]" for c in cores}
    assert run_here(jobs[:1], name_the_cores, workers=1) == {jobs[0]: str(cores)}


def test_no_more_runs_start_than_memory_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(machine, "available_memory", lambda: 30 * 10**9)
    assert default_workers(Job(tmp_path, "Pong", "scratch", 0, 10**6, 0.5, None, ks.Recipe())) == 10


def test_a_study_of_the_first_format_goes_on_and_a_later_one_is_refused(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "study")
    assert not ks.compare("pong", folder, steps=8, **STORED_SETTINGS).failures
    assert read_curve(folder / "Pong/scratch/scratch-seed0/metrics.csv").steps.tolist() == [4, 8]
    (folder / "study.json").write_text('{"version": 2}')
    with pytest.raises(ks.OutputError, match="study of format 2"):
        ks.compare("pong", folder, steps=8, **STORED_SETTINGS)


def test_a_short_study_trains_and_reports(tmp_path):
    settings = {"seeds": [4], "steps": 5_100, "keep": 0.25, "sources": ["zoo:gopher"]}
    study = ks.compare("breakout", tmp_path, arms=["random"], **settings)
    assert not study.failures and [r.arm for r in study.results] == ["random", "scratch"]
    assert [v.verdict for v in study.verdicts] == ["cannot tell"]
    sizes = {ks.load_model(run).count_params() for run in tmp_path.glob("Breakout/*/*-seed4")}
    assert sizes == {107_694 - 2 * 129}
    assert (tmp_path / "results.csv").read_text().count("Breakout") == 2
    assert (tmp_path / "curves.png").exists()
