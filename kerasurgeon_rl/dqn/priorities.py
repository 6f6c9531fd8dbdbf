"""Drawing indices in proportion to their priorities."""

import numpy as np

# A wide tree is shallow, and NumPy's cost is per level rather than per element.
FAN_OUT = 32


class PriorityTree:
    """A sum tree whose reads and writes take whole batches."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []
        while size > 1 or not self._levels:
            size = -(-size // FAN_OUT)
            self._levels.append(np.zeros((size, FAN_OUT)))
        self.leaves = self._levels[0].reshape(-1)

    def set(self, indices: np.ndarray, priorities: np.ndarray | float) -> None:
        values = priorities
        for level in self._levels:
            level.reshape(-1)[indices] = values
            indices = indices // FAN_OUT
            # Summing afresh, not adding differences, keeps rounding from piling up.
            values = level[indices].sum(axis=1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """One index from each of `count` equal slices of the total priority."""
        rows = np.arange(count)
        mass = (rows + rng.random(count)) * (self.total / count)
        nodes = np.zeros(count, np.int64)
        for level in reversed(self._levels):
            children = level[nodes]
            ends = children.cumsum(axis=1)
            # Rounding must not carry a draw past the last child that has any priority.
            mass = np.clip(mass, 0, np.nextafter(ends[:, -1], 0))
            child = (ends <= mass[:, None]).sum(axis=1)
            mass = mass - (ends[rows, child] - children[rows, child])
            nodes = nodes * FAN_OUT + child
        return nodes
