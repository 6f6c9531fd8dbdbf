"""Random cuts of random graphs, against the silenced original.

KERAS_BACKEND=torch python benchmarks/many_random_graphs.py [FIRST_SEED [COUNT]]
"""

import sys

import keras
from shared import Table

from random_graphs import check_random_graph  # isort: skip

if __name__ == "__main__":
    first, count = map(int, [*sys.argv[1:], *(20_000, 5_000)[len(sys.argv) - 1 :]])
    outcomes = {"exact": 0, "wrong": 0, "crashed": 0, "nothing_cut": 0}
    for seed in range(first, first + count):
        try:
            outcomes["exact" if check_random_graph(seed) < 1 else "nothing_cut"] += 1
        except Exception as error:  # Counted, and shown with its seed.
            outcomes["wrong" if isinstance(error, AssertionError) else "crashed"] += 1
            print(seed, repr(error)[:300], flush=True)
        keras.utils.clear_session(free_memory=False)
    Table("random_graphs").add(backend=keras.backend.backend(), first_seed=first, **outcomes)
