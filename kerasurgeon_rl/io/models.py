"""Opening a model from wherever it is kept, and saving one."""

import json
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras

from kerasurgeon_rl import run_folder, zoo
from kerasurgeon_rl.errors import ModelError, OutputError, SurgeonError
from kerasurgeon_rl.files import PathLike, check_writable, written_whole
from kerasurgeon_rl.io import checkpoints, keras_files
from kerasurgeon_rl.zoo.weights import load_agent

type ModelLike = keras.Model | PathLike
MAX_UNPACKED_BYTES = 16 * 10**9
# Keras has no place for class names, and ignores a further member of its archive.
_CLASS_NAMES, _CLASS_NAMES_VERSION = "class_names.json", 1


def load_model(source: PathLike, custom_objects: dict[str, Any] | None = None) -> keras.Model:
    """Open a model without running any code from its file.

    `source` is a `.keras` or `.h5` file, a run folder, a bundled agent such as `"zoo:pong"`, or a
    checkpoint of Stable-Baselines3, CleanRL or Dopamine. The content decides, not the extension.
    """
    if str(source).startswith(zoo.PREFIX):
        return load_agent(zoo.find_card(str(source)))
    path = Path(source)
    if (path / run_folder.MODEL).is_file():
        path /= run_folder.MODEL
    try:
        return _load(path, custom_objects)
    except SurgeonError:
        raise
    except Exception as error:  # Each reader has its own ways of failing on a damaged file.
        raise ModelError(f"Cannot open the model {path}: {keras_files.cause(error)}") from error


def as_model(model: ModelLike) -> keras.Model:
    return model if isinstance(model, keras.Model) else load_model(model)


def check_model_output(path: PathLike, overwrite: bool) -> None:
    if Path(path).suffix != ".keras":
        raise OutputError(f"The name of a model file must end in .keras. Received: {path}")
    check_writable(path, overwrite)


def save_model(model: keras.Model, path: PathLike, overwrite: bool = False) -> None:
    """Write a `.keras` file whole or not at all, with the model's `class_names` if it has any."""
    check_model_output(path, overwrite)
    with written_whole(path, overwrite) as staged:
        model.save(staged)
        if names := getattr(model, "class_names", None):
            document = {"version": _CLASS_NAMES_VERSION, "names": list(names)}
            with zipfile.ZipFile(staged, "a") as archive:
                archive.writestr(_CLASS_NAMES, json.dumps(document))


def _load(path: Path, custom_objects: dict[str, Any] | None) -> keras.Model:
    if prefix := checkpoints.tensorflow_prefix(path):
        return checkpoints.from_dopamine(prefix)
    if not path.exists():
        raise ModelError(f"There is no model file {path}.")
    if (path / "saved_model.pb").exists():
        raise ModelError(f"{path} is a SavedModel, which has no layers to cut. Save it as .h5.")
    if path.is_dir():
        raise ModelError(f"The folder {path} holds no {run_folder.MODEL}.")
    if not zipfile.is_zipfile(path):
        if h5py.is_hdf5(path):
            return keras_files.from_hdf5(path, custom_objects)
        raise ModelError(f"{path} is not a model file, or it has been cut off.")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ModelError(f"{path} unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, the limit.")
        if "policy.pth" in names:
            return checkpoints.from_stable_baselines(archive)
        if "config.json" in names:
            model = keras_files.from_archive(path, custom_objects)
            if _CLASS_NAMES in names:
                model.class_names = tuple(json.loads(archive.read(_CLASS_NAMES))["names"])
            return model
    if any(name.endswith("data.pkl") for name in names):
        return checkpoints.from_cleanrl(path)
    raise ModelError(f"{path} is an archive, but it holds no model.")
