"""The state distance against SciPy, and entropy selection against `model.predict`."""

import keras
import numpy as np
from scipy import stats
from shared import Table, batched, in_fresh_process, peak_megabytes, reference_data, side_by_side

import kerasurgeon_rl as ks
from kerasurgeon_rl.environments.games import find_game
from kerasurgeon_rl.environments.play import sample_states
from kerasurgeon_rl.ranking.distances import state_distance

ENTROPY = ks.KernelSelector(0.5, "entropy")


def distances(table: Table, rows: int) -> None:
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((n, 1568), np.float32).clip(0) for n in (1000, rows))
    ours, theirs = side_by_side(
        lambda: state_distance(a, b),
        lambda: [stats.wasserstein_distance(a[:, at], b[:, at]) for at in range(1568)],
        turns=5,
    )
    table.add(
        case=f"state distance, 1,000 and {rows:,}", ours=ours, peer=theirs, ratio=theirs / ours
    )


def entropy(table: Table, name: str, model: keras.Model, samples: np.ndarray) -> None:
    data = batched(samples)
    works = lambda: ENTROPY.select(model, samples), lambda: model.predict(data, verbose=0)
    for call, turns in (("first call", 1), ("later calls", 3)):
        ours, theirs = side_by_side(*works, turns=turns)
        case = f"entropy, {name}, {len(samples):,}, {call}"
        table.add(case=case, ours=ours, peer=theirs, ratio=ours / theirs)


def streamed_peak(thousands: int) -> float:
    states = sample_states(find_game("pong"), 1000)
    ENTROPY.select(ks.load_model("zoo:gopher"), (states for _ in range(thousands)))
    return peak_megabytes()


if __name__ == "__main__":
    table = Table("selection_speed")
    distances(table, 1000)
    distances(table, 700)
    states = sample_states(find_game("pong"), 1000)
    ks.q_network(2).predict(states[:1], verbose=0)  # Neither side pays for starting TensorFlow.
    for copies in (1, 10):
        entropy(table, "DQN", ks.load_model("zoo:gopher"), np.concatenate([states] * copies))
    images = np.load(reference_data() / "cifar10_train.npz")["x"][:1000]
    resnet = ks.load_model(reference_data() / "models/cifar10_resnet56.keras")
    entropy(table, "ResNet-56", resnet, images)
    for thousands in (1, 10):
        peak = in_fresh_process(streamed_peak, thousands)
        table.add(case=f"entropy, DQN, {thousands},000, peak MB", ours=peak)
