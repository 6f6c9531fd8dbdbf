"""What the benchmarks have in common."""

import csv
import multiprocessing
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"
PICTURES = Path(__file__).parent.parent / "docs/pictures"
# Exactness is checked against the tests' oracle.
sys.path.append(str(Path(__file__).parent.parent / "tests"))


def reference_data() -> Path:
    if "KST_REFERENCE_DATA" not in os.environ:
        raise SystemExit("Set KST_REFERENCE_DATA: docs/benchmarks.md lists what the folder holds.")
    return Path(os.environ["KST_REFERENCE_DATA"])


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(*works: Callable[[], object], turns: int = 3) -> list[float]:
    """The median seconds of each. They take turns, so that all meet the same noise."""
    times = [[seconds(work) for work in works] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


class Table:
    """Prints each row as it comes, and keeps all of them in `results/NAME.csv`."""

    def __init__(self, name: str) -> None:
        self._path, self._rows = RESULTS / f"{name}.csv", []

    def add(self, **row: object) -> None:
        row = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in row.items()}
        print(row, flush=True)
        self._rows.append(row)
        with self._path.open("w", newline="") as file:
            columns = dict.fromkeys(key for each in self._rows for key in each)
            writer = csv.DictWriter(file, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(self._rows)


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """Of this process alone: `getrusage` would carry over the peak of its parent."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def batched(arrays: Any, size: int = 32, shuffle: bool = False) -> Any:
    """Input for `predict` or `fit`. Given arrays, they would also wait for tf.data's autotuner,
    and so make a slower yardstick."""
    import tensorflow as tf

    options, data = tf.data.Options(), tf.data.Dataset.from_tensor_slices(arrays)
    options.autotune.enabled = False
    return (data.shuffle(len(data), 0) if shuffle else data).batch(size).with_options(options)
