"""The reconstruction criterion: what a channel's loss costs once its consumers are refitted."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.sensitivity import values_and_slopes
from kerasurgeon_rl.samples import Samples, split
from kerasurgeon_rl.selection.elimination import View, elimination_errors
from kerasurgeon_rl.structure.analysis import Structure
from kerasurgeon_rl.structure.execution import batch_size, size_of
from kerasurgeon_rl.structure.graph import Step, Tensor

MOST_SAMPLES, FEWEST_SAMPLES = 256, 64
_MOST_VALUES = 2**31  # In all the tensors of all the samples: this bounds the time.
_MOST_ROWS = 16_384


@dataclass
class _Block:
    """Running sums over the channels of one group, in one tensor."""

    group: int
    axis: int
    columns: np.ndarray  # A flattened tensor has one row of them for each position.
    members: np.ndarray
    parts: np.ndarray  # Channels in different groups of a convolution cannot stand in for another.
    rows: int = 0
    origin: Any = None
    total: Any = 0.0
    products: Any = 0.0
    metric: Any = 0.0

    def add(self, values: np.ndarray, slopes: np.ndarray, weight: float) -> None:
        values, slopes = (
            x[:, self.columns].reshape(-1, len(self.members)) for x in (values, slopes)
        )
        if self.origin is None:
            self.origin = values.mean(axis=0)
        values -= self.origin
        self.rows += len(values)
        self.total += values.sum(axis=0, dtype=np.float64)
        self.products += values.T @ values
        self.metric += weight * np.nan_to_num(slopes.T @ slopes)

    def view(self) -> View:
        mean = self.total / self.rows
        covariance = self.products / self.rows - np.outer(mean, mean)
        covariance *= self.parts[:, None] == self.parts
        variances = np.maximum(covariance.diagonal(), 0)
        # With few rows everything looks predictable, so doubt the correlations.
        doubt = 1e-4 + len(mean) / self.rows
        covariance += np.diag(doubt * variances + 1e-7 * variances.mean() + 1e-20)
        metric = self.metric.astype(np.float64)
        metric += np.eye(len(mean)) * (1e-4 * metric.diagonal().mean() + 1e-20)
        return View(np.linalg.inv(covariance), metric, self.members)


def reconstruction_scores(structure: Structure, samples: Samples, seed: int) -> np.ndarray:
    """For each bond, the squared error that its loss adds to the model's output."""
    graph, rng = structure.graph, np.random.default_rng(seed)
    blocks, consumers = _blocks(structure)
    per_sample = sum(size_of(tensor) for step in graph.steps for tensor in step.outputs)
    limit = min(max(_MOST_VALUES // per_sample, FEWEST_SAMPLES), MOST_SAMPLES)
    chosen = samples.subset(limit, seed)
    for batch in progress.track(split(chosen, batch_size(graph)) if blocks else [], "Measuring"):
        for tensor, *pair in values_and_slopes(graph, consumers, batch, rng):
            axis = blocks[tensor][0].axis
            values, slopes = (np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis]) for x in pair)
            wanted = min(len(values), -(-_MOST_ROWS * len(batch[0]) // len(chosen[0])))
            rows = rng.choice(len(values), wanted, replace=False)
            weight, values, slopes = len(values) / wanted, values[rows], slopes[rows]
            for block in blocks[tensor]:
                block.add(values, slopes, weight)

    by_group = defaultdict(list)
    for block in (block for in_tensor in blocks.values() for block in in_tensor):
        by_group[block.group].append(block)
    scores = np.zeros(len(structure.is_held))
    for index, group in enumerate(progress.track(structure.groups, "Choosing")):
        views = [block.view() for block in by_group.pop(index, ())]
        scores[group.bonds] = elimination_errors(views, len(group.bonds))
    return scores


def _blocks(structure: Structure) -> tuple[dict[Tensor, list[_Block]], dict[Tensor, set[Step]]]:
    group_of, member_of = np.full((2, len(structure.is_held)), -1)
    for index, group in enumerate(structure.groups):
        group_of[group.bonds], member_of[group.bonds] = index, np.arange(len(group.bonds))
    blocks: dict[Tensor, list[_Block]] = {}
    consumers = defaultdict(set)
    for step, linear in structure.ledger.linears.items():
        bonds, tensor = structure.bond[linear.inputs], step.inputs[0]
        if not linear.mixes or (group_of[bonds] < 0).all():
            continue
        consumers[tensor].add(step)
        if tensor in blocks:
            continue
        parts = np.arange(len(bonds)) * getattr(linear.layer, "groups", 1) // len(bonds)
        blocks[tensor] = []
        for index in set(group_of[bonds].tolist()) - {-1}:
            columns: np.ndarray = np.flatnonzero(group_of[bonds] == index)
            repeats = np.unique_counts(bonds[columns]).counts
            if len(tensor.shape) == 2 and not np.ptp(repeats):
                columns = columns[np.argsort(bonds[columns], kind="stable")]
                columns = columns.reshape(len(repeats), -1).T
            first = np.atleast_2d(columns)[0]
            block = _Block(index, linear.axis, columns, member_of[bonds[first]], parts[first])
            blocks[tensor].append(block)
    return blocks, consumers
