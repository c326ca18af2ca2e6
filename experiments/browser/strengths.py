"""The strengths at which any fighter can play against a person."""

from collections.abc import Sequence
from typing import NamedTuple

from mrl import interfaces
from mrl.agents.opponents.scripted import random


class Strength(NamedTuple):
    """A fighter's share of its usual search, and the share of its moves that are random."""

    effort: float
    epsilon: float


FULL = "full"
LEVELS = {
    "beginner": Strength(0.01, 0.3),
    "casual": Strength(0.05, 0.1),
    FULL: Strength(1, 0),
    "deep": Strength(10, 0),
}


def available(fighters: Sequence[interfaces.Fighter], seating: interfaces.Seating) -> list[str]:
    """Returns the levels that would make some of the fighters play differently."""
    machines = [each for each in fighters if not each.needs_terminal]
    can_err = bool(machines) and not random.Random().refusal(seating)
    searches = any(each.with_effort(10) is not each for each in machines)
    return [
        name
        for name, (effort, epsilon) in LEVELS.items()
        if name == FULL or (can_err if epsilon else searches)
    ]
