"""The view that a rule has of one call of one layer."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kerasurgeon_rl.structure.graph import Step
from kerasurgeon_rl.structure.ledger import FIXED, Channels, Edit, Ledger


class Unsupported(Exception):  # noqa: N818
    """Raised by a rule, before it has recorded anything, for a use that it does not cover."""


class Site:
    """A rule says here where channels go. Those that it does not ask for are held whole."""

    def __init__(self, step: Step, ledger: Ledger, reading: int = 0) -> None:
        self.step, self.ledger, self.reading = step, ledger, reading
        self.layer: Any = step.operation
        self.inputs, self.outputs = step.inputs, step.outputs
        self.name = f"{step.path} ({type(step.operation).__name__})"
        self.asked: set[tuple[int, int]] = set()
        #: How often the layer is applied, if it stands inside a wrapper.
        self.repeats = 1

    @property
    def rank(self) -> int:
        return len(self.inputs[0].shape)

    @property
    def channel_axis(self) -> int:
        return 1 if getattr(self.layer, "data_format", None) == "channels_first" else -1

    def cuttable_axes(self, input: int = 0) -> list[int]:
        return list(self.ledger.carried[self.inputs[input]])

    def channels(self, axis: int = -1, input: int = 0) -> Channels:
        """The channels along one axis of an input. Asking makes the rule answer for them."""
        tensor = self.inputs[input]
        axis %= len(tensor.shape)
        self.asked.add((input, axis))
        found = self.ledger.carried[tensor].get(axis)
        return np.full(tensor.shape[axis] or 1, FIXED) if found is None else found

    def give(self, channels: Channels, axis: int = -1, output: int = 0) -> None:
        """Say that an axis of an output carries these channels."""
        tensor = self.outputs[output]
        axis %= len(tensor.shape)
        if tensor.shape[axis] != len(channels):
            self.hold(channels, f"{self.name} gives an unknown number of them")
        elif (channels != FIXED).any():
            self.ledger.carried[tensor][axis] = channels

    def new_channels(self, axis: int = -1) -> Channels:
        """Say that the layer makes the channels of its output, so that a plan can choose."""
        channels = self.ledger.new(self.outputs[0].shape[axis] or 0)
        self.give(channels, axis)
        self.ledger.made[self.step] = channels
        return channels

    def pass_through(self, but: Iterable[int] = ()) -> None:
        """Say that every output has the first input's channels, each in its place."""
        skipped = {axis % self.rank for axis in but}
        self.move([None if axis in skipped else axis for axis in range(self.rank)])

    def move(self, sources: Iterable[int | None]) -> None:
        """Name, for each axis of the outputs, the axis of the first input that it is."""
        for axis, source in enumerate(sources):
            if source is not None and source in self.cuttable_axes():
                for output in range(len(self.outputs)):
                    self.give(self.channels(source), axis, output)

    def cut(self, weight: Any, axis: int, channels: Channels) -> None:
        """Say that one axis of a weight has an entry for each of these channels."""
        if weight is None:
            return
        axis %= len(weight.shape)
        if weight.shape[axis] != len(channels):
            self.hold(channels, f"{self.name} has no weight for each of them")
            return
        self.ledger.share((id(weight), axis), channels, self.step.path)
        self.ledger.weights[id(weight)].axes[axis] = channels

    def configure(self, edit: Edit) -> None:
        """Rewrite the layer's configuration: `lambda cut: {"units": cut.width(channels)}`."""
        self.ledger.config_edits[self.step].append(edit)

    def tie(self, first: Channels, second: Channels) -> Channels:
        """Make two lists of channels stay or go together, position by position."""
        return self.ledger.tie(first, second, self.name)

    def tie_calls(self, channels: Channels, key: object = None) -> None:
        """Make every call of this layer keep the same of these channels."""
        self.ledger.share((id(self.layer), "call", key), channels, self.step.path)

    def hold(self, channels: Channels, reason: str) -> None:
        self.ledger.hold(channels, reason)

    def count_macs(self, kernel: Any, shape: tuple[int | None, ...], axis: int) -> None:
        """Say that a kernel is applied at each position of `shape`, channels being on `axis`."""
        sizes = [size for at, size in enumerate(shape) if at not in (0, axis % len(shape))]
        positions = self.repeats * math.prod(size or 1 for size in sizes)
        self.ledger.kernel_uses[self.step].append((kernel, positions))

    def call_instead(self, function_for: Callable[[Any], Callable[[Any], Any]]) -> None:
        """Put `function_for(cut)`, a function of the first input, in this operation's place."""
        arguments: Any = ((self.inputs[0],), {})
        self.ledger.step_edits[self.step] = lambda cut: {
            "operation": function_for(cut),
            "arguments": arguments,
        }

    def hold_the_rest(self, reason: str) -> None:
        for index, tensor in enumerate(self.inputs):
            for axis, channels in self.ledger.carried[tensor].items():
                if (index, axis) not in self.asked:
                    self.hold(channels, reason)
