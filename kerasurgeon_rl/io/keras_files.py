"""Keras's own files, those of Keras 2 included."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import h5py
import keras

from kerasurgeon_rl.errors import ModelError, first_line

_KERNEL_SETTINGS = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
# What Keras 2 wrote but never read, by the pattern of the class's name.
_UNUSED_SETTINGS = {
    r"(Depthwise|Separable)Conv\dD": ("groups", *_KERNEL_SETTINGS),
    r"Conv\dDTranspose": ("groups",),
    r"LSTM|GRU|SimpleRNN|ConvLSTM\dD": ("time_major", "implementation"),
    r"VarianceScaling|Zeros|Ones|Constant|Orthogonal|\w+(Normal|Uniform)": ("dtype",),
}
_HOLDS_CODE = (
    "holds Python code (a Lambda layer), and opening a file never runs code. If you trust it, "
    "open it with `keras.saving.load_model(path, safe_mode=False)` and pass the model itself."
)


def from_archive(path: Path, custom_objects: dict[str, Any] | None) -> keras.Model:
    if path.suffix == ".keras":
        return _keras_load(path, path, custom_objects)
    with tempfile.TemporaryDirectory() as folder:
        return _keras_load(shutil.copyfile(path, Path(folder, "model.keras")), path, custom_objects)


def from_hdf5(path: Path, custom_objects: dict[str, Any] | None) -> keras.Model:
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise ModelError(
                f"{path} holds only weights. Build the model, call its `load_weights`, and save "
                "the whole with `model.save`."
            )
        config = json.loads(file.attrs["model_config"], object_hook=lambda d: _modernised(d, path))
    with tempfile.TemporaryDirectory() as folder:
        mended = shutil.copyfile(path, Path(folder, "model.h5"))
        with h5py.File(mended, "r+") as file:
            file.attrs["model_config"] = json.dumps(_without_slashes(config))
        return _keras_load(mended, path, custom_objects)


def cause(error: BaseException) -> str:
    """Keras wraps an error in one more for each level of the model, so look at the innermost."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if match := re.search(r"(?:locate \w+|Unknown \w+:) '([^']+)'", str(error)):
        return (
            f"it uses {match[1]}, which is not part of Keras 3. Pass it from Python: "
            "`ks.load_model(path, custom_objects={...})`."
        )
    return first_line(error)


def _keras_load(file: Path, shown: Path, custom_objects: dict[str, Any] | None) -> keras.Model:
    try:
        model = keras.saving.load_model(file, custom_objects, compile=False, safe_mode=True)
    except (ValueError, TypeError) as error:
        if "arbitrary code" in str(error):
            raise ModelError(f"{shown} {_HOLDS_CODE}") from error
        raise
    if not isinstance(model, keras.Model):
        raise ModelError(f"{shown} holds a {type(model).__name__}, not a model.")
    return model


def _modernised(entry: dict[str, Any], path: Path) -> dict[str, Any]:
    kind, config = entry.get("class_name"), entry.get("config")
    if kind == "__lambda__" or (
        kind == "Lambda" and (config or {}).get("function_type") == "lambda"
    ):
        raise ModelError(f"{path} {_HOLDS_CODE}")
    if not (isinstance(kind, str) and isinstance(config, dict)):
        return entry
    for pattern, unused in _UNUSED_SETTINGS.items():
        if re.fullmatch(pattern, kind):
            config = {key: value for key, value in config.items() if key not in unused}
    if kind.endswith("Normalization") and isinstance(axis := config.get("axis"), list):
        config["axis"] = axis[0] if kind == "BatchNormalization" and len(axis) == 1 else axis
    return {**entry, "config": config}


def _without_slashes(value: Any) -> Any:
    """Keras 3 forbids the slashes that old layer names have, as in `conv1/bn`."""
    if isinstance(value, dict):
        return {key: _without_slashes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_slashes(item) for item in value]
    return value.replace("/", "_") if isinstance(value, str) else value
