"""Choosing the `tf.distribute` strategy."""

import json
import os
from functools import cache

import tensorflow as tf

from kerasurgeon_rl.errors import TrainingError, first_line, require_count


@cache
def default_strategy(replicas: int | None = None) -> tf.distribute.Strategy:
    """The cluster in `TF_CONFIG` if there is one, else all local GPUs, else the CPU.

    Several replicas on a CPU, and a cluster, must be set up before TensorFlow runs anything.
    """
    if replicas is not None:
        require_count("replicas", replicas)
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


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return bool(strategy.extended.should_checkpoint)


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
