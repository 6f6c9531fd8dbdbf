"""A bundled agent's weights, which are stored in half precision."""

import keras
import numpy as np

from kerasurgeon_rl.agents import q_network
from kerasurgeon_rl.zoo import FOLDER, Card


def load_agent(card: Card) -> keras.Model:
    with np.load(FOLDER / f"{card.game.lower()}.npz") as stored:
        weights = [stored[name].astype(np.float32) for name in stored.files]
    scale, offset = card.rescaling
    model = q_network(len(weights[-1]), game=card.game, rescaling=(scale, offset))
    model.set_weights(weights)
    return model
