"""The bundled agents. Each has a card that says how it was trained and how well it plays."""

import json
from dataclasses import dataclass
from pathlib import Path

from kerasurgeon_rl.errors import ModelError
from kerasurgeon_rl.naming import plain_game_name

PREFIX = "zoo:"
FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Card:
    game: str
    command: str
    seed: int
    steps: int
    rescaling: list[float]
    episodes: int
    score: float
    #: The half-width of a 95% interval for `score`.
    margin: float
    random_score: float
    #: Dopamine's mean training scores at one million steps.
    dopamine_dqn: float
    dopamine_rainbow: float
    #: The largest share of silent kernels in any layer, on the agent's own game.
    silent_share: float

    @property
    def name(self) -> str:
        return PREFIX + self.game.lower()


def cards() -> list[Card]:
    """The card of each bundled agent."""
    return [Card(**json.loads(path.read_bytes())) for path in sorted(FOLDER.glob("*.json"))]


def find_card(name: str) -> Card:
    for card in cards():
        if plain_game_name(card.game) == plain_game_name(name.removeprefix(PREFIX)):
            return card
    raise ModelError(f"There is no {name}. The zoo has {', '.join(c.name for c in cards())}.")
