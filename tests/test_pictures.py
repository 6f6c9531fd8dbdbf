import json

import numpy as np
import pytest
from click.testing import CliRunner
from kerasurgeon_cli.main import kst
from PIL import Image

import kerasurgeon_rl as ks


def write_run(folder, seed, scores, **other_settings):
    folder.mkdir(parents=True)
    settings = {"version": 1, "game": "Pong", "seed": seed, **other_settings}
    (folder / "run.json").write_text(json.dumps(settings))
    rows = [f"{100_000 * (at + 1)},2,{score},1" for at, score in enumerate(scores)]
    (folder / "metrics.csv").write_text("\n".join(["step,episodes,mean_score,seconds", *rows]))


def test_seeds_share_a_line_beside_the_baselines(tmp_path):
    write_run(tmp_path / "runs/$_a^$-1", 1, [-20, -10, 0, 4, 6])
    write_run(tmp_path / "runs/$_a^$-2", 2, [-18, -2, 10, 4, 8, 9])
    (tmp_path / "b.csv").write_text(
        "game,agent,iteration,mean\nPong,rainbow,0,-3\nPong,rainbow,1,2"
    )
    ours, theirs = ks.plot_curves(tmp_path / "runs", tmp_path / "b.csv").axes[0].lines
    assert ours.get_ydata().tolist() == [-19, -6, 5, 4, 7] and "2 seeds" in ours.get_label()
    assert theirs.get_xydata().tolist() == [[250_000, -3], [500_000, 2]]
    result = CliRunner().invoke(kst, ["plot", f"{tmp_path}/runs", "-o", f"{tmp_path}/p.png"])
    assert result.exit_code == 0 and Image.open(tmp_path / "p.png").format == "PNG"
    (tmp_path / "runs/$_a^$-1/metrics.csv").write_text("step\n")
    with pytest.raises(ks.DataError, match="no learning curve"):
        ks.plot_curves(tmp_path / "runs")


def test_a_digit_that_seeds_share_is_not_in_their_name(tmp_path):
    for seed in (11, 12):
        write_run(tmp_path / f"keep25-seed{seed}", seed, [-20, -10])
    assert ks.plot_curves(tmp_path).axes[0].lines[0].get_label() == "keep25 (2 seeds)"


@pytest.mark.parametrize("names", [1, 7, 40])
def test_a_legend_is_in_the_picture_and_covers_no_curve(tmp_path, names):
    for index in range(names):
        write_run(tmp_path / f"run{index}", 0, [-20, index], keep=index)
    figure = ks.plot_curves(tmp_path)
    figure.draw_without_rendering()
    (panel,) = figure.axes
    legend = panel.get_legend().get_window_extent()
    assert len(panel.lines) == names + 2 and panel.bbox.height > 2 * figure.dpi
    assert figure.bbox.count_contains(legend.corners()) == 4
    assert not legend.overlaps(panel.bbox) and not legend.overlaps(panel.xaxis.get_tightbbox())


def test_kernels_and_widths_show_the_plan():
    model = ks.q_network(2, (4, 6, 6, 8))
    frames = np.random.default_rng(0).integers(256, size=(3, 84, 84, 4))
    plan = ks.Plan({"conv1": [0, 3]})
    panels = ks.plot_kernels(model, frames, plan, "conv1").axes
    coloured = {p.get_title()[0] for p in panels if p.images[0].get_cmap().name != "gray"}
    assert (len(panels), coloured) == (4, {"0", "3"})
    bars = ks.plot_widths(model, ks.prune_and_transplant(model, plan)).axes[0].patches
    assert [bar.get_height() for bar in bars] == [4, 6, 6, 8, 2, 2, 6, 6, 8, 2]


def test_the_heat_map_has_sources_down_and_targets_across():
    ranker = ks.SourceRanker(samples=10)
    rankings = {game: ranker.rank(["zoo:freeway"], game) for game in ("pong", "freeway")}
    grid = ks.plot_distances(rankings).axes[0].images[0].get_array()
    assert grid.tolist() == [[ranking[0].distance for ranking in rankings.values()]]
