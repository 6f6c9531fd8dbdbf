"""Summing ticks up into the rows of `metrics.csv`."""

import csv
import io
from dataclasses import dataclass, field
from statistics import fmean

ROW_EVERY = 5_000
type Row = dict[str, float | None]


@dataclass
class Metrics:
    rows: list[Row] = field(default_factory=list)
    seconds: float = 0.0
    scores: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def close_row(self, step: int, epsilon: float) -> Row:
        last = self.rows[-1] if self.rows else {}
        seconds = max(self.seconds - (last.get("seconds") or 0), 1e-3)
        row: Row = {
            "step": step,
            "episodes": len(self.scores),
            "mean_score": round(fmean(self.scores), 3) if self.scores else None,
            "loss": float(f"{fmean(self.losses):.4g}") if self.losses else None,
            "epsilon": round(epsilon, 4),
            "seconds": round(self.seconds, 3),
            "steps_per_second": round((step - (last.get("step") or 0)) / seconds, 1),
        }
        self.rows.append(row)
        self.scores, self.losses = [], []
        return row

    def recent_score(self, episodes: int = 20) -> float | None:
        """The mean score in the last rows that together hold this many episodes."""
        total, count = sum(self.scores), float(len(self.scores))
        for row in reversed(self.rows):
            if count >= episodes:
                break
            total += (row["mean_score"] or 0) * (row["episodes"] or 0)
            count += row["episodes"] or 0
        return total / count if count else None


def to_csv(rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0] if rows else ["step"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
