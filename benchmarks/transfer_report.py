"""The transfer study's tables and picture, from its curves."""

import csv
import math
import statistics
from dataclasses import asdict

from manual import number, replace_table
from shared import PICTURES, RESULTS, Table

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo
from kerasurgeon_rl.study import CONTROL, FEWEST_SEEDS
from kerasurgeon_rl.study.jobs import Job
from kerasurgeon_rl.study.outcome import Seeds, arm_results, read_seeds, verdicts

KEEP, OTHER_KEEPS = 0.5, (0.25, "auto", 0.75)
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


def report(jobs: list[Job]) -> None:
    games = read_study(jobs)
    every_arm(games)
    head_start(games, "scratch", "steps")
    head_start(games, "scratch-full", "minutes")
    answers(games)
    picture = ks.plot_curves([job.folder for job in jobs if job.keep == KEEP])
    ks.save_picture(picture, PICTURES / "transfer.png", overwrite=True)


def widths_like_auto() -> dict[tuple[str, int], float]:
    """By game and seed, the fixed width whose starting network is the one that `auto` makes."""
    with (RESULTS / "auto_width.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["same_start"] == "True"]
    return {(row["game"], int(row["seed"])): float(row["keep"]) for row in rows}


def read_study(jobs: list[Job]) -> Seeds:
    """Curves by game and arm. Transfer at another width is an arm of its own."""
    games = read_seeds([job for job in jobs if job.keep == KEEP])
    transfers, like_auto = [job for job in jobs if job.arm == "transfer"], widths_like_auto()
    for keep in OTHER_KEEPS:
        runs = [job for job in transfers if job.keep == keep]
        if keep == "auto":
            runs += [job for job in transfers if job.keep == like_auto.get((job.game, job.seed))]
        for game, arms in read_seeds(runs).items():
            games.setdefault(game, {})[f"keep-{keep}"] = arms["transfer"]
    return games


def against(games: Seeds, arm: str, control: str) -> Seeds:
    return {
        game: {CONTROL: arms[control], arm: arms[arm]}
        for game, arms in games.items()
        if {arm, control} <= arms.keys()
    }


def stays_at_random(game: str, score: float) -> bool:
    return score <= RANDOM_PLAY[game] + max(1, abs(RANDOM_PLAY[game]) / 10)


def every_arm(games: Seeds) -> None:
    table, finals = Table("transfer_arms"), {}
    for result in arm_results(games):
        table.add(**asdict(result))
        finals.setdefault(result.arm, {})[result.game] = number(result.final_score)
    rows = [
        [f"`{arm}`", *(scores.get(game, "") for game in THREE_GAMES)]
        for arm, scores in finals.items()
    ]
    replace_table("transfer_arms", rows)


def head_start(games: Seeds, control: str, cost: str) -> None:
    """What transfer spends to reach the control's final score, over what the control spends."""
    table, rows, ratios = Table(f"transfer_{cost}"), [], []
    for game, pair in against(games, "transfer", control).items():
        theirs, ours = arm_results({game: pair})
        needed = [getattr(each, f"{cost}_to_control") or math.inf for each in (ours, theirs)]
        ratio, verdict = needed[0] / needed[1], verdicts({game: pair})[0].verdict
        counted = not stays_at_random(game, theirs.final_score)
        ratios += [ratio] if counted else []
        table.add(
            game=game,
            control_final=theirs.final_score,
            transfer_final=ours.final_score,
            transfer_needs=needed[0],
            control_needs=needed[1],
            ratio=ratio,
            counted=counted,
            verdict=verdict,
        )
        spent = ["never" if math.isinf(each) else number(each) for each in needed]
        shown = number(ratio, 2) if counted else "left out"
        rows.append(
            [game, number(theirs.final_score), number(ours.final_score), *spent, shown, verdict]
        )
    if ratios:
        median = statistics.median(ratios)
        table.add(game=f"median of {len(ratios)}", ratio=median)
        rows.append([f"median of {len(ratios)}", "", "", "", "", number(median, 2), ""])
    replace_table(f"transfer_{cost}", rows)


def answers(games: Seeds) -> None:
    table, rows = Table("transfer_answers"), []
    for arm, control in QUESTIONS:
        pairs = against(games, arm, control)
        for answer in verdicts(pairs):
            row = {"control": control, "games": len(pairs), **asdict(answer)}
            if answer.seeds < FEWEST_SEEDS:
                table.add(**row | {"low": None, "high": None})
                continue
            table.add(**row)
            gain, low, high = (number(row[key], 2) for key in ("gain", "low", "high"))
            rows.append(
                [f"`{arm}`", f"`{control}`", len(pairs), gain, f"{low} to {high}", answer.verdict]
            )
    replace_table("transfer_answers", rows)
