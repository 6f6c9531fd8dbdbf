"""Printing the results that several commands share."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .display import print_json, print_table, say

if TYPE_CHECKING:
    from kerasurgeon_rl.report import Report
    from kerasurgeon_rl.run_folder import Run

_RANKING_COLUMNS = {
    "name": ("source", ""),
    "score": ("score", ".3f"),
    "distance": ("distance", ".3f"),
    "state_distance": ("state", ".3f"),
    "action_distance": ("action", ".3f"),
    "raw_state_distance": ("raw state", ",.1f"),
    "silent_share": ("silent", ".0%"),
    "keep": ("keep", "g"),
}


def print_ranking(ranking: list[dict[str, Any]]) -> None:
    shown = {key: column for key, column in _RANKING_COLUMNS.items() if key in ranking[0]}
    rows = ([format(each[key], form) for key, (_, form) in shown.items()] for each in ranking)
    print_table([title for title, _ in shown.values()], rows)
    for each in ranking:
        if each["note"]:
            say(f"{each['name']}: {each['note']}.")


def print_report(report: Report, output: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(report))
    else:
        before, after = report.before, report.after
        sizes = {
            "parameters": (before.params, after.params),
            "MACs": (before.macs, after.macs),
            "file bytes": (before.file_bytes, after.file_bytes),
            "ms for a batch of 16": (round(before.latency_ms, 1), round(after.latency_ms, 1)),
        }
        rows = [(name, a, b, f"{a / b:.2f}×" if b else "") for name, (a, b) in sizes.items()]
        if after.accuracy is not None:
            rows.append(("accuracy", f"{before.accuracy:.1%}", f"{after.accuracy:.1%}", ""))  # type: ignore[arg-type]
        print_table(["", "before", "after", "cut by"], rows)
        if report.agreement is not None:
            say(f"Same answer on {report.agreement:.1%} of {report.checked} samples kept out.")
        print_held(report.held)
        say(f"Wrote {output}")
    if report.warning:
        say(report.warning, err=True)


def print_held(held: dict[str, str]) -> None:
    for layer, reason in held.items():
        say(f"Held the channels of {layer}: {reason}.")


def print_run(run: Run, as_json: bool) -> None:
    if as_json:
        keys = ("steps", "steps_per_second", "score", "accuracy")
        print_json({key: getattr(run, key) for key in keys})
        return
    score = "" if run.score is None else f" Recent score: {run.score:,.1f}."
    if run.accuracy is not None:
        score = f" Accuracy on the tenth kept out: {run.accuracy:.1%}."
    say(f"Trained for {run.steps:,} steps, at {run.steps_per_second:,.0f} a second.{score}")
    say(f"Wrote {run.folder}")
