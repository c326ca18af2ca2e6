"""Kaggle's Adversarial Multi-armed Bandit. An action is an arm."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import settings
from mrl.environments.games import kaggle_game
from mrl.environments.games.mab import rules


@dataclasses.dataclass(frozen=True)
class MABConfig(kaggle_game.KaggleConfig):
    """The settings of the bandit game, under Kaggle's names except for `players`.

    Attributes:
        players: The number of seats.
        banditCount: The number of arms.
        decayRate: The factor by which each pull multiplies an arm's threshold.
        sampleResolution: The largest initial threshold, and the largest random draw of a pull.
    """

    episodeSteps: int = settings.bounded(2000, 2, 1_000_000)
    actTimeout: float = settings.bounded(0.25, 0)
    players: int = settings.bounded(2, 2, 8)
    banditCount: int = settings.bounded(100, 2, 10_000)
    decayRate: float = settings.bounded(0.97, 0)
    sampleResolution: int = settings.bounded(100, 1, 1_000_000)


class MAB(kaggle_game.KaggleGame):
    """A game in which all seats pull the same arms, whose payout rates decay with every pull."""

    name = "mab"
    title = "Adversarial Multi-armed Bandit"
    Config = MABConfig
    ranked = True
    hides = redraws = True  # The arms' thresholds and the other seats' wins are hidden.
    shared = ("lastActions",)
    hidden = ("thresholds",)
    seat_field = "agentIndex", 0

    def __init__(self, config: MABConfig):
        capacity = kaggle_game.capacity(config.banditCount, 100)
        fields = [
            ("arms", np.int32),
            ("resolution", np.int32),
            ("decay", np.float64),
            ("latest", np.int64, (config.players,)),  # Each seat's last action; -1 for none.
            ("thresholds", np.float64, (capacity,)),
            ("left", np.float64, (capacity,)),  # Each arm's threshold over its initial value.
            ("pulls", np.float32, (capacity,)),
            ("records", np.float32, (config.players, capacity, 3)),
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

    def render(self, state: np.record) -> str:
        scores = ", ".join(f"{score:g}" for score in state["scores"])
        return f"{self._pulls_text(state)}; scores {scores}"

    def view(self, state: np.record, seat: int) -> str:
        return f"{self._pulls_text(state)}; your score {state['scores'][seat]:g}"

    def grid_view(self, state: np.record, seat: int) -> interfaces.Grid:
        """Returns the arms, each shaded by how often it has paid this seat."""
        side, latest = math.ceil(math.sqrt(self.num_actions)), state["latest"].tolist()
        wins = state["records"][seat, : self.num_actions, rules.WINS].tolist()
        cells = [
            interfaces.Cell(
                str(arm), latest.index(arm) if arm in latest else None, [arm], x / (x + 2)
            )
            for arm, x in enumerate(wins)
        ]
        cells += [interfaces.Cell()] * (-len(cells) % side)
        rows = [cells[at : at + side] for at in range(0, len(cells), side)]
        return interfaces.Grid(rows, caption=self.view(state, seat))

    def action_name(self, state: np.record, seat: int, action: int) -> str:
        return f"arm {action}"

    def _pulls_text(self, state: np.record) -> str:
        pulled = ", ".join(str(arm) if arm >= 0 else "none" for arm in state["latest"])
        return f"step {state['step']}: pulled {pulled}"

    def _shared_fields(self, state: np.record) -> dict[str, Any]:
        latest = [arm if arm >= 0 else None for arm in state["latest"].tolist()]
        thresholds = state["thresholds"][: self.num_actions].tolist()
        return {"lastActions": latest if state["step"] else [], "thresholds": thresholds}

    def _private_fields(self, state: np.record, seat: int) -> dict[str, Any]:
        return {"agentIndex": seat, "reward": int(state["scores"][seat])}

    def _parse_observations(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Parses a position. Kaggle does not show which arms were pulled before the last step."""
        states = self.start(seed)
        state, shared = states[0], observations[0]
        state["step"] = self._step_number(shared)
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

    def _parse_step(self, step: kaggle_game.Step, seed: int) -> np.ndarray:
        states = super()._parse_step(step, seed)
        # The observation also has the score of a seat that forfeited, whose `reward` is None.
        states["scores"] = [agent["observation"]["reward"] for agent in step]
        return states

    def _add_history(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        """Replays the last pulls on the previous state, and sets the seat's observed win.

        The thresholds and the other seats' wins remain guesses, which a view resamples.
        """
        seat, pulled = seen["agentIndex"], states["latest"].copy()
        states[:] = before
        self.step(states, pulled)
        wins = before["records"][0, seat, action, rules.WINS] - before["scores"][0, seat]
        states["records"][0, seat, action, rules.WINS] = wins + seen["reward"]
        states["scores"][0, seat] = seen["reward"]

    def copy_chance(self, before: np.record, state: np.record, step: kaggle_game.Step) -> None:
        self._apply_float_actions(before, state, step)
        known = "thresholds" in step[0]["observation"]
        for seat in np.flatnonzero(state["done"] == 0).tolist():
            arm = state["latest"][seat]
            won = step[seat]["observation"]["reward"] - before["scores"][seat]
            if won == 0 or (won == 1 and (before["thresholds"][arm] > 0 or not known)):
                state["scores"][seat] = before["scores"][seat] + won
                state["records"][seat, arm, rules.WINS] = (
                    before["records"][seat, arm, rules.WINS] + won
                )

    def _apply_float_actions(
        self, before: np.record, state: np.record, step: kaggle_game.Step
    ) -> None:
        """Reproduces how Kaggle treats an arm that is written as a float, such as 1.0.

        The action passes Kaggle's schema. The seat forfeits, but the pull is shown and decays the
        arm.
        """
        for seat, agent in enumerate(step):
            action = agent.get("action")
            if type(action) is float and action.is_integer() and 0 <= action < 2**31:
                arm = state["latest"][seat] = int(action)
                if arm < self.num_actions:
                    factor = float(state["decay"]) ** int(np.sum(state["latest"] == arm))
                    for field in "thresholds", "left":
                        state[field][arm] = before[field][arm] * factor
