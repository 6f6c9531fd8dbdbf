"""Folders of images, with or without a subfolder for each class."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.errors import DataError, first_line

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_COLOUR_MODES = {1: "grayscale", 3: "rgb", 4: "rgba"}


def list_images(folder: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The path of each image, and the name of its class."""
    found = (path.relative_to(folder) for path in folder.rglob("*"))
    names = sorted(
        path
        for path in found
        if path.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in path.parts)
    )
    if not names:
        raise DataError(f"The folder {folder} holds no images.")
    paths = np.array([folder / name for name in names], object)
    if any(len(name.parts) == 1 for name in names):
        return paths, None
    return paths, np.array([name.parts[0] for name in names])


def read_image(path: Path, shape: tuple[Any, ...]) -> np.ndarray:
    if len(shape) != 3 or shape[-1] not in _COLOUR_MODES:
        raise DataError(f"Images cannot feed a model whose input has shape {shape}.")
    try:
        image = keras.utils.load_img(path, _COLOUR_MODES[shape[-1]], shape[:2], "bilinear")
    except OSError as error:
        raise DataError(f"Cannot read the image {path}: {first_line(error)}") from error
    pixels = np.asarray(image).reshape(shape)
    # Keras leaves grey images of 16 bits as they are.
    return (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels
