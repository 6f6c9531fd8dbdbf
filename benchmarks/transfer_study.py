"""Transfer against its controls, on the zoo's nine games.

python benchmarks/transfer_study.py              rebuilds the tables and the picture
python benchmarks/transfer_study.py runs/study   first trains, there, each run that has no curve
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from shared import RESULTS
from transfer_report import KEEP, OTHER_KEEPS, RANDOM_PLAY, THREE_GAMES, report, widths_like_auto

import kerasurgeon_rl as ks
from kerasurgeon_rl import machine, run_folder
from kerasurgeon_rl.study.jobs import PREPARATION, Job
from kerasurgeon_rl.study.processes import default_workers, run_here

CURVES = RESULTS / "transfer_study"
SEEDS, STEPS = (11, 12, 13), 300_000


def planned(study: Path) -> list[Job]:
    """Every run, a question at a time, so that a study cut short has whole answers."""

    def runs(games, arms, seeds=SEEDS, keep=KEEP):
        folder = study / f"keep-{keep}"
        return [
            Job(folder, game, arm, seed, STEPS, keep, None, ks.Recipe())
            for seed in seeds
            for game in games
            for arm in arms
        ]

    widths = [job for keep in OTHER_KEEPS for job in runs(THREE_GAMES, ["transfer"], keep=keep)]
    like_auto = widths_like_auto()
    three_games_first = dict.fromkeys([*THREE_GAMES, *RANDOM_PLAY])
    return [
        *runs(RANDOM_PLAY, ["transfer", "scratch"]),
        *runs(RANDOM_PLAY, ["scratch-full"], SEEDS[:1]),
        *runs(THREE_GAMES, ["random", "worst"]),
        *(job for job in widths if job.keep != "auto" or (job.game, job.seed) not in like_auto),
        *(job for game in three_games_first for job in runs([game], ["paper"])),
        *runs(RANDOM_PLAY, ["scratch-full"], SEEDS[1:]),
        *runs(THREE_GAMES, ["whole"]),
    ]


def stored(job: Job) -> Job:
    return replace(job, study=CURVES / job.study.name)


def is_done(job: Job) -> bool:
    return stored(job).steps_done() == job.steps


def train_and_store(job: Job) -> None:
    from kerasurgeon_rl.study.arms import run_job  # TensorFlow is not needed for the tables.

    run_job(job)
    if job.steps_done() == job.steps:
        stored(job).folder.mkdir(parents=True, exist_ok=True)
        for name in (run_folder.SETTINGS, PREPARATION, run_folder.METRICS):
            shutil.copy(job.folder / name, stored(job).folder)


def train_missing(study: Path) -> None:
    machine.prefer_onednn()
    if jobs := [job for job in planned(study) if not is_done(job)]:
        for job, failure in run_here(jobs, train_and_store, default_workers(jobs[0])).items():
            print(f"{job.folder} failed: {failure}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train_missing(Path(sys.argv[1]))
    done = [job for job in planned(CURVES) if is_done(job)]
    print(f"{len(done)} of {len(planned(CURVES))} runs have a curve.")
    report(done)
