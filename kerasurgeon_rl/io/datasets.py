"""Data sets: arrays, `.npz`, `.npy` and folders of images."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kerasurgeon_rl import machine
from kerasurgeon_rl.errors import DataError
from kerasurgeon_rl.files import PathLike
from kerasurgeon_rl.io.image_folders import list_images, read_image
from kerasurgeon_rl.io.labels import Labels, read_labels
from kerasurgeon_rl.io.pixels import check_pixel_range, converted
from kerasurgeon_rl.samples import fitted
from kerasurgeon_rl.structure.costs import closed
from kerasurgeon_rl.structure.graph import as_functional

_LABELS_OF = {"x": "y", "images": "labels", "data": "labels", "arr_0": "arr_1"}


@dataclass(frozen=True)
class Data:
    """`items` are samples, or the paths of images that are read when they are asked for.

    `rows` says which of them belong to this part of the data.
    """

    items: np.ndarray
    rows: np.ndarray
    labels: Labels | None = None
    shape: tuple[Any, ...] = ()
    preprocess: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | np.ndarray) -> Data:
        labels = self.labels and replace(self.labels, numbers=self.labels.numbers[chosen])
        return replace(self, rows=self.rows[chosen], labels=labels)

    def shuffled(self, seed: int) -> Data:
        return self[np.random.default_rng(seed).permutation(len(self))]

    def samples(self) -> np.ndarray:
        items = self.items[self.rows]
        if items.dtype == object:
            items = np.stack([read_image(path, self.shape) for path in items])
        return converted(items, self.preprocess)

    def classes(self) -> Labels:
        if self.labels is None:
            raise DataError(
                "The data has no class labels. Add an array `y`, or put every image in a "
                "subfolder for its class."
            )
        return self.labels


type DataLike = PathLike | np.ndarray | tuple[np.ndarray, np.ndarray] | Data


def read_data(source: DataLike, split: str = "train") -> Data:
    """Of a file that has both, `split` picks `x_train` or `x_test`."""
    if isinstance(source, Data):
        return source
    if not isinstance(source, np.ndarray | tuple) and Path(source).is_dir():
        items, labels = list_images(Path(source))
    else:
        if isinstance(source, tuple):
            items, labels = np.asarray(source[0]), source[1]
        elif isinstance(source, np.ndarray):
            items, labels = source, None
        else:
            items, labels = _read_arrays(Path(source), split)
        if items.dtype == object:
            raise DataError("The samples must be one array of numbers, all of one size.")
    if items.ndim == 0 or len(items) == 0:
        raise DataError("The data holds no samples.")
    return Data(items, np.arange(len(items)), read_labels(labels, len(items)))


def load_data(
    source: DataLike, model: keras.Model, preprocess: str | None = None, split: str = "train"
) -> Data:
    """Read data, and check it against `model`."""
    inputs = as_functional(model).inputs
    if len(inputs) > 1:
        raise DataError("A data file feeds one input, and this model has several. Use Python.")
    data, shape = read_data(source, split), inputs[0].shape
    items = data.items if data.items.dtype == object else fitted(data.items, shape)
    data = replace(data, items=items, shape=closed(shape[1:]), preprocess=None)
    few = np.linspace(0, len(data) - 1, min(len(data), 32)).astype(int)
    check_pixel_range(model, data[few].samples(), preprocess)
    return replace(data, preprocess=preprocess)


def _read_arrays(path: Path, split: str) -> tuple[np.ndarray, np.ndarray | None]:
    if not path.exists():
        raise DataError(f"There is no data file {path}.")
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return loaded, None
        with loaded:
            largest = max((member.file_size for member in loaded.zip.infolist()), default=0)
            if largest > machine.available_memory():
                raise DataError(
                    f"{path} unpacks to {largest / 1e9:.1f} GB, more than the free memory. Save "
                    "a part of it, or use a .npy file or a folder of images."
                )
            keys = {key.lower(): key for key in loaded}
            for form in (f"{{}}_{split}", f"{split}_{{}}", "{}", "{}_train", "{}_test"):
                for x, y in _LABELS_OF.items():
                    if form.format(x) in keys:
                        labels = keys.get(form.format(y))
                        return loaded[keys[form.format(x)]], loaded[labels] if labels else None
            if len(keys) == 1:
                return loaded[loaded.files[0]], None
    except DataError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path} is not a .npz or .npy file of numbers, or it has been cut off."
        ) from error
    raise DataError(f"{path} holds {list(keys.values())}. Name the samples `x` and the labels `y`.")
