"""Kaggle's Rock Paper Scissors. An action is a sign."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl.base import settings
from mrl.environments.games import kaggle_game
from mrl.environments.games.rps import rules

SIGNS = ("rock", "paper", "scissors", "Spock", "lizard")


@dataclasses.dataclass(frozen=True)
class RPSConfig(kaggle_game.KaggleConfig):
    """The settings of Rock Paper Scissors, under Kaggle's names.

    Attributes:
        signs: The number of signs. The fourth and fifth are Spock and lizard.
        tieRewardThreshold: The smallest final lead that wins. A smaller lead is a draw.
    """

    actTimeout: float = settings.bounded(1, 0)
    signs: int = settings.bounded(3, 3, 5)
    tieRewardThreshold: int = settings.bounded(20, 1, 1000)


class RPS(kaggle_game.KaggleGame):
    """Repeated rock, paper, scissors, in which a seat's score is its rounds won minus lost."""

    name = "rps"
    title = "Rock Paper Scissors"
    Config = RPSConfig
    ranked = True
    hides = False

    def __init__(self, config: RPSConfig):
        fields = [
            *((name, np.int32) for name in ("signs", "tie_threshold", "rounds", "lead")),
            ("counts", np.int32, (2, len(SIGNS))),
            ("history", np.int8, (rules.MEMORY, 2)),
        ]
        size = 2 * (rules.SHOWN + 1) * config.signs + 2
        super().__init__(
            config,
            rules,
            fields,
            num_seats=2,
            num_actions=config.signs,
            observation_spec=specs.Array((size,), np.float32, "history"),
            max_moves=config.episodeSteps - 1,
        )
        self.blank["signs"], self.blank["tie_threshold"] = config.signs, config.tieRewardThreshold
        self.blank["history"] = -1

    def render(self, state: np.record) -> str:
        signs = [(*SIGNS, "?")[self._last_sign(state, seat)] for seat in range(2)]
        played = f"{signs[0]} against {signs[1]}" if state["rounds"] else "nothing played"
        return f"round {state['rounds']}: {played}; seat 0 leads by {state['lead']}"

    def action_name(self, state: np.record, seat: int, action: int) -> str:
        return SIGNS[action]

    def _last_sign(self, state: np.record, seat: int) -> int:
        return int(state["history"][(state["rounds"] - 1) % rules.MEMORY, seat])

    def _shared_fields(self, state: np.record) -> dict[str, Any]:
        return {}

    def _private_fields(self, state: np.record, seat: int) -> dict[str, Any]:
        other = self._last_sign(state, 1 - seat)
        last = {"lastOpponentAction": other} if other >= 0 else {}
        return {"reward": int(state["lead"]) * (1 - 2 * seat), **last}

    def _parse_observations(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Parses a position. A single observation does not name its seat, so seat 0 is assumed."""
        states = self.start(seed)
        state = states[0]
        state["step"] = state["rounds"] = self._step_number(observations[0])
        lead = settings.checked("reward", observations[0].get("reward", 0), int, -(10**6), 10**6)
        state["lead"], state["scores"] = lead, (lead, -lead)
        for seat, observation in enumerate(observations):
            if "lastOpponentAction" in observation:
                sign = observation["lastOpponentAction"]
                sign = settings.checked("lastOpponentAction", sign, int, 0, self.num_actions - 1)
                state["history"][(state["rounds"] - 1) % rules.MEMORY, 1 - seat] = sign
                state["counts"][1 - seat, sign] = 1
        return states

    def _add_history(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        states[:] = before
        self.step(states, [[action, seen["lastOpponentAction"]]])
