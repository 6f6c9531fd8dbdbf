import keras
import pytest
from random_graphs import check_random_graph

pytestmark = pytest.mark.backends


# TensorFlow and JAX compile each new shape, so they get fewer graphs.
@pytest.mark.parametrize("seed", range(120 if keras.backend.backend() == "torch" else 3))
def test_a_random_cut_of_a_random_graph_is_exact(seed):
    assert check_random_graph(seed) < 1
