"""The unit of value in MuZero's searches, which adapts to the environment as training goes on.

The range of the values in a small tree is mostly the model's noise. Dividing by it would make the
search as sure of a move where nothing is at stake as where everything is.
"""

from typing import Any

import numpy as np

from mrl.agents.muzero import acting
from mrl.learning import normalisers

_DECAY = 0.95  # The factor by which each segment discounts the running moments of the values.
_DEVIATIONS = 1.5  # The unit in self-play, in standard deviations of the values.
_FIRST_SHARE, _LEAST_SHARE, _RATE = 0.05, 1e-4, 0.1


class ValueUnit:
    """The difference in value that the search treats as 1, as a share of the largest bin, `limit`.

    In self-play the unit is the spread of the values. With one seat, values vary far more along an
    episode than between the moves of a state. The unit is then adapted, so that the KL divergence
    of the search's policy from its prior is `target_kl` on average (after Abdolmaleki et al. 2018).
    """

    def __init__(self, num_seats: int, target_kl: float):
        self._has_rivals, self._target_kl = num_seats > 1, target_kl
        self._moments, self._share = normalisers.ValueMoments(_DECAY), _FIRST_SHARE

    def add(self, steps: acting.Steps, limit: float) -> None:
        """Adapts the unit to a segment's searches."""
        self._moments.add(steps["values"] / limit)
        if divergence := float(steps["divergences"].mean()):
            excess = np.clip(np.log(max(divergence, 1e-9) / self._target_kl), -1, 1)
            self._share = float(np.clip(self._share * np.exp(_RATE * excess), _LEAST_SHARE, 1))

    def get(self, limit: float) -> float | None:
        """Returns the unit, or `None` before any reward."""
        spread = _DEVIATIONS * max(self._moments.mean_and_deviation()[1], _FIRST_SHARE)
        return float(limit * (spread if self._has_rivals else self._share)) or None

    def save(self) -> dict[str, Any]:
        return {"moments": self._moments.sums.copy(), "share": self._share}

    def restore(self, state: dict[str, Any]) -> None:
        self._moments.sums, self._share = state["moments"].copy(), state["share"]
