"""An agent is a Keras Q-network whose name records its game."""

import keras
import numpy as np

from kerasurgeon_rl.environments.games import Game
from kerasurgeon_rl.environments.play import Policy, sample_states
from kerasurgeon_rl.environments.stacked import STATE_SHAPE
from kerasurgeon_rl.errors import ModelError
from kerasurgeon_rl.naming import agent_name

NATURE_WIDTHS = (32, 64, 64, 512)
_STANDARDISE, _PLAIN_RESCALING = "standardise", (1 / 255, 0.0)
_KERNELS_AND_STRIDES = ((8, 4), (4, 2), (3, 1))


def q_network(
    actions: int,
    widths: tuple[int, ...] = NATURE_WIDTHS,
    *,
    game: str | None = None,
    padding: str = "valid",
    rescaling: tuple[float, float] = _PLAIN_RESCALING,
    seed: int = 0,
) -> keras.Model:
    """The network of Mnih et al.: three convolutions, a hidden layer and one output per action.

    `rescaling` is the scale and the offset that it applies to pixels.
    """
    seeds = np.random.SeedSequence(seed).generate_state(len(widths) + 1) >> 1
    glorot = (keras.initializers.GlorotUniform(int(each)) for each in seeds)

    frames = keras.Input(STATE_SHAPE, name="frames")
    x = keras.layers.Rescaling(*rescaling, name=_STANDARDISE)(frames)
    for index, (kernel, stride) in enumerate(_KERNELS_AND_STRIDES):
        x = keras.layers.Conv2D(
            widths[index],
            kernel,
            stride,
            padding,
            data_format="channels_last",
            activation="relu",
            kernel_initializer=next(glorot),
            name=f"conv{index + 1}",
        )(x)
    x = keras.layers.Flatten(data_format="channels_last", name="flatten")(x)
    x = keras.layers.Dense(widths[-1], "relu", kernel_initializer=next(glorot), name="hidden")(x)
    values = keras.layers.Dense(actions, kernel_initializer=next(glorot), name="q_values")(x)
    return keras.Model(frames, values, name=agent_name(game) if game else "q_network")


def fresh_agent(
    game: Game, padding: str, standardise: bool, seed: int, widths: tuple[int, ...] = NATURE_WIDTHS
) -> keras.Model:
    rescaling = standardising(sample_states(game, 256, seed)) if standardise else _PLAIN_RESCALING
    actions = len(game.action_names)
    return q_network(actions, widths, padding=padding, rescaling=rescaling, seed=seed)


def standardising(pixels: np.ndarray) -> tuple[float, float]:
    """The rescaling that takes off the median and divides by the standard deviation."""
    spread = max(float(pixels.std()), 1.0)
    return 1 / spread, -float(np.median(pixels)) / spread


def restandardise(model: keras.Model, pixels: np.ndarray) -> None:
    """If an agent standardises its own game's pixels, make it standardise these instead.

    On another game's background, most of its first kernels would be silent.
    """
    for layer in model.layers:
        if layer.name == _STANDARDISE and isinstance(layer, keras.layers.Rescaling):
            if (layer.scale, layer.offset) != _PLAIN_RESCALING:
                layer.scale, layer.offset = standardising(pixels)


def greedy_policy(model: keras.Model) -> Policy:
    return lambda states: keras.tree.flatten(model.predict_on_batch(states))[0].argmax(axis=1)


def check_sees_frames(model: keras.Model, label: str) -> None:
    shapes = [tuple(tensor.shape[1:]) for tensor in getattr(model, "inputs", ())]
    fits = all(
        len(shape) == len(STATE_SHAPE)
        and all(size in (None, wanted) for size, wanted in zip(shape, STATE_SHAPE, strict=True))
        for shape in shapes
    )
    if len(shapes) > 1 or not fits:
        raise ModelError(
            f"{label} takes inputs of shape {', '.join(map(str, shapes))}, but a game shows "
            f"stacks of frames of shape {STATE_SHAPE}."
        )


def check_plays(model: keras.Model, game: Game) -> None:
    check_sees_frames(model, "The model")
    values = model(np.zeros((1, *STATE_SHAPE), np.float32))
    shapes = [tuple(tensor.shape[1:]) for tensor in keras.tree.flatten(values)]
    if shapes != [(len(game.action_names),)]:
        raise ModelError(
            f"{game.name} has {len(game.action_names)} actions, but the model's output has shape "
            f"{', '.join(map(str, shapes))}. Give it a fresh head: "
            f"kst prune MODEL --target {game.name} --keep 1 -o OUT"
        )
