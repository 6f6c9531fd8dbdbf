"""Training transfer and its controls over several seeds, and reporting on them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kerasurgeon_rl.dqn.metrics import to_csv
from kerasurgeon_rl.dqn.recipe import Recipe, find_recipe
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.errors import ArgumentError, OutputError, TrainingError, require_count
from kerasurgeon_rl.files import PathLike, write_text
from kerasurgeon_rl.pictures.figures import save_picture
from kerasurgeon_rl.pictures.learning import plot_curves
from kerasurgeon_rl.ranking.ranker import SourceRanker
from kerasurgeon_rl.ranking.sources import listed_sources
from kerasurgeon_rl.ranking.width import Keep
from kerasurgeon_rl.run_folder import read_versioned
from kerasurgeon_rl.study import ARMS, CONTROL, DEFAULT_ARMS
from kerasurgeon_rl.study.arms import run_job
from kerasurgeon_rl.study.cluster import check_cluster, run_on_cluster
from kerasurgeon_rl.study.jobs import Job
from kerasurgeon_rl.study.outcome import (
    ArmResult,
    Verdict,
    arm_results,
    read_seeds,
    verdicts,
)
from kerasurgeon_rl.study.processes import default_workers, run_here

FORMAT, VERSION, _MARK = "kerasurgeon-study", 1, "study.json"


@dataclass(frozen=True)
class Comparison:
    results: list[ArmResult]
    verdicts: list[Verdict]
    #: Why each run that failed did, by its folder. Such runs are in no figure.
    failures: dict[str, str]


def compare(
    games: str | Sequence[str],
    output: PathLike,
    *,
    arms: Sequence[str] = DEFAULT_ARMS,
    seeds: Sequence[int] = (0, 1, 2),
    steps: int = 300_000,
    keep: Keep = 0.5,
    sources: Sequence[PathLike] | None = None,
    recipe: str | Recipe = "fast",
    workers: int | None = None,
    ray: str | None = None,
) -> Comparison:
    """Train each arm on each game with each seed, and compare it with `scratch` at the same width.

    ```python
    if __name__ == "__main__":  # Each run has a process of its own.
        ks.compare(["pong", "boxing"], "study").verdicts
    ```

    The same call resumes. The folder gets the runs, `results.csv` and `curves.png`. `ray` is the
    address of a Ray cluster to run on; `workers` limits the runs at once, here or there.
    """
    require_count("workers", 1 if workers is None else workers)
    require_count("steps", steps)
    for seed in seeds:
        SourceRanker(keep, seed=seed)  # Checks both.
    if unknown := set(arms) - set(ARMS):
        raise ArgumentError(f"There is no arm {min(unknown)!r}. The arms are {', '.join(ARMS)}.")
    found = dict.fromkeys(map(find_game, [games] if isinstance(games, str) else games))
    if not (found and seeds):
        raise ArgumentError("A study needs at least one game and one seed.")
    paths, folder = None if sources is None else tuple(map(str, sources)), Path(output)
    for source in listed_sources(paths, None) if paths else ():
        source.open_agent()
    if ray is not None:
        check_cluster(ray)
    chosen = find_recipe(recipe)
    _open_study(folder)

    jobs = [
        Job(folder, game.name, arm, seed, steps, keep, paths, chosen)
        for seed in dict.fromkeys(seeds)
        for game in found
        for arm in dict.fromkeys([*arms, CONTROL])
    ]
    if ray is None:
        failures = run_here(jobs, run_job, workers or default_workers(jobs[0]))
    else:
        failures = run_on_cluster(jobs, run_job, ray, workers)
    if not (finished := [job for job in jobs if job not in failures]):
        raise TrainingError(f"Every run failed. The first: {failures[jobs[0]]}")
    curves = read_seeds(finished)
    results = arm_results(curves)
    write_text(folder / "results.csv", to_csv([asdict(result) for result in results]))
    save_picture(plot_curves([job.folder for job in finished]), folder / "curves.png", True)
    return Comparison(results, verdicts(curves), {str(j.folder): f for j, f in failures.items()})


def _open_study(folder: Path) -> None:
    if (folder / _MARK).exists():
        read_versioned(folder / _MARK, "study", VERSION)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder} already exists and is not a study. Choose another name.")
    else:
        write_text(folder / _MARK, json.dumps({"format": FORMAT, "version": VERSION}) + "\n")
