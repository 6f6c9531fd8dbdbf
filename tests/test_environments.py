import numpy as np
import pytest
from games import Corner

import kerasurgeon_rl as ks
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import play_episodes, sample_states


@pytest.mark.parametrize(
    "name",
    ["space_invaders", "SpaceInvaders", "ALE/SpaceInvaders-v5", "spaceinvadersNoFrameskip-v4"],
)
def test_every_spelling_names_the_same_game(name):
    assert find_game(name).name == "SpaceInvaders"


def test_an_unknown_game_suggests_the_nearest():
    with pytest.raises(ks.GameError, match="Did you mean 'Breakout'"):
        find_game("brekout")


def test_samples_are_seeded_stacks_with_the_newest_frame_last():
    first, again, other = (sample_states(find_game("pong"), 120, seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    np.testing.assert_array_equal(first[2:, ..., :3], first[:-2, ..., 1:])


def test_a_stack_never_joins_two_episodes():
    with find_game(Corner).start(4, 0) as environments:
        outcomes = [environments.step(np.zeros(4, int)) for _ in range(11)]
        assert outcomes[9].finished.all() and not outcomes[10].scores.any()
        assert (environments.states == environments.frames[..., None]).all()


def test_scores_are_not_clipped():
    scores = play_episodes(find_game("spaceinvaders"), None, 2)
    assert len(scores) == 2 and (scores % 5 == 0).all() and scores.sum() > 40
