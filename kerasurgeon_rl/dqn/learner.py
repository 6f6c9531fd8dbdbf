"""The weights of a run, and the graph calls that use and change them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasurgeon_rl.dqn.dueling import DuelingHead
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.dqn.replay import Batch
from kerasurgeon_rl.dqn.twin import Twin

ADAM_BETAS = (0.9, 0.999)


def huber(errors: tf.Tensor) -> tf.Tensor:
    clipped = tf.minimum(tf.abs(errors), 1.0)
    return clipped * (tf.abs(errors) - clipped / 2)


class Learner:
    """Each replica takes its share of a batch, and all apply the same summed gradient."""

    def __init__(
        self, model: keras.Model, recipe: Recipe, strategy: tf.distribute.Strategy, dtype: str
    ) -> None:
        self.model, self._recipe, self._strategy = model, recipe, strategy
        self._twin = Twin(model, dtype)
        self._head = DuelingHead(model, recipe.dueling)
        start = self._head.split([np.asarray(w, np.float32) for w in model.trainable_variables])
        weights = self._twin.cast(self._head.join(start))
        zeros = [np.zeros_like(parameter) for parameter in start]
        with strategy.scope():
            self._state = {
                "online": _replicated(start),
                "average": _replicated(start),
                "momentum": _replicated(zeros),
                "velocity": _replicated(zeros),
                "acting": _replicated(weights),
                "target": _replicated(weights),
                "updates": _replicated([np.float32(0)]),
            }
        self._act = _traced(self._greedy)
        self._update = self._on_replicas(self._step)
        self._copy = self._on_replicas(self._copy_target)
        self._blend = self._on_replicas(self._blend_average)

    def act(self, states: np.ndarray) -> np.ndarray:
        return self._act(states).numpy()

    def update(self, batch: Batch, rate: float) -> np.ndarray:
        """Take one gradient step, and return each transition's loss."""
        return self._update(*batch, np.float32(rate)).numpy()

    def copy_target(self) -> None:
        self._copy()

    def blend_average(self, share: float) -> None:
        self._blend(np.float32(share))

    def export(self) -> keras.Model:
        """Put the learned weights into the model."""
        source = self._state["average" if self._recipe.average_over else "online"]
        weights = self._head.join([parameter.numpy() for parameter in source])
        for variable, weight in zip(self.model.trainable_variables, weights, strict=True):
            variable.assign(tf.cast(weight, variable.dtype))
        return self.model

    def snapshot(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy().astype(np.float32) for name, variable in self._named()}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name, variable in self._named():
            variable.assign(tf.cast(saved[name], variable.dtype))

    def _named(self) -> list[tuple[str, tf.Variable]]:
        return [(f"{k}.{i}", v) for k, group in self._state.items() for i, v in enumerate(group)]

    def _read(self, group: str) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self._state[group]]

    def _greedy(self, states: tf.Tensor) -> tf.Tensor:
        local = [self._strategy.experimental_local_results(v)[0] for v in self._state["acting"]]
        return tf.argmax(self._twin([v.value() for v in local], states)[0], axis=1)

    def _step(self, *arguments: tf.Tensor) -> tf.Tensor:
        *whole, rate = arguments
        context = tf.distribute.get_replica_context()
        replicas, size = context.num_replicas_in_sync, whole[0].shape[0]
        index = tf.get_static_value(context.replica_id_in_sync_group)
        first, last = index * size // replicas, (index + 1) * size // replicas
        batch = Batch(*(field[first:last] for field in whole))

        next_values, _ = self._twin(self._read("target"), batch.next_states)
        targets = batch.returns + batch.discounts * tf.reduce_max(next_values, axis=1)
        parameters = self._read("online")
        with tf.GradientTape() as tape:
            tape.watch(parameters)
            weights = self._twin.cast(self._head.join(parameters))
            values, penalty = self._twin(weights, batch.states)
            taken = tf.reduce_sum(values * tf.one_hot(batch.actions, values.shape[1]), axis=1)
            gaps = tf.stop_gradient(tf.reduce_max(values, axis=1) - taken)
            losses = huber(targets - self._recipe.action_gap * gaps - taken)
            loss = tf.reduce_sum(batch.weights * losses) / size + penalty / replicas
        gradients = tape.gradient(loss, parameters, unconnected_gradients="zero")
        losses = tf.pad(losses, [[first, size - last]])
        *gradients, losses = context.all_reduce("sum", [*gradients, losses])

        # Acting on the weights that this step has cast already saves casting them again.
        _assign(self._state["acting"], weights)
        self._adam(gradients, rate)
        return losses

    def _adam(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        # The fused kernel is three times as fast as Keras's optimizer.
        count = self._state["updates"][0].assign_add(1.0)
        slots = (self._state[group] for group in ("online", "momentum", "velocity"))
        for gradient, parameter, momentum, velocity in zip(gradients, *slots, strict=True):
            tf.raw_ops.ResourceApplyAdam(
                var=parameter.handle,
                m=momentum.handle,
                v=velocity.handle,
                beta1_power=ADAM_BETAS[0] ** count,
                beta2_power=ADAM_BETAS[1] ** count,
                lr=rate,
                beta1=ADAM_BETAS[0],
                beta2=ADAM_BETAS[1],
                epsilon=self._recipe.adam_epsilon,
                grad=gradient,
            )

    def _copy_target(self) -> None:
        _assign(self._state["target"], self._twin.cast(self._head.join(self._read("online"))))

    def _blend_average(self, share: tf.Tensor) -> None:
        for average, parameter in zip(self._state["average"], self._read("online"), strict=True):
            average.assign_add(share * (parameter - average))

    def _on_replicas(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: tf.Tensor) -> Any:
            results = self._strategy.run(function, arguments)
            return self._strategy.experimental_local_results(results)[0]

        return _traced(run)


def _replicated(values: Sequence[Any]) -> list[tf.Variable]:
    # Such a variable is changed by each replica on its own, with no further exchange.
    return [
        tf.Variable(
            value,
            trainable=False,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA,
        )
        for value in values
    ]


def _assign(variables: Sequence[tf.Variable], values: Sequence[tf.Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `tf.function` for arrays whose shapes never change, which skips matching them."""
    graphs: list[Any] = []

    def call(*arrays: np.ndarray) -> Any:
        tensors = [tf.convert_to_tensor(array) for array in arrays]
        if not graphs:
            graphs.append(tf.function(function, autograph=False).get_concrete_function(*tensors))
        return graphs[0](*tensors)

    return call
