"""Kaggle's Adversarial Multi-armed Bandit. An action is an arm."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl.base import settings
from mrl.environments.games import kaggle_game
from mrl.environments.games.mab import rules


@dataclasses.dataclass(frozen=True)
class MABConfig(kaggle_game.KaggleConfig):
    episodeSteps: int = settings.bounded(2000, 2, 1_000_000)
    actTimeout: float = settings.bounded(0.25, 0)
    players: int = settings.bounded(2, 2, 8)
    banditCount: int = settings.bounded(100, 2, 10_000)
    decayRate: float = settings.bounded(0.97, 0)
    sampleResolution: int = settings.bounded(100, 1, 1_000_000)


class MAB(kaggle_game.KaggleGame):
    name = "mab"
    title = "Adversarial Multi-armed Bandit"
    Config = MABConfig
    ranked = True
    hides = redraws = True  # The arms' thresholds, and the other seats' wins.
    shared = ("lastActions",)
    hidden = ("thresholds",)
    seat_field = "agentIndex", 0

    def __init__(self, config: MABConfig):
        room = kaggle_game.capacity(config.banditCount, 100)
        fields = [
            ("arms", np.int32),
            ("resolution", np.int32),
            ("decay", np.float64),
            ("latest", np.int64, (config.players,)),  # Each seat's last action; -1 for none.
            ("thresholds", np.float64, (room,)),
            ("left", np.float64, (room,)),  # The share of each arm's first threshold.
            ("pulls", np.float32, (room,)),
            ("records", np.float32, (config.players, room, 3)),
        ]
        super().__init__(
            config,
            rules,
            fields,
            num_seats=config.players,
            num_actions=config.banditCount,
            observation_spec=specs.Array((config.banditCount, rules.FEATURES), np.float32, "arms"),
            max_moves=config.episodeSteps - 1,
        )
        self.blank["arms"], self.blank["resolution"] = config.banditCount, config.sampleResolution
        self.blank["decay"] = min(config.decayRate, 1)  # Kaggle never lets a threshold grow.

    def render(self, state: Any) -> str:
        scores = ", ".join(f"{score:g}" for score in state["scores"])
        return f"{self._pulls_text(state)}; scores {scores}"

    def view(self, state: Any, seat: int) -> str:
        return f"{self._pulls_text(state)}; your score {state['scores'][seat]:g}"

    def _pulls_text(self, state: Any) -> str:
        pulled = ", ".join(str(arm) if arm >= 0 else "none" for arm in state["latest"])
        return f"step {state['step']}: pulled {pulled}"

    def _shared(self, state: Any) -> dict[str, Any]:
        latest = [arm if arm >= 0 else None for arm in state["latest"].tolist()]
        thresholds = state["thresholds"][: self.num_actions].tolist()
        return {"lastActions": latest if state["step"] else [], "thresholds": thresholds}

    def _private(self, state: Any, seat: int) -> dict[str, Any]:
        return {"agentIndex": seat, "reward": int(state["scores"][seat])}

    def _read(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Kaggle's positions do not say which arms were pulled before the last step."""
        states = self.start(seed)
        state, shared = states[0], observations[0]
        state["step"] = self._read_count(shared)
        if shared.get("lastActions"):
            latest = [-1 if arm is None else arm for arm in shared["lastActions"]]
            state["latest"] = kaggle_game.numbers(
                "lastActions", latest, -1, 2**31, count=self.num_seats
            )
        if "thresholds" in shared:
            state["thresholds"][: self.num_actions] = kaggle_game.numbers(
                "thresholds", shared["thresholds"], 0, 1e6, whole=False, count=self.num_actions
            )
        for observation in observations:
            seat = settings.checked(
                "agentIndex", observation["agentIndex"], int, 0, self.num_seats - 1
            )
            state["scores"][seat] = settings.checked("reward", observation["reward"], int, 0, 10**6)
        return states

    def _read_step(self, step: Sequence[Any], seed: int) -> np.ndarray:
        states = super()._read_step(step, seed)
        states["scores"] = [agent["observation"]["reward"] for agent in step]  # Offenders' too.
        return states

    def _remember(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        """The arms and the others' wins are guesses, which a view redraws. The own win is known."""
        seat, pulled = self.seat_of(seen), states["latest"].copy()
        states[:] = before
        self.step(states, pulled)
        wins = before["records"][0, seat, action, rules.WINS] - before["scores"][0, seat]
        states["records"][0, seat, action, rules.WINS] = wins + seen["reward"]
        states["scores"][0, seat] = seen["reward"]

    def _adopt_chance(self, before: Any, state: Any, step: Sequence[Any]) -> None:
        self._wear_by_floats(before, state, step)
        known = "thresholds" in step[0]["observation"]
        for seat in np.flatnonzero(state["done"] == 0).tolist():
            arm = state["latest"][seat]
            won = step[seat]["observation"]["reward"] - before["scores"][seat]
            if won == 0 or (won == 1 and (before["thresholds"][arm] > 0 or not known)):
                state["scores"][seat] = before["scores"][seat] + won
                state["records"][seat, arm, rules.WINS] = (
                    before["records"][seat, arm, rules.WINS] + won
                )

    def _wear_by_floats(self, before: Any, state: Any, step: Sequence[Any]) -> None:
        """An arm written as 1.0 passes Kaggle's schema. It forfeits, but is shown and worn down."""
        for seat, agent in enumerate(step):
            action = agent.get("action")
            if type(action) is float and action.is_integer() and 0 <= action < 2**31:
                arm = state["latest"][seat] = int(action)
                if arm < self.num_actions:
                    factor = float(state["decay"]) ** int(np.sum(state["latest"] == arm))
                    for field in "thresholds", "left":
                        state[field][arm] = before[field][arm] * factor
