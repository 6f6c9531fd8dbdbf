import numpy as np
import pytest

from kerasurgeon_rl.dqn.priorities import PriorityTree
from kerasurgeon_rl.dqn.replay import TRANSITION_BYTES, Replay


def test_draws_follow_the_priorities():
    rng, tree = np.random.default_rng(0), PriorityTree(1500)
    priorities = rng.random(1500) * (rng.random(1500) < 0.5)
    tree.set(np.arange(1500), priorities)
    counts = np.bincount(tree.draw(300_000, rng), minlength=1500)
    assert not counts[priorities == 0].any()
    np.testing.assert_allclose(counts, 300_000 * priorities / priorities.sum(), atol=2)


@pytest.mark.parametrize("seed", range(5))
def test_transitions_equal_those_worked_out_from_whole_episodes(seed):
    """Covers the ring's wrap, time limits, and the step after an episode's end."""
    rng, horizon, discount = np.random.default_rng(seed), 3, 0.9
    replay = Replay(60, 2, horizon, discount, frame_shape=(1, 1))
    episodes, where = [[], []], {}
    ended = np.zeros(2, bool)
    for tick in range(120):
        frames, rewards = 2 * tick + np.arange(2), rng.random(2)
        ends = (rng.random(2) < 0.2) & ~ended
        terminated = ends & (rng.random(2) < 0.5)
        replay.add(frames.reshape(2, 1, 1), frames, rewards, terminated, ended)
        for copy in range(2):
            where[frames[copy]] = (episodes[copy], len(episodes[copy]))
            episodes[copy].append((frames[copy], rewards[copy], terminated[copy], ended[copy]))
            if ended[copy]:
                episodes[copy] = []
        ended = ends
        for state, action, total, weight, following, _ in (
            zip(*replay.sample(8, rng)[1], strict=True) if tick > 10 else ()
        ):
            episode, at = where[action]
            taken = [step for step in episode[at : at + horizon] if not step[3]]
            assert taken
            for stack, end in ((state, at), (following, at + len(taken))):
                assert stack.ravel().tolist() == [
                    episode[max(end - age, 0)][0] for age in (3, 2, 1, 0)
                ]
            assert total == pytest.approx(
                sum(s[1] * discount**n for n, s in enumerate(taken)), 1e-5
            )
            assert weight == pytest.approx(0 if taken[-1][2] else discount ** len(taken))


def test_priorities_are_root_losses_and_weights_their_inverse_roots():
    replay = Replay(100, 1, 1, 0.9, frame_shape=(1, 1))
    for tick in range(3):
        replay.add(np.zeros((1, 1, 1)), tick, 0, False, False)
    replay.reprioritize(np.array([0, 1]), np.array([1.0, 81.0]))
    slots, batch = replay.sample(10, np.random.default_rng(0))
    assert slots.tolist() == [0] + [1] * 9
    np.testing.assert_allclose(batch.weights, [1] + [1 / 3] * 9, rtol=1e-5)


def test_each_frame_is_stored_once():
    replay = Replay(1000, 4, 3, 0.9)
    held = replay.frames.nbytes + sum(array.nbytes for array in replay.bookkeeping().values())
    assert held / 1000 <= TRANSITION_BYTES <= 7500


def test_a_shorter_horizon_bootstraps_sooner():
    replay = Replay(100, 1, 4, 0.5, frame_shape=(1, 1))
    for tick, reward in enumerate([1, 4, 16, 64, 0]):
        replay.add(np.full((1, 1, 1), tick), tick, reward, False, False)
    whole, short = (replay.sample(1, np.random.default_rng(0), n)[1] for n in (None, 2))
    assert (whole.returns[0], whole.discounts[0], whole.next_states.max()) == (15, 1 / 16, 4)
    assert (short.returns[0], short.discounts[0], short.next_states.max()) == (3, 1 / 4, 2)
