"""Saving a run so that it can go on. Each save adds only the frames that are new."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np

from kerasurgeon_rl import run_folder
from kerasurgeon_rl.dqn.loop import TrainingState
from kerasurgeon_rl.dqn.metrics import Metrics
from kerasurgeon_rl.dqn.replay import Replay
from kerasurgeon_rl.errors import TrainingError, first_line
from kerasurgeon_rl.files import written_whole


class Checkpoints:
    """Frames are written first and the checkpoint that lists them last, so a kill harms none."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / run_folder.CHECKPOINT
        self._frames_folder = folder / run_folder.REPLAY
        self._spans: list[tuple[int, int]] = []

    def save(self, state: TrainingState, metrics: Metrics, frames: np.ndarray) -> None:
        replay, weights = state.replay, state.learner.snapshot()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise TrainingError("The weights turned NaN. The run folder holds the last good model.")
        oldest = max(replay.ticks - replay.rows, 0)
        spans = [span for span in self._spans if span[1] > oldest]
        first_new = spans[-1][1] if spans else oldest
        if first_new < replay.ticks:
            spans.append((first_new, replay.ticks))
            self._write_frames(replay, spans[-1])
        facts = {
            "step": state.step,
            "rng": state.rng.bit_generator.state,
            "metrics": asdict(metrics),
            "spans": spans,
        }
        arrays = {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8), "frames": frames}
        with written_whole(self._path) as staged:
            np.savez(staged, allow_pickle=False, **arrays, **weights, **replay.bookkeeping())
        self._spans = spans
        for unlisted in set(self._frames_folder.glob("*.frames")) - set(map(self._file, spans)):
            unlisted.unlink()

    def restore(self, state: TrainingState) -> Metrics:
        """Load the last checkpoint, if there is one. The episodes then under way are cut short."""
        if not self._path.exists():
            return Metrics()
        try:
            with np.load(self._path) as saved:
                facts = json.loads(saved["facts"].tobytes())
                state.learner.restore(saved)
                state.replay.restore(saved)
                self._spans = [(first, last) for first, last in facts["spans"]]
                for span in self._spans:
                    self._read_frames(state.replay, span)
                state.replay.cut_episodes(saved["frames"])
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise TrainingError(
                f"Cannot resume from {self._path.parent}: {first_line(error)}. Train on from its "
                "model with --init and a new folder."
            ) from error
        state.step, state.rng.bit_generator.state = facts["step"], facts["rng"]
        return Metrics(**facts["metrics"])

    def _file(self, span: tuple[int, int]) -> Path:
        return self._frames_folder / f"{span[0]}-{span[1]}.frames"

    def _write_frames(self, replay: Replay, span: tuple[int, int]) -> None:
        # Little changes between frames, so their difference is mostly runs of zeros.
        packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
        previous = np.zeros_like(replay.frames[0])
        with written_whole(self._file(span)) as staged, staged.open("wb") as file:
            for tick in range(*span):
                row = replay.frames[tick % replay.rows]
                file.write(packer.compress((row ^ previous).data))
                previous = row
            file.write(packer.flush())

    def _read_frames(self, replay: Replay, span: tuple[int, int]) -> None:
        row = np.zeros_like(replay.frames[0])
        changes = np.frombuffer(zlib.decompress(self._file(span).read_bytes()), np.uint8)
        for tick, change in enumerate(changes.reshape(span[1] - span[0], *row.shape), span[0]):
            row ^= change
            replay.frames[tick % replay.rows] = row
