"""The learner on JAX, which uses one device."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import keras
import numpy as np

from kerasurgeon_rl.dqn.learner import ADAM_BETAS, Learner, State
from kerasurgeon_rl.dqn.network import Network
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.dqn.replay import Batch


class JaxLearner(Learner):
    def __init__(self, model: keras.Model, recipe: Recipe) -> None:
        super().__init__(model, recipe, Network(model))
        self._state = jax.tree.map(jnp.array, self._first_state())
        self._act = jax.jit(self._greedy)
        self._update = jax.jit(self._step, donate_argnums=0)
        self._copy = jax.jit(self._weights)
        self._blend = jax.jit(
            lambda old, new, share: jax.tree.map(lambda a, b: a + share * (b - a), old, new)
        )

    def act(self, states: np.ndarray) -> np.ndarray:
        return np.asarray(self._act(self._state["acting"], states))

    def update(self, batch: Batch, rate: float) -> np.ndarray:
        self._state, losses = self._update(self._state, batch, np.float32(rate))
        return np.asarray(losses)

    def copy_target(self) -> None:
        self._state["target"] = jax.tree.map(jnp.copy, self._copy(self._state["online"]))

    def blend_average(self, share: float) -> None:
        state = self._state
        state["average"] = self._blend(state["average"], state["online"], np.float32(share))

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name, group in self._state.items():
            group[:] = [jnp.array(saved[f"{name}.{i}"], v.dtype) for i, v in enumerate(group)]

    def _step(self, state: State, batch: Batch, rate: jax.Array) -> tuple[State, jax.Array]:
        targets = self._targets(state["target"], batch)

        def mean_loss(parameters: list[jax.Array]) -> tuple[jax.Array, jax.Array]:
            total, losses = self._loss(self._weights(parameters), batch, targets)
            return total / len(losses), losses

        gradients, losses = jax.grad(mean_loss, has_aux=True)(state["online"])
        acting = self._weights(state["online"])
        return {**state, "acting": acting, **self._adam(state, gradients, rate)}, losses

    def _adam(self, state: State, gradients: list[jax.Array], rate: jax.Array) -> State:
        count, (first, second) = state["updates"][0] + 1, ADAM_BETAS
        momentum = jax.tree.map(
            lambda m, g: m + (1 - first) * (g - m), state["momentum"], gradients
        )
        velocity = jax.tree.map(
            lambda v, g: v + (1 - second) * (g * g - v), state["velocity"], gradients
        )
        size = rate * jnp.sqrt(1 - second**count) / (1 - first**count)
        online = [
            parameter - size * m / (jnp.sqrt(v) + self._recipe.adam_epsilon)
            for parameter, m, v in zip(state["online"], momentum, velocity, strict=True)
        ]
        return {"online": online, "momentum": momentum, "velocity": velocity, "updates": [count]}
