"""The base of fighters that know one game."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from mrl import interfaces
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class Specialist(settings.Settings, interfaces.Fighter):
    """Plays the game of that name, natively or in Kaggle's engine."""

    game: ClassVar[str]
    stateless = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return None if seating.game and seating.game.name == self.game else f"it plays {self.game}"

    def _run(self, kernel: Any, views: interfaces.Views, *options: Any) -> np.ndarray:
        """Calls `kernel(states, seats, out, *options)`, which fills in zeroed actions."""
        out = np.zeros((len(views), *views.seating.spec.actions.shape), np.int64)
        kernel(views.states, views.seats, out, *options)
        return out
