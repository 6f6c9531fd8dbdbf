"""Data sets on disk: `.npz`, `.npy` and folders of images."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl.errors import DataError, first_line
from kerasurgeon_rl.files import PathLike
from kerasurgeon_rl.io.pixels import check_pixel_range, converted
from kerasurgeon_rl.samples import fitted
from kerasurgeon_rl.structure.costs import closed
from kerasurgeon_rl.structure.graph import as_functional

_IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_LABELS_OF = {"x": "y", "images": "labels", "data": "labels", "arr_0": "arr_1"}
_COLOUR_MODES = {1: "grayscale", 3: "rgb", 4: "rgba"}


@dataclass(frozen=True)
class Data:
    """`items` are samples, or the paths of images that are read when they are asked for."""

    items: np.ndarray
    labels: np.ndarray | None
    shape: tuple[Any, ...]
    preprocess: str | None = None

    def __len__(self) -> int:
        return len(self.items)

    def take(self, indices: np.ndarray) -> np.ndarray:
        items = self.items[indices]
        if items.dtype == object:
            items = np.stack([_read_image(path, self.shape) for path in items])
        return converted(items, self.preprocess)

    def classes(self) -> np.ndarray:
        if self.labels is None:
            raise DataError(
                "The data has no class labels. Add an array `y`, or one subfolder for each class."
            )
        return self.labels


DataLike = PathLike | np.ndarray | tuple[np.ndarray, np.ndarray]


def load_data(
    source: DataLike, model: keras.Model, preprocess: str | None = None, split: str = "train"
) -> Data:
    """Open data for `model`. Of a file that has both, `split` picks `x_train` or `x_test`."""
    inputs = as_functional(model).inputs
    if len(inputs) > 1:
        raise DataError("A data file feeds one input, and this model has several. Use Python.")
    shape = inputs[0].shape
    if isinstance(source, np.ndarray | tuple):
        samples, labels = source if isinstance(source, tuple) else (source, None)
    elif Path(source).is_dir():
        samples, labels = _list_images(Path(source), shape)
    else:
        samples, labels = _read_arrays(Path(source), split)
    if samples.dtype != object:
        samples = fitted(samples, shape)
    if len(samples) == 0:
        raise DataError("The data holds no samples.")
    data = Data(samples, _class_numbers(labels, len(samples)), closed(shape[1:]))
    few = np.linspace(0, len(data) - 1, min(len(data), 32)).astype(int)
    check_pixel_range(model, data.take(few), preprocess)
    return replace(data, preprocess=preprocess)


class Batches(keras.utils.PyDataset):
    """Some of the data, with its labels if `labelled`, in a new order each epoch if `rng`."""

    def __init__(
        self,
        data: Data,
        indices: np.ndarray,
        size: int = 32,
        labelled: bool = False,
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__()
        self._data, self._indices, self._size = data, indices, size
        self._labelled, self._rng = labelled, rng

    def __len__(self) -> int:
        return -(-len(self._indices) // self._size)

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        chosen = self._indices[index * self._size : (index + 1) * self._size]
        samples = self._data.take(chosen)
        return (samples, self._data.classes()[chosen]) if self._labelled else (samples,)

    def on_epoch_end(self) -> None:
        if self._rng:
            self._indices = self._rng.permutation(self._indices)


def _read_arrays(path: Path, split: str) -> tuple[np.ndarray, np.ndarray | None]:
    if not path.exists():
        raise DataError(f"There is no data file {path}.")
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return loaded, None
        with loaded:
            keys = {key.lower(): key for key in loaded}
            for form in (f"{{}}_{split}", f"{split}_{{}}", "{}", "{}_train", "{}_test"):
                for x, y in _LABELS_OF.items():
                    if form.format(x) in keys:
                        labels = keys.get(form.format(y))
                        return loaded[keys[form.format(x)]], loaded[labels] if labels else None
            if len(keys) == 1:
                return loaded[loaded.files[0]], None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path} is not a .npz or .npy file of numbers, or it has been cut off."
        ) from error
    raise DataError(f"{path} holds {list(keys.values())}. Name the samples `x` and the labels `y`.")


def _list_images(folder: Path, shape: Sequence[int | None]) -> tuple[np.ndarray, np.ndarray | None]:
    if len(shape) != 4 or shape[-1] not in _COLOUR_MODES:
        raise DataError(f"Images cannot feed a model whose input has shape {tuple(shape[1:])}.")
    found = (path.relative_to(folder) for path in folder.rglob("*"))
    names = sorted(
        path
        for path in found
        if path.suffix.lower() in _IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.parts)
    )
    if not names:
        raise DataError(f"The folder {folder} holds no images.")
    paths = np.array([folder / name for name in names], object)
    if any(len(name.parts) == 1 for name in names):
        return paths, None
    # Classes are numbered by name, as in `keras.utils.image_dataset_from_directory`.
    return paths, np.unique([name.parts[0] for name in names], return_inverse=True)[1]


def _read_image(path: Path, shape: tuple[Any, ...]) -> np.ndarray:
    try:
        image = keras.utils.load_img(path, _COLOUR_MODES[shape[-1]], shape[:2], "bilinear")
    except OSError as error:
        raise DataError(f"Cannot read the image {path}: {first_line(error)}") from error
    return np.asarray(image).reshape(shape)


def _class_numbers(labels: np.ndarray | None, count: int) -> np.ndarray | None:
    """None if the labels are not classes, such as masks or regression targets."""
    if labels is None:
        return None
    labels = np.asarray(labels)
    if labels.ndim == 0 or len(labels) != count:
        raise DataError(f"There are {count} samples, but labels of shape {labels.shape}.")
    if labels.dtype.kind not in "buif" or labels.ndim > 2:
        return None
    if labels.size > count:
        return labels.argmax(axis=1) if np.allclose(labels.sum(axis=1), 1) else None
    whole = (labels >= 0) & (labels == np.floor(labels))
    return labels.ravel().astype(np.int64) if whole.all() else None
