"""One forward pass that feeds many callbacks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import keras

from kerasurgeon_rl import progress
from kerasurgeon_rl.capture.callbacks import LayerCallback
from kerasurgeon_rl.errors import ArgumentError, suggestion
from kerasurgeon_rl.samples import Samples
from kerasurgeon_rl.structure.execution import Pass, batch_size
from kerasurgeon_rl.structure.graph import Graph, Scope, Step

# A step, by its place in the graph, and what to make of its output.
type Tap = tuple[int, Callable[[Any], Any]]
# Tracing a deep model takes as long as a thousand samples do, so the last probe is kept.
_probes: WeakKeyDictionary[keras.Model, tuple[object, Probe]] = WeakKeyDictionary()


def capture_outputs(model: keras.Model, samples: Any, callbacks: Iterable[LayerCallback]) -> None:
    """Run `samples` through `model` once, and fill the `results` of every callback afresh.

    ```python
    peaks = ks.RunningMax(["conv1", "conv2"])
    ks.capture_outputs(model, samples, [peaks])
    peaks.results["conv1"]
    ```
    """
    checked = Samples(model, samples)
    graph = Graph(model, checked.shapes)
    capture_steps(graph, checked, list(callbacks), _named_steps(graph.top))


def capture_steps(
    graph: Graph, samples: Samples, callbacks: list[LayerCallback], steps: Mapping[str, Step]
) -> None:
    """`steps` says which step each of the callbacks' names means."""
    watched = [(callback, name) for callback in callbacks for name in callback.layers]
    if not watched:
        return
    for _, name in watched:
        if name not in steps:
            raise ArgumentError(f"The model has no layer {name!r}.{suggestion(name, steps)}")
    places = {step: place for place, step in enumerate(graph.steps)}
    probe = _probe(graph, tuple((places[steps[name]], each.reduce) for each, name in watched))
    for callback in callbacks:
        callback.reset()
    for batch in progress.track(samples.batches(batch_size(graph)), "Capturing"):
        reductions = probe.predict_on_batch(tuple(batch))
        for (callback, name), reduced in zip(watched, reductions, strict=True):
            callback.results[name] = callback.merge(callback.results.get(name), reduced)


class Probe(keras.Model):
    def __init__(self, graph: Graph, taps: Sequence[Tap]) -> None:
        super().__init__()
        steps = graph.steps[: max(place for place, _ in taps) + 1]
        # Keras must see the layers, or JAX would bake their weights in as constants.
        self.watched = [step.operation for step in steps if isinstance(step.operation, keras.Layer)]
        self._run = _runner(graph.detached(), steps, taps)
        self.built = True

    def call(self, batch: Sequence[Any]) -> tuple[Any, ...]:
        return self._run(batch)


def _runner(graph: Graph, steps: list[Step], taps: Sequence[Tap]) -> Callable[..., tuple[Any, ...]]:
    def run(batch: Sequence[Any]) -> tuple[Any, ...]:
        forward, reductions = Pass(graph, steps, keras.tree.flatten(batch)), {}
        for index, (place, reduce) in sorted(enumerate(taps), key=lambda tap: tap[1][0]):
            forward.run_to(place + 1)
            reductions[index] = reduce(forward.values[steps[place].outputs[0]])
        return tuple(reductions[index] for index in range(len(taps)))

    return run


def _probe(graph: Graph, taps: tuple[Tap, ...]) -> Probe:
    key = graph.top.functional
    if key not in _probes or _probes[key][0] != taps:
        _probes[key] = (taps, Probe(graph, taps))
    return _probes[key][1]


def _named_steps(scope: Scope) -> dict[str, Step]:
    """The step whose output each name means: the first call of a layer or nested model."""
    steps: dict[str, Step] = {}
    for call in reversed(scope.calls):
        steps |= _named_steps(call.inner) if call.inner else {}
        if source := call.outputs[0].source:
            steps[call.path] = source
    return steps
