"""Which rule goes with which kind of layer."""

from collections.abc import Callable

from kerasurgeon_rl.structure.site import Site, Unsupported

type Rule = Callable[[Site], None]
_rules: dict[type | str, Rule] = {}


def surgery_rule(*kinds: type) -> Callable[[Rule], Rule]:
    """Teach surgery a kind of layer. A subclass may compute anything, so it needs its own rule.

    ```python
    @ks.surgery_rule(Gain)
    def gain(site):
        site.pass_through()
        site.cut(site.layer.gain, axis=0, channels=site.channels(-1))
    ```
    """
    return _register(kinds)


def built_in(names: str, package: str = "layers") -> Callable[[Rule], Rule]:
    """Register Keras's own classes by name, since those behind `keras.ops` are not exported.

    `Conv#D` stands for one, two and three dimensions.
    """
    return _register(
        tuple(f"{package}.{name.replace('#', rank)}" for name in names.split() for rank in "123")
    )


def rule_for(operation: object) -> Rule:
    kind = type(operation)
    if kind in _rules:
        return _rules[kind]
    package = kind.__module__.removeprefix("keras.src.").split(".")[0]
    if kind.__module__.startswith("keras.src.") and f"{package}.{kind.__name__}" in _rules:
        return _rules[f"{package}.{kind.__name__}"]
    raise Unsupported("has no surgery rule")


def _register(kinds: tuple[type | str, ...]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _rules.update(dict.fromkeys(kinds, rule))
        return rule

    return register
