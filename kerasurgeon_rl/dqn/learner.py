"""What a DQN learns, whichever backend takes the gradient."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import keras
import numpy as np
from keras import ops

from kerasurgeon_rl.dqn.dueling import DuelingHead
from kerasurgeon_rl.dqn.network import Network, Tensor
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.dqn.replay import Batch

ADAM_BETAS = (0.9, 0.999)
type State = dict[str, list[Tensor]]


def huber(errors: Tensor) -> Tensor:
    clipped = ops.minimum(ops.abs(errors), 1.0)
    return clipped * (ops.abs(errors) - clipped / 2)


class Learner(ABC):
    """Holds the weights of a run. A checkpoint of one backend goes on under another."""

    _state: State

    def __init__(self, model: keras.Model, recipe: Recipe, network: Network) -> None:
        self.model, self._recipe, self._network = model, recipe, network
        self._head = DuelingHead(model, recipe.dueling)

    @abstractmethod
    def act(self, states: np.ndarray) -> np.ndarray:
        """The best action in each state."""

    @abstractmethod
    def update(self, batch: Batch, rate: float) -> np.ndarray:
        """Take one gradient step, and return each transition's loss."""

    @abstractmethod
    def copy_target(self) -> None: ...

    @abstractmethod
    def blend_average(self, share: float) -> None: ...

    @abstractmethod
    def restore(self, saved: Mapping[str, np.ndarray]) -> None: ...

    def snapshot(self) -> dict[str, np.ndarray]:
        return {
            f"{name}.{index}": np.asarray(value).astype(np.float32)
            for name, group in sorted(self._state.items())
            for index, value in enumerate(group)
        }

    def export(self) -> keras.Model:
        """Put the learned weights into the model."""
        source = self._state["average" if self._recipe.average_over else "online"]
        weights = self._head.join([np.asarray(parameter) for parameter in source])
        for variable, weight in zip(self.model.trainable_variables, weights, strict=True):
            variable.assign(ops.cast(weight, variable.dtype))
        return self.model

    def _first_state(self) -> State:
        weights = self.model.trainable_variables
        start = self._head.split([np.asarray(weight, np.float32) for weight in weights])
        zeros = [np.zeros_like(parameter) for parameter in start]
        return {
            **dict.fromkeys(("online", "average"), start),
            **dict.fromkeys(("momentum", "velocity"), zeros),
            **dict.fromkeys(("acting", "target"), self._weights(start)),
            "updates": [np.float32(0)],
        }

    def _weights(self, parameters: Sequence[Tensor]) -> list[Tensor]:
        return self._network.cast(self._head.join(parameters))

    def _greedy(self, weights: Sequence[Tensor], states: Tensor) -> Tensor:
        return ops.argmax(self._network(weights, states)[0], axis=1)

    def _targets(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        next_values, _ = self._network(weights, batch.next_states)
        return batch.returns + batch.discounts * ops.max(next_values, axis=1)

    def _loss(
        self, weights: Sequence[Tensor], batch: Batch, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The weighted sum of the losses, with the layers' penalties, and each loss alone."""
        values, penalty = self._network(weights, batch.states)
        taken = ops.sum(values * ops.one_hot(batch.actions, values.shape[1]), axis=1)
        gaps = ops.stop_gradient(ops.max(values, axis=1) - taken)
        losses = huber(targets - self._recipe.action_gap * gaps - taken)
        return ops.sum(batch.weights * losses + penalty), losses
