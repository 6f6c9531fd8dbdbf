"""How well features separate classes. They have one row for each sample; higher is better."""

import numpy as np

NEIGHBOURS, DAMPING = 5, 0.1
_TINY = 1e-10


def logme(features: np.ndarray, labels: np.ndarray) -> float:
    """The log evidence, for each sample and class, of the best Bayesian linear model.

    From You et al. (2021), "LogME: Practical Assessment of Pre-trained Models".
    """
    targets = (labels[:, None] == np.unique(labels)).astype(float)
    size = np.sqrt(np.mean(np.square(features, dtype=float)))
    basis, singular, _ = np.linalg.svd(features / (size + _TINY), full_matrices=False)
    spectrum, along = singular[:, None] ** 2, (basis.T @ targets) ** 2
    count, outside = len(labels), (targets.sum(axis=0) - along.sum(axis=0)).clip(0)
    ratio = np.ones(targets.shape[1])  # The weights' precision over the noise's.
    for _ in range(100):
        explained = spectrum / (spectrum + ratio)
        used = explained.sum(axis=0)
        residual = outside + ((1 - explained) ** 2 * along).sum(axis=0)
        weights = (explained / (spectrum + ratio) * along).sum(axis=0)
        ratio = (used * residual / ((count - used) * weights + _TINY)).clip(_TINY, 1 / _TINY)
    noise = (outside + (ratio / (spectrum + ratio) * along).sum(axis=0)) / count
    volume = np.log1p(spectrum / ratio).sum(axis=0) / count
    return float(np.mean(-(np.log(2 * np.pi * noise) + 1 + volume) / 2))


def h_score(features: np.ndarray, labels: np.ndarray) -> float:
    """The variance between the classes' means, in whitened features (Bao et al., 2019).

    The whitening is damped, or any features would score full marks once they outnumber the samples.
    """
    basis, singular, _ = np.linalg.svd(
        features - features.mean(axis=0, dtype=float), full_matrices=False
    )
    members = (labels[:, None] == np.unique(labels)).astype(float)
    between = ((basis.T @ members) ** 2 / members.sum(axis=0)).sum(axis=1)
    damping = DAMPING * (singular**2).sum() / len(labels)
    return float(between @ (singular**2 / (singular**2 + damping + _TINY)))


def nearest_neighbours(features: np.ndarray, labels: np.ndarray) -> float:
    """The share of each sample's five nearest others, by cosine, that are of its class."""
    centred = features - features.mean(axis=0, dtype=float)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + _TINY)
    distances = -unit @ unit.T
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argsort(axis=1, kind="stable")[:, : min(NEIGHBOURS, len(labels) - 1)]
    return float(np.mean(labels[nearest] == labels[:, None]))


SCORES = {"logme": logme, "h-score": h_score, "neighbours": nearest_neighbours}
