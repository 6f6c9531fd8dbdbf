"""Choosing the `tf.distribute` strategy."""

import json
import os
from functools import cache

import keras
import tensorflow as tf

from kerasurgeon_rl.errors import TrainingError, first_line, require_count

#: None stands for JAX's default device.
type Strategy = tf.distribute.Strategy | None


@cache
def default_strategy(replicas: int | None = None) -> Strategy:
    """The cluster in `TF_CONFIG` if there is one, else all local GPUs, else the CPU.

    Several replicas on a CPU, and a cluster, must be set up before TensorFlow runs anything.
    On Keras's JAX backend there is no strategy: an agent trains on one device.
    """
    if replicas is not None:
        require_count("replicas", replicas)
    if keras.backend.backend() != "tensorflow":
        if (replicas or 1) > 1:
            raise TrainingError("Several replicas need KERAS_BACKEND=tensorflow.")
        return None
    try:
        if json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster"):
            return tf.distribute.MultiWorkerMirroredStrategy()
        return tf.distribute.MirroredStrategy(_local_devices(replicas))
    except (ValueError, AttributeError) as error:
        raise TrainingError(f"TF_CONFIG is not a valid cluster: {first_line(error)}") from error
    except RuntimeError as error:
        raise TrainingError(
            "TensorFlow has already started, so its devices cannot change. Call "
            "`ks.default_strategy(replicas)` before you make or load a model."
        ) from error


def checked_strategy(strategy: Strategy) -> Strategy:
    """The one given, or else the default, if Keras's backend can train under it."""
    if keras.backend.backend() not in ("tensorflow", "jax"):
        raise TrainingError("Training needs KERAS_BACKEND=tensorflow or, for an agent, jax.")
    if strategy and keras.backend.backend() == "jax":
        raise TrainingError("A `tf.distribute` strategy needs KERAS_BACKEND=tensorflow.")
    return strategy or default_strategy()


def is_chief(strategy: Strategy) -> bool:
    return strategy is None or bool(strategy.extended.should_checkpoint)


def is_cluster(strategy: Strategy) -> bool:
    return bool(strategy) and isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def _local_devices(replicas: int | None) -> list[str]:
    gpus = len(tf.config.list_physical_devices("GPU"))
    if gpus:
        if (replicas or gpus) > gpus:
            raise TrainingError(f"{replicas} replicas need as many GPUs, and there are {gpus}.")
        return [f"GPU:{index}" for index in range(replicas or gpus)]
    cpu = tf.config.list_physical_devices("CPU")[0]
    replicas = replicas or 1
    if replicas > len(tf.config.get_logical_device_configuration(cpu) or [cpu]):
        parts = [tf.config.LogicalDeviceConfiguration()] * replicas
        tf.config.set_logical_device_configuration(cpu, parts)
    return [f"CPU:{index}" for index in range(replicas)]
