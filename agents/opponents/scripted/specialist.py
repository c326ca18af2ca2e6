"""The base classes of fighters that play only one game."""

import dataclasses
import functools
from typing import Any, ClassVar

import numpy as np

from mrl import interfaces
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class Specialist(settings.Settings, interfaces.Fighter):
    """A fighter for the game that `game` names, played natively or in Kaggle's engine."""

    game: ClassVar[str]
    stateless = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return None if seating.game and seating.game.name == self.game else f"it plays {self.game}"

    def _run(self, kernel: Any, views: interfaces.Views, *options: Any) -> np.ndarray:
        """Calls `kernel(states, seats, out, *options)` and returns `out`, which starts as zeros."""
        out = np.zeros((len(views), *views.seating.spec.actions.shape), np.int64)
        kernel(views.states, views.seats, out, *options)
        return out


class StatefulSpecialist(Specialist):
    """A specialist that remembers earlier moves, and so plays each game as a fresh copy."""

    stateless = False

    @functools.cached_property
    def _memories(self) -> list[Any]:
        """A list to which `act` adds the game's memory, since the dataclass itself is frozen."""
        return []

    def enter(self) -> "StatefulSpecialist":
        return dataclasses.replace(self)
