"""Telling a game from a data set."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from kerasurgeon_rl.environments.games import is_atari


def is_data(target: Any) -> bool:
    """An Atari game's name wins over a folder of that name, which `./` reaches."""
    if not isinstance(target, str):
        return isinstance(target, os.PathLike | np.ndarray | tuple)
    return not is_atari(target) and (Path(target).exists() or target.endswith((".npz", ".npy")))
