"""Q-networks that other libraries saved. None of their files records its game."""

import io
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import keras
import numpy as np

from kerasurgeon_rl.agents import q_network
from kerasurgeon_rl.errors import ModelError

_EXTRACTOR = "q_net.features_extractor"
_STABLE_BASELINES = [f"{_EXTRACTOR}.{name}" for name in ("cnn.0", "cnn.2", "cnn.4", "linear.0")]
_CLEANRL = [f"network.{index}" for index in (0, 2, 4, 7, 9)]
_DOPAMINE = ("Conv", "Conv_1", "Conv_2", "fully_connected", "fully_connected_1")


def from_stable_baselines(archive: zipfile.ZipFile) -> keras.Model:
    # The entry is JSON. The pickles that it embeds are never decoded.
    settings = json.loads(archive.read("data")).get("policy_kwargs", {})
    if settings.get("normalize_images") is False or "features_extractor_class" in settings:
        if "NatureCNN" not in str(settings.get("features_extractor_class")) or not settings.get(
            "normalize_images", True
        ):
            raise ModelError(f"{archive.filename} does not use the standard CnnPolicy network.")
    layers = [*_STABLE_BASELINES, "q_net.q_net.0"]
    return _from_torch(io.BytesIO(archive.read("policy.pth")), layers, "q_net.", archive.filename)


def from_cleanrl(path: Path) -> keras.Model:
    return _from_torch(path, _CLEANRL, "", str(path))


def tensorflow_prefix(path: Path) -> str | None:
    """The checkpoint that `path` means: its prefix, one of its files, or a folder's latest."""
    if path.is_dir():
        numbered = sorted(path.glob("*.index"), key=lambda file: (len(file.name), file.name))
        return str(numbered[-1].with_suffix("")) if numbered else None
    prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path))
    return prefix if Path(prefix + ".index").is_file() else None


def from_dopamine(prefix: str) -> keras.Model:
    import tensorflow as tf

    reader, weights = tf.train.load_checkpoint(prefix), []
    for layer in _DOPAMINE:
        for spellings in ("weights|kernel", "biases|bias"):
            pattern = rf"(?i:online)/{layer}/({spellings})"
            names = [n for n in reader.get_variable_to_shape_map() if re.fullmatch(pattern, n)]
            if not names:
                raise ModelError(f"{prefix} is not a Dopamine DQN: it lacks Online/{layer}.")
            weights.append(reader.get_tensor(names[0]))
    return _network(weights, "same", prefix)


def _from_torch(
    file: Path | IO[bytes], layers: Sequence[str], scope: str, shown: str | None
) -> keras.Model:
    try:
        import torch
    except ImportError as error:
        raise ModelError(f"Opening {shown} needs PyTorch: install the `torch` extra.") from error
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise ModelError(f"{shown} is damaged, or holds code and not only weights.") from error
    names = [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]
    if not isinstance(state, dict) or {key for key in state if key.startswith(scope)} != {*names}:
        raise ModelError(f"{shown} is not a DQN with three convolutions and one hidden layer.")
    weights = [state[name].float().numpy() for name in names]
    weights = [w.transpose(2, 3, 1, 0) if w.ndim == 4 else w.T for w in weights]
    # PyTorch flattens with the channels first.
    by_channel = weights[6].reshape(len(weights[5]), -1, len(weights[7]))
    weights[6] = by_channel.swapaxes(0, 1).reshape(weights[6].shape)
    return _network(weights, "valid", shown)


def _network(weights: list[np.ndarray], padding: str, shown: str | None) -> keras.Model:
    *widths, actions = (len(bias) for bias in weights[1::2])
    model = q_network(actions, tuple(widths), padding=padding)
    if [w.shape for w in weights] != [tuple(w.shape) for w in model.weights]:
        raise ModelError(f"{shown} is not a DQN for stacks of four 84×84 frames.")
    model.set_weights(weights)
    return model
