"""Scoring an agent on a game, and a classifier on data."""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from PIL import Image
from scipy import special

from kerasurgeon_rl import progress
from kerasurgeon_rl.agents import check_plays, greedy_policy
from kerasurgeon_rl.environments.games import GameLike, find_game
from kerasurgeon_rl.environments.play import play_episodes
from kerasurgeon_rl.errors import ArgumentError, OutputError, require_count
from kerasurgeon_rl.files import PathLike, check_writable, written_whole
from kerasurgeon_rl.io.datasets import Data, DataLike, load_data
from kerasurgeon_rl.io.models import ModelLike, as_model
from kerasurgeon_rl.naming import game_in

FILM_FRAMES = 4_500  # Five minutes of play.
_FRAME_MILLISECONDS, _ZOOM, _BATCH_SIZE = 67, 3, 64


@dataclass(frozen=True)
class Scores:
    game: str
    scores: list[float]

    @property
    def mean_score(self) -> float:
        return float(np.mean(self.scores))

    @property
    def margin(self) -> float | None:
        """The half-width of a 95% interval for the mean."""
        if (count := len(self.scores)) < 2:
            return None
        return float(special.stdtrit(count - 1, 0.975) * np.std(self.scores, ddof=1) / count**0.5)


def evaluate(
    model: ModelLike,
    game: GameLike | None = None,
    episodes: int = 30,
    seed: int = 0,
    video: PathLike | None = None,
    overwrite: bool = False,
) -> Scores:
    """Play whole episodes, by default of the agent's own game. `video` is a GIF of the first."""
    require_count("episodes", episodes)
    require_count("seed", seed, least=0)
    if video is not None:
        if Path(video).suffix.lower() != ".gif":
            raise OutputError(f"A film is a GIF, so its name must end in .gif. Received: {video}")
        check_writable(video, overwrite)
    model = as_model(model)
    if not (game := game or game_in(model.name)):
        raise ArgumentError("The model does not record its game. Give --game, or --data.")
    found, film = find_game(game), list[Image.Image]()
    check_plays(model, found)

    def watch(frame: np.ndarray) -> None:
        if video is not None and len(film) < FILM_FRAMES:
            film.append(Image.fromarray(frame.repeat(_ZOOM, 0).repeat(_ZOOM, 1)))

    scores = play_episodes(found, greedy_policy(model), episodes, seed, watch)
    if video is not None:
        with written_whole(video, overwrite) as staged:
            film[0].save(
                staged, save_all=True, append_images=film[1:], duration=_FRAME_MILLISECONDS
            )
    return Scores(found.name, scores.tolist())


def accuracy(model: ModelLike, data: DataLike, preprocess: str | None = None) -> float:
    """The share of labelled samples that a classifier gets right."""
    model = as_model(model)
    loaded = load_data(data, model, preprocess, split="test")
    labels = loaded.classes().for_model(model)
    return accuracy_of(predictions(model, loaded), labels)


def predictions(model: keras.Model, data: Data) -> np.ndarray:
    """The model's first output."""
    starts = progress.track(range(0, len(data), _BATCH_SIZE), "Predicting")
    outputs = (model.predict_on_batch(data[at : at + _BATCH_SIZE].samples()) for at in starts)
    return np.concatenate([keras.tree.flatten(output)[0] for output in outputs]).astype(np.float32)


def decisions(outputs: np.ndarray) -> np.ndarray:
    """The class along the last axis. A single output is a probability, or else a logit."""
    if outputs.shape[-1] > 1:
        return outputs.argmax(axis=-1)
    return outputs[..., 0] > (0.5 if 0 <= outputs.min() <= outputs.max() <= 1 else 0)


def accuracy_of(outputs: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(decisions(outputs) == labels))
