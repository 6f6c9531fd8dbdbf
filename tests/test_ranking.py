import keras
import numpy as np
import pytest
from scipy import stats

import kerasurgeon_rl as ks
from kerasurgeon_rl import zoo
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import sample_states
from kerasurgeon_rl.ranking.distances import action_distance, state_distance, wasserstein
from kerasurgeon_rl.ranking.width import needed_share
from kerasurgeon_rl.transfer import transplanted

RANKER = ks.SourceRanker(samples=100)


def column(*values):
    return np.array(values, float)[:, None]


def test_the_worked_state_distances():
    assert wasserstein(column(0, 1, 3), column(5, 6, 8)) == pytest.approx([5])
    assert wasserstein(column(0, 0, 2), column(1, 3)) == pytest.approx([4 / 3])
    assert state_distance(column(0, 0, 2), column(1, 3)) == pytest.approx((4 / 3, 0.5))
    assert state_distance(column(1, 2), column(0, 0))[1] == 1


@pytest.mark.parametrize("sizes", [(50, 50), (37, 100), (64, 1)])
def test_wasserstein_equals_scipy(sizes):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(size, 70)).clip(0) for size in sizes)
    expected = [stats.wasserstein_distance(a[:, at], b[:, at]) for at in range(70)]
    np.testing.assert_allclose(wasserstein(a, b), expected)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("Pong", "SpaceInvaders", 0.2222),
        ("Boxing", "Pong", 0.3333),
        ("Boxing", "Freeway", 0.6667),
        ("Breakout", "Atlantis", 0.6875),
        ("Pong", "Boxing", 0.8889),
        ("Freeway", "Pong", 1.375),
    ],
)
def test_the_worked_action_distances(source, target, expected):
    names = (find_game(name).action_names for name in (source, target))
    assert action_distance(*names) == pytest.approx(expected, abs=1e-4)


def test_disjoint_actions_are_at_two():
    assert action_distance(["UP"], ["DOWN"]) == 2


def test_the_needed_share_counts_directions():
    assert needed_share(np.diag([60, 1, 38, 1.0])) == 0.5


def test_a_games_own_agent_is_first_and_others_do_not_depend_on_company():
    ranking = RANKER.rank(["zoo:freeway", "zoo:pong", "zoo:gopher"], "pong")
    assert (ranking[0].name, ranking[0].state_distance) == ("zoo:pong", 0)
    assert ranking[0].distance == pytest.approx(0.5 * 0.2222 / 2, abs=1e-4)
    assert RANKER.rank([ranking[2].name], "pong")[0].distance == ranking[2].distance
    assert RANKER.top_two_hold(ranking, "pong")


def test_loudness_does_not_matter_and_a_dead_source_is_last():
    quiet, dead, stuck = (ks.load_model("zoo:gopher") for _ in range(3))
    for model, factor in ((quiet, 0.01), (dead, 0), (stuck, 0)):
        model.get_layer("conv3").set_weights(
            [w * factor for w in model.get_layer("conv3").get_weights()]
        )
    stuck.get_layer("conv3").bias.assign(np.ones(64))
    named = {"dead": dead, "stuck": stuck, "quiet": quiet}
    sources = [ks.Source(model, name=name) for name, model in named.items()]
    ranking = RANKER.rank([*sources, "zoo:gopher", "zoo:freeway"], "pong")
    by_name = {each.name: each for each in ranking}
    assert by_name["quiet"].distance == pytest.approx(by_name["zoo:gopher"].distance, abs=1e-4)
    assert [each.name for each in ranking[-2:]] == ["dead", "stuck"]
    assert "silent" in ranking[-1].note and by_name["dead"].state_distance == 1


def test_a_folder_of_runs_and_sources_of_other_widths_and_auto(tmp_path):
    for name, width in (("narrow", 4), ("wide", 8)):
        ks.save_model(
            ks.q_network(4, (width,) * 4, game="Breakout"), tmp_path / name / "model.keras"
        )
    ks.q_network(6).save(tmp_path / "nameless.keras")
    sources = [tmp_path, f"{tmp_path}/nameless.keras@pong"]
    ranking = ks.SourceRanker("auto", samples=60).rank(sources, "boxing")
    assert len(ranking) == 3
    assert all(each.plan.outputs == 18 and "95%" in each.note for each in ranking)
    with pytest.raises(ks.ModelError, match="does not record its game"):
        RANKER.rank([tmp_path / "nameless.keras"], "pong")


def test_a_transplant_is_standardised_for_its_new_game():
    source, selector = ks.Source(ks.load_model("zoo:gopher")), ks.KernelSelector(0.5)
    states, awake = sample_states(find_game("pong"), 50), []
    for standardise in (True, False):
        small, _ = transplanted(source, find_game("pong"), selector, standardise)
        ks.capture_outputs(small, states, [peaks := ks.RunningMax("conv1")])
        awake.append(peaks.results["conv1"].any(axis=(0, 1)).sum())
    assert awake[0] == 16 and awake[1] < 8


def test_a_source_whose_input_does_not_fit_is_refused():
    model = keras.Sequential([keras.Input((32, 32, 3)), keras.layers.Conv2D(2, 3)])
    with pytest.raises(ks.ModelError, match=r"\(32, 32, 3\)"):
        RANKER.rank([model], "pong")


@pytest.mark.parametrize("card", zoo.cards(), ids=lambda card: card.name)
def test_each_bundled_agent_fits_its_game_and_card(card):
    model = ks.load_model(card.name)
    assert model.output_shape == (None, len(find_game(card.game).action_names))
    assert card.silent_share <= 0.25


def test_the_bundled_agents_beat_random_play_but_for_the_one_that_the_manual_names():
    behind = [card.game for card in zoo.cards() if card.score - card.margin <= card.random_score]
    assert behind == ["VideoPinball"]


def test_the_bundled_pong_agent_wins():
    assert ks.evaluate("zoo:pong", episodes=1, seed=7).mean_score > 0
