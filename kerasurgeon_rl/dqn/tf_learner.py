"""The learner on TensorFlow, under any `tf.distribute` strategy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasurgeon_rl.dqn.learner import ADAM_BETAS, Learner
from kerasurgeon_rl.dqn.recipe import Recipe
from kerasurgeon_rl.dqn.replay import Batch
from kerasurgeon_rl.dqn.twin import Twin


class TfLearner(Learner):
    """Each replica takes its share of a batch, and all apply the same summed gradient."""

    def __init__(
        self, model: keras.Model, recipe: Recipe, strategy: tf.distribute.Strategy, dtype: str
    ) -> None:
        super().__init__(model, recipe, Twin(model, dtype))
        self._strategy, first = strategy, self._first_state()
        with strategy.scope():
            self._state = {name: _replicated(values) for name, values in first.items()}
        self._act = _traced(self._choose)
        self._update = self._on_replicas(self._step)
        self._copy = self._on_replicas(self._copy_target)
        self._blend = self._on_replicas(self._blend_average)

    def act(self, states: np.ndarray) -> np.ndarray:
        return self._act(states).numpy()

    def update(self, batch: Batch, rate: float) -> np.ndarray:
        return self._update(*batch, np.float32(rate)).numpy()

    def copy_target(self) -> None:
        self._copy()

    def blend_average(self, share: float) -> None:
        self._blend(np.float32(share))

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name, group in self._state.items():
            _assign(group, [tf.cast(saved[f"{name}.{i}"], v.dtype) for i, v in enumerate(group)])

    def _read(self, group: str) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self._state[group]]

    def _choose(self, states: tf.Tensor) -> tf.Tensor:
        local = [self._strategy.experimental_local_results(v)[0] for v in self._state["acting"]]
        return self._greedy([variable.value() for variable in local], states)

    def _step(self, *arguments: tf.Tensor) -> tf.Tensor:
        *whole, rate = arguments
        context = tf.distribute.get_replica_context()
        replicas, size = context.num_replicas_in_sync, whole[0].shape[0]
        index = tf.get_static_value(context.replica_id_in_sync_group)
        first, last = index * size // replicas, (index + 1) * size // replicas
        batch = Batch(*(field[first:last] for field in whole))

        targets, parameters = self._targets(self._read("target"), batch), self._read("online")
        with tf.GradientTape() as tape:
            tape.watch(parameters)
            weights = self._weights(parameters)
            total, losses = self._loss(weights, batch, targets)
            loss = total / size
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
        _assign(self._state["target"], self._weights(self._read("online")))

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
