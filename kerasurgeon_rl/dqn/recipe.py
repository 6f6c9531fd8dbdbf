"""The settings of a DQN run. A step is one action in one environment."""

from dataclasses import dataclass

from kerasurgeon_rl.errors import ArgumentError, require_count

SHORT_HORIZON = 3


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `fast` recipe: `Recipe(replay_capacity=50_000)` changes one setting.

    No schedule depends on the length of the run, so a finished run can be extended.
    """

    environments: int = 25
    batch_size: int = 48
    update_every: int = 25
    horizon: int = 10
    discount: float = 0.98
    learning_rate: float = 6e-4
    adam_epsilon: float = 1e-6
    #: From this step on the rate falls as 1 / step. 0 keeps it constant.
    decay_after: int = 250_000
    target_every: int = 1_000
    exploration_steps: int = 40_000
    final_epsilon: float = 0.01
    #: An exploring action is held for a heavy-tailed number of steps, at most ε times this.
    longest_repeat: int = 100
    learning_starts: int = 5_000
    replay_capacity: int = 200_000
    #: The share of an action's disadvantage that is taken off its target (advantage learning).
    action_gap: float = 0.5
    #: Train the output layer as a state value plus advantages. It is saved as one layer.
    dueling: bool = True
    #: The saved model is a moving average of the weights over about this many steps. 0 for none.
    average_over: int = 10_000
    padding: str = "valid"
    #: A new network centres and scales pixels by the game's own, not by 255.
    standardise: bool = True
    #: From this step on a return spans at most three steps. Long ones learn sooner, but are noisy.
    short_returns_after: int | None = None

    def __post_init__(self) -> None:
        counts = "environments batch_size update_every horizon target_every exploration_steps"
        for name in (*counts.split(), "longest_repeat", "replay_capacity", "learning_starts"):
            require_count(name, getattr(self, name))
        for name in ("decay_after", "average_over"):
            require_count(name, getattr(self, name), least=0)
        if self.short_returns_after is not None:
            require_count("short_returns_after", self.short_returns_after)
        for name in ("discount", "final_epsilon", "action_gap"):
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise ArgumentError(f"`{name}` must be in [0, 1]. Received: {value!r}")
        for name in ("learning_rate", "adam_epsilon"):
            if not (value := getattr(self, name)) > 0:
                raise ArgumentError(f"`{name}` must be above 0. Received: {value!r}")
        if self.padding not in ("valid", "same"):
            raise ArgumentError(f"`padding` must be 'valid' or 'same'. Received: {self.padding!r}")

    def epsilon(self, step: int) -> float:
        explored = min(max(step - self.learning_starts, 0) / self.exploration_steps, 1)
        return 1 - explored * (1 - self.final_epsilon)

    def horizon_at(self, step: int) -> int:
        if self.short_returns_after and step > self.short_returns_after:
            return min(self.horizon, SHORT_HORIZON)
        return self.horizon

    def rate(self, step: int) -> float:
        if self.decay_after and step > self.decay_after:
            return self.learning_rate * self.decay_after / step
        return self.learning_rate


RECIPES = {
    "fast": Recipe(),
    "long": Recipe(short_returns_after=400_000),
    "paper": Recipe(
        environments=1,
        batch_size=32,
        update_every=4,
        horizon=1,
        discount=0.99,
        learning_rate=6.25e-5,
        adam_epsilon=1.5e-4,
        decay_after=0,
        target_every=8_000,
        exploration_steps=250_000,
        longest_repeat=1,
        learning_starts=20_000,
        replay_capacity=1_000_000,
        action_gap=0.0,
        dueling=False,
        average_over=0,
        padding="same",
        standardise=False,
    ),
}


def find_recipe(recipe: str | Recipe) -> Recipe:
    if isinstance(recipe, Recipe):
        return recipe
    if recipe not in RECIPES:
        names = ", ".join(map(repr, RECIPES))
        raise ArgumentError(f"`recipe` must be {names} or a Recipe. Received: {recipe!r}")
    return RECIPES[recipe]
