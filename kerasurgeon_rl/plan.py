"""A plan is plain data: which output channels of which layers stay."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

from kerasurgeon_rl.errors import ArgumentError, PlanError, require_count
from kerasurgeon_rl.files import PathLike, write_text

FORMAT, VERSION = "kerasurgeon-plan", 1
MAX_BYTES = 50_000_000


@dataclass
class Plan:
    """Layers that are coupled to a named one follow it. A nested layer is `outer/inner`.

    ```python
    plan = ks.Plan({"conv2": [0, 3, 5]})
    plan.kept["conv2"]  # (0, 3, 5)
    ```

    With `outputs`, the model gets a fresh head of that width, from layer `head` on, drawn from
    `seed`. A selector also records the `widths` of the model, so that the plan is refused for
    another, and which layers it `held` and why.
    """

    kept: Mapping[str, Any]
    outputs: int | None = None
    head: str | None = None
    seed: int = 0
    widths: Mapping[str, int] = field(default_factory=dict, repr=False)
    held: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("kept", "widths", "held"):
            if not isinstance(value := getattr(self, name), Mapping):
                raise PlanError(f"`{name}` must be keyed by layer name. Received: {value!r:.80}")
        self.kept = {str(name): _indices(name, kept) for name, kept in self.kept.items()}
        try:
            require_count("seed", self.seed, least=0)
            if self.outputs is not None:
                require_count("outputs", self.outputs)
                self.outputs = int(self.outputs)
        except ArgumentError as error:
            raise PlanError(str(error)) from error
        if self.head is not None and (self.outputs is None or not isinstance(self.head, str)):
            raise PlanError(
                "`head` is the name of a fresh head's first layer, and needs `outputs`."
            )

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write JSON with one line for each layer."""
        fields = {"format": FORMAT, "version": VERSION, **vars(self)}
        lines = [
            f"  {json.dumps(key)}: {_one_entry_a_line(value)}" for key, value in fields.items()
        ]
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n", overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Plan:
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise PlanError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
            fields = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
            if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
                raise PlanError(f'it lacks the line "format": "{FORMAT}"')
            if (version := fields.pop("version", None)) != VERSION:
                raise PlanError(f"its version is {version!r}, and this release reads {VERSION}")
            if unknown := sorted(fields.keys() - cls.__dataclass_fields__.keys()):
                raise PlanError(f"it has the unknown field {unknown[0]!r}")
            return cls(fields.pop("kept", None), **fields)
        except OSError as error:
            raise PlanError(f"Cannot read the plan {path}: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise PlanError(f"{path} is not a valid plan: {str(error).rstrip('.')}.") from error


def _indices(name: str, kept: Any) -> tuple[int, ...]:
    listed = isinstance(kept, Iterable) and not isinstance(kept, str | Mapping)
    indices: list[Any] = list(kept) if listed else [None]
    if not all(
        isinstance(i, Integral) and not isinstance(i, bool) and int(i) >= 0 for i in indices
    ):
        raise PlanError(
            f"The channels of {name!r} must be a list of whole numbers, none negative. "
            f"Received: {kept!r:.80}"
        )
    if not indices:
        raise PlanError(f"The plan keeps no channel of {name!r}. At least one must stay.")
    if len(set(indices)) < len(indices):
        raise PlanError(f"The plan lists a channel of {name!r} twice.")
    return tuple(sorted(map(int, indices)))


def _one_entry_a_line(value: Any) -> str:
    if not (isinstance(value, Mapping) and value):
        return json.dumps(value, default=int)
    entries = (f"    {json.dumps(k)}: {json.dumps(v, default=int)}" for k, v in value.items())
    return "{\n" + ",\n".join(entries) + "\n  }"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise PlanError(f"it has {key!r} twice")
        fields[key] = value
    return fields
