"""Kaggle's built-in football agents, each of which gives all its players one constant action."""

import dataclasses
from typing import ClassVar

import numpy as np

from mrl import interfaces
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class DoNothing(settings.Settings, interfaces.Fighter):
    """Leaves every player idle. A subclass sets another constant `action`."""

    name = "do_nothing"
    stateless = True
    action: ClassVar[int] = 0

    def refusal(self, seating: interfaces.Seating) -> str | None:
        is_football = seating.name.startswith(("football:", "kaggle:football"))
        if is_football and self.action <= np.max(seating.spec.actions.maximum):
            return None
        return "it plays kaggle:football"

    def act(self, views: interfaces.Views) -> np.ndarray:
        return np.full((len(views), *views.seating.spec.actions.shape), self.action)


class RunLeft(DoNothing):
    name, action = "run_left", 1


class RunRight(DoNothing):
    name, action = "run_right", 5


class BuiltinAI(DoNothing):
    name, action = "builtin_ai", 19
