import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from oracle import randomised

import kerasurgeon_rl as ks
from kerasurgeon_rl.dqn.recipe import RECIPES
from kerasurgeon_rl.dqn.replay import Batch
from kerasurgeon_rl.dqn.tf_learner import TfLearner
from kerasurgeon_rl.dqn.trainer import Trainer
from kerasurgeon_rl.dqn.twin import Twin
from kerasurgeon_rl.environments.games import find_game


def make_batch(size=7):
    rng = np.random.default_rng(0)
    states, following = rng.integers(256, size=(2, size, 84, 84, 4), dtype=np.uint8)
    returns, discounts, weights = rng.random((3, size), np.float32)
    actions = rng.integers(3, size=size, dtype=np.int32)
    return Batch(states, actions, 3 * returns, discounts, following, weights)


def make_model():
    return randomised(ks.q_network(3, (4, 4, 4, 8), rescaling=(0.02, -2.0)))


def users_model():
    stack = [layers.AveragePooling2D(12), layers.Lambda(lambda x: x / 255), layers.Conv2D(4, 3)]
    head = [layers.BatchNormalization(), layers.Flatten(), layers.Dense(3)]
    model = randomised(keras.Sequential([keras.Input((84, 84, 4)), *stack, *head]))
    stack[-1].trainable = False
    return model


def updated_weights(replicas):
    recipe = ks.Recipe(average_over=0, adam_epsilon=1e-2)
    trainer = Trainer(find_game("pong"), recipe, 1, 0, ks.default_strategy(replicas), "float32")
    learner, results = trainer.learner(make_model()), []
    for _ in range(3):
        results += [learner.update(make_batch(), 0.01), learner.act(make_batch().states)]
        learner.blend_average(0.3)
        learner.copy_target()
        learner.restore(learner.snapshot())
    results += [*learner.export().get_weights(), *learner.snapshot().values()]
    return np.concatenate([result.ravel() for result in results])


@pytest.mark.parametrize("make", [make_model, users_model])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_the_twin_computes_what_the_model_does(make, dtype, tolerance):
    model, states = make(), make_batch().states
    twin = Twin(model, dtype)
    values, _ = twin(twin.cast([w.value for w in model.trainable_variables]), states)
    np.testing.assert_allclose(values, model(states), atol=tolerance)


def test_an_update_equals_keras_adam_on_the_huber_loss():
    recipe, batch = replace(RECIPES["paper"], adam_epsilon=1e-3), make_batch()
    learner, plain = TfLearner(make_model(), recipe, ks.default_strategy(), "float32"), make_model()
    targets = batch.returns + batch.discounts * np.max(plain(batch.next_states), axis=1)

    def loss(wanted, values):
        taken = keras.ops.take_along_axis(values, batch.actions[:, None], axis=1)
        return keras.losses.huber(wanted, taken)

    expected = loss(targets[:, None], plain(batch.states))
    plain.compile(keras.optimizers.Adam(0.01, epsilon=1e-3), loss)
    for step in range(2):
        losses = learner.update(batch, 0.01)
        plain.train_on_batch(batch.states, targets[:, None], batch.weights)
        if step == 0:
            np.testing.assert_allclose(losses, expected, atol=1e-5)
    for ours, theirs in zip(learner.export().get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_dueling_head_starts_as_the_models_own():
    learner = TfLearner(make_model(), ks.Recipe(), ks.default_strategy(), "float32")
    states = make_batch().states
    np.testing.assert_allclose(learner.export()(states), make_model()(states), atol=1e-5)


@pytest.mark.parametrize(("replicas", "backend"), [(2, "tensorflow"), (1, "jax")])
def test_two_replicas_and_jax_give_the_update_that_one_gives(tmp_path, replicas, backend):
    weights, settings = f"test_learner.updated_weights({replicas})", {"KERAS_BACKEND": backend}
    script = f"import numpy, test_learner; numpy.save(r'{tmp_path}/two', {weights})"
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent,
        env=os.environ | settings,
        check=True,
    )
    np.testing.assert_allclose(np.load(tmp_path / "two.npy"), updated_weights(1), atol=1e-5)


def test_the_paper_recipe_is_the_papers():
    paper = RECIPES["paper"]
    assert [paper.epsilon(step) for step in (0, 20_000, 145_000, 10**6)] == pytest.approx(
        [1, 1, 0.505, 0.01]
    )
    assert (paper.rate(10**7), paper.discount, paper.horizon) == (6.25e-5, 0.99, 1)
