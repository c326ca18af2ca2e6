"""The fighter that plays any legal move."""

import dataclasses

import numpy as np

from mrl import errors, interfaces, settings
from mrl.interfaces import observation
from mrl.kernels import chance
from mrl.kernels.jit import njit


@njit
def pick_each(masks: np.ndarray, seeds: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(masks)):
        out[i] = chance.pick(masks[i], chance.mix(seeds[i], 0))


@dataclasses.dataclass(frozen=True)
class Random(settings.Settings, interfaces.Fighter):
    name = "random"
    stateless = True

    def refusal(self, seating: interfaces.Seating) -> str | None:
        try:
            observation.count_actions(seating.spec.actions, "it")
        except errors.UsageError as error:
            return str(error)
        return None

    def act(self, views: interfaces.Views) -> np.ndarray:
        actions = np.empty(len(views), np.int64)
        pick_each(views.legal, views.seeds, actions)
        return actions
