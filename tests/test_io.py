import json
import shutil

import h5py
import keras
import numpy as np
import pytest
from keras import layers
from oracle import halved, outputs_of, randomised
from PIL import Image

import kerasurgeon_rl as ks
from kerasurgeon_rl.io.datasets import load_data

FRAMES = np.random.default_rng(0).integers(256, size=(3, 84, 84, 4), dtype=np.uint8)


def classifier(*first, shape=(8, 8, 1)):
    stack = [*first, layers.Conv2D(4, 3), layers.BatchNormalization(), layers.Flatten()]
    return keras.Sequential([keras.Input(shape), *stack, layers.Dense(3)])


@pytest.mark.parametrize(
    "name", ["mlperf_tiny_resnet8.h5", "mlperf_tiny_vww96.h5", "mini_xception.hdf5"]
)
def test_keras_2_files_open_with_their_weights_and_can_be_cut(reference, name):
    model = ks.load_model(reference / "models" / name)
    first = next(layer for layer in model.layers if isinstance(layer, layers.Conv2D))
    stored = []
    with h5py.File(reference / "models" / name) as file:
        file["model_weights"][first.name].visititems(
            lambda key, item: stored.append(item[()]) if "kernel" in key else None
        )
    np.testing.assert_array_equal(first.kernel, stored[0])
    assert halved(randomised(model))[0].count_params() < 0.35 * model.count_params()


def test_old_names_with_slashes_and_unused_settings(tmp_path):
    stack = [layers.Conv2DTranspose(2, 3, name="up_1"), layers.BatchNormalization()]
    model = randomised(keras.Sequential([keras.Input((4, 4, 1)), *stack]))
    model.save(tmp_path / "old.h5")
    with h5py.File(tmp_path / "old.h5", "r+") as file:
        config = json.loads(file.attrs["model_config"])
        config["config"]["layers"][1]["config"].update(name="up/1", groups=1)
        config["config"]["layers"][2]["config"].update(axis=[3])
        file.attrs["model_config"] = json.dumps(config)
    x = np.ones((1, 4, 4, 1))
    np.testing.assert_allclose(ks.load_model(tmp_path / "old.h5")(x), model(x))


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_files_that_cannot_be_opened_say_why(tmp_path, suffix):
    class Mine(layers.Identity):
        pass

    classifier().save(whole := tmp_path / f"whole{suffix}")
    (tmp_path / f"cut{suffix}").write_bytes(whole.read_bytes()[:3000])
    (tmp_path / f"empty{suffix}").touch()
    classifier(layers.Lambda(lambda x: x + 1)).save(tmp_path / f"code{suffix}")
    classifier(Mine()).save(tmp_path / f"custom{suffix}")
    messages = {"cut": "cut off|truncated", "empty": "not a model", "absent": "no model file"}
    for name, message in {
        **messages,
        "code": "never runs code",
        "custom": "custom_objects",
    }.items():
        with pytest.raises(ks.ModelError, match=message):
            ks.load_model(tmp_path / f"{name}{suffix}")
    assert isinstance(ks.load_model(tmp_path / f"custom{suffix}", {"Mine": Mine}).layers[0], Mine)
    assert ks.load_model(shutil.copy(whole, tmp_path / "renamed.bin")).output_shape == (None, 3)


def test_a_weights_only_file_says_so(tmp_path):
    classifier().save_weights(tmp_path / "only.weights.h5")
    with pytest.raises(ks.ModelError, match="only weights"):
        ks.load_model(tmp_path / "only.weights.h5")


def test_a_real_stable_baselines_zip_gives_its_own_q_values(tmp_path):
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    agent = DQN(
        "CnnPolicy", VecFrameStack(make_atari_env("ALE/Pong-v5"), 4), buffer_size=10, seed=0
    )
    agent.save(tmp_path / "dqn.zip")
    with torch.no_grad():
        theirs = agent.q_net(agent.policy.obs_to_tensor(FRAMES)[0]).numpy()
    np.testing.assert_allclose(ks.load_model(tmp_path / "dqn.zip")(FRAMES), theirs, atol=1e-5)


def test_a_cleanrl_state_dict_and_one_with_code(tmp_path):
    import torch
    from torch import nn

    sizes = ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))
    body = [part for size in sizes for part in (nn.Conv2d(*size), nn.ReLU())]
    network = nn.Sequential(*body, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 4))
    torch.save(nn.ModuleDict({"network": network}).state_dict(), tmp_path / "dqn.cleanrl_model")
    theirs = network(torch.tensor(FRAMES).permute(0, 3, 1, 2) / 255).detach().numpy()
    np.testing.assert_allclose(
        ks.load_model(tmp_path / "dqn.cleanrl_model")(FRAMES), theirs, atol=1e-5
    )
    torch.save(network, tmp_path / "pickled.pt")
    with pytest.raises(ks.ModelError, match="holds code"):
        ks.load_model(tmp_path / "pickled.pt")


@pytest.mark.parametrize("parts", [("weights", "biases"), ("kernel", "bias")])
def test_a_dopamine_checkpoint(tmp_path, parts):
    import tensorflow as tf

    rng, x, tensors = np.random.default_rng(0), FRAMES / np.float32(255), {}
    shapes = {"Conv": (8, 8, 4, 32), "Conv_1": (4, 4, 32, 64), "Conv_2": (3, 3, 64, 64)}
    shapes |= {"fully_connected": (7744, 512), "fully_connected_1": (512, 6)}
    for index, (layer, shape) in enumerate(shapes.items()):
        kernel, bias = (0.05 * rng.standard_normal(s, np.float32) for s in (shape, shape[-1]))
        tensors |= {f"Online/{layer}/{parts[0]}": kernel, f"Online/{layer}/{parts[1]}": bias}
        tensors[f"Online/{layer}/{parts[0]}/RMSProp"] = tensors[f"Target/{layer}/{parts[0]}"] = bias
        x = (
            tf.nn.conv2d(x, kernel, 4 >> index, "SAME")
            if index < 3
            else tf.reshape(x, (3, -1)) @ kernel
        )
        x = x + bias if index == 4 else tf.nn.relu(x + bias)
    tf.raw_ops.SaveV2(
        prefix=f"{tmp_path}/tf_ckpt-199",
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )
    for name in ("", "tf_ckpt-199", "tf_ckpt-199.index"):
        np.testing.assert_allclose(ks.load_model(tmp_path / name)(FRAMES), x, atol=1e-4)


def test_arrays_as_people_save_them(tmp_path):
    x, y, model = np.arange(4 * 64).reshape(4, 8, 8), np.array([2, 0, 1, 2]), classifier()
    files = [
        {"x": x[..., None], "y": y},
        {"x_train": x, "y_train": np.eye(3)[y], "x_test": x[:1], "y_test": y[:1]},
        {"X_test": x, "y_test": y[:, None]},
    ]
    for arrays in files:
        np.savez(tmp_path / "data.npz", **arrays)
        data = load_data(tmp_path / "data.npz", model)
        np.testing.assert_equal((data.samples()[..., 0], data.labels.numbers), (x, y))
    np.save(tmp_path / "code.npy", np.array([print], object))
    with pytest.raises(ks.DataError, match="file of numbers"):
        load_data(tmp_path / "code.npy", model)


def test_a_folder_of_mixed_images_and_stray_files(tmp_path):
    for name, size, grey in (("cat/a.PNG", 20, 10), ("cat/b.bmp", 5, 20), ("dog/c.gif", 8, 200)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (size, 9), (grey,) * 3).save(tmp_path / name)
    for stray in (".DS_Store", "cat/._a.png", "dog/notes.txt"):
        (tmp_path / stray).write_text("not an image")
    data = load_data(tmp_path, classifier())
    assert data.samples().mean(axis=(1, 2, 3)).tolist() == [10, 20, 200]
    assert (data.labels.numbers.tolist(), data.labels.names) == ([0, 0, 1], ("cat", "dog"))


def test_a_wrong_pixel_range_is_refused_and_the_right_conversion_named():
    pixels = np.random.default_rng(0).integers(256, size=(64, 8, 8, 1))
    model = classifier()
    seen = outputs_of(model.layers[0], pixels / 255)[0].reshape(-1, 4)
    model.layers[1].set_weights([np.ones(4), np.zeros(4), seen.mean(axis=0), seen.var(axis=0)])
    with pytest.raises(ks.DataError, match="--preprocess 0-1"):
        load_data(pixels, model)
    assert load_data(pixels, model, "0-1").samples().max() == 1
    with pytest.raises(ks.DataError, match="rescales them"):
        load_data(pixels / 255, classifier(layers.Rescaling(1 / 255)))


def test_archives_past_the_limits_are_refused(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "data.npz", x=np.zeros((1000, 8, 8)))
    classifier().save(tmp_path / "model.keras")
    monkeypatch.setattr("kerasurgeon_rl.machine.available_memory", lambda: 10**5)
    monkeypatch.setattr("kerasurgeon_rl.io.models.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ks.DataError, match="more than the free memory"):
        load_data(tmp_path / "data.npz", classifier())
    with pytest.raises(ks.ModelError, match="the limit"):
        ks.load_model(tmp_path / "model.keras")
