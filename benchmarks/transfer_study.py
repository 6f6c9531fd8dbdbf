"""Transfer against its controls, on the zoo's nine games.

python benchmarks/transfer_study.py              rebuilds the tables and the picture
python benchmarks/transfer_study.py runs/study   first trains, there, each run that has no curve
"""

import math
import shutil
import statistics
import sys
from dataclasses import asdict, replace
from pathlib import Path

from shared import PICTURES, RESULTS, Table

import kerasurgeon_rl as ks
from kerasurgeon_rl import machine, run_folder, zoo
from kerasurgeon_rl.study import CONTROL, FEWEST_SEEDS
from kerasurgeon_rl.study.jobs import PREPARATION, Job
from kerasurgeon_rl.study.outcome import arm_results, read_seeds, verdicts
from kerasurgeon_rl.study.processes import default_workers, run_here

CURVES = RESULTS / "transfer_study"
SEEDS, STEPS, KEEP = (11, 12, 13), 300_000, 0.5
OTHER_KEEPS = (0.25, 0.75, "auto")
RANDOM_PLAY = {card.game: card.random_score for card in zoo.cards()}
THREE_GAMES = ("Atlantis", "Pong", "SpaceInvaders")
#: Each arm, and what it is to beat.
QUESTIONS = [
    ("transfer", "scratch"),
    ("transfer", "scratch-full"),
    ("paper", "scratch"),
    ("transfer", "random"),
    ("transfer", "worst"),
    ("whole", "scratch-full"),
    *((f"keep-{keep}", "transfer") for keep in OTHER_KEEPS),
]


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

    return [
        *runs(RANDOM_PLAY, ["transfer", "scratch"]),
        *runs(RANDOM_PLAY, ["scratch-full"], SEEDS[:1]),
        *runs(THREE_GAMES, ["random", "worst"]),
        *(job for keep in OTHER_KEEPS for job in runs(THREE_GAMES, ["transfer"], keep=keep)),
        *runs(RANDOM_PLAY, ["scratch-full"], SEEDS[1:]),
        *runs(RANDOM_PLAY, ["paper"]),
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


def read_study(jobs: list[Job]) -> dict:
    """Curves by game and arm. Transfer at another width is an arm of its own."""
    games = read_seeds([job for job in jobs if job.keep == KEEP])
    for keep in OTHER_KEEPS:
        for game, arms in read_seeds([job for job in jobs if job.keep == keep]).items():
            games.setdefault(game, {})[f"keep-{keep}"] = arms["transfer"]
    return games


def against(games: dict, arm: str, control: str) -> dict:
    return {
        game: {CONTROL: arms[control], arm: arms[arm]}
        for game, arms in games.items()
        if {arm, control} <= arms.keys()
    }


def stays_at_random(game: str, score: float) -> bool:
    return score <= RANDOM_PLAY[game] + max(1, abs(RANDOM_PLAY[game]) / 10)


def head_start(games: dict, control: str, cost: str) -> None:
    """What transfer spends to reach the control's final score, over what the control spends."""
    table, ratios = Table(f"transfer_{cost}"), []
    for game, pair in against(games, "transfer", control).items():
        theirs, ours = arm_results({game: pair})
        needed = [getattr(each, f"{cost}_to_control") or math.inf for each in (ours, theirs)]
        counted = not stays_at_random(game, theirs.final_score)
        ratios += [needed[0] / needed[1]] if counted else []
        table.add(
            game=game,
            control_final=theirs.final_score,
            transfer_final=ours.final_score,
            transfer_needs=needed[0],
            control_needs=needed[1],
            ratio=needed[0] / needed[1],
            counted=counted,
            verdict=verdicts({game: pair})[0].verdict,
        )
    if ratios:
        table.add(game=f"median of {len(ratios)}", ratio=statistics.median(ratios))


def report() -> None:
    jobs = [job for job in planned(CURVES) if is_done(job)]
    print(f"{len(jobs)} of {len(planned(CURVES))} runs have a curve.")
    games, every_arm, answers = read_study(jobs), Table("transfer_arms"), Table("transfer_answers")
    for result in arm_results(games):
        every_arm.add(**asdict(result))
    head_start(games, "scratch", "steps")
    head_start(games, "scratch-full", "minutes")
    for arm, control in QUESTIONS:
        pairs = against(games, arm, control)
        for answer in verdicts(pairs):
            blanks = {} if answer.seeds >= FEWEST_SEEDS else {"low": None, "high": None}
            answers.add(control=control, games=len(pairs), **asdict(answer) | blanks)
    picture = ks.plot_curves([job.folder for job in jobs if job.keep == KEEP])
    ks.save_picture(picture, PICTURES / "transfer.png", overwrite=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train_missing(Path(sys.argv[1]))
    report()
