"""The player inside a submission, which passes Kaggle's observations to a fighter in time."""

import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.export import plugins
from mrl.base import errors
from mrl.environments import native
from mrl.environments.games import bridge
from mrl.rules import game as rules_game

_SHARE_OF_CLOCK = 0.75  # The share of a move's time limit that a search may use.
_WARM_UP_SECONDS = 0.05


class Player:
    """Plays one seat of one game."""

    def __init__(
        self,
        recipe: Mapping[str, Any],
        load: Callable[[str], Any],
        configuration: Mapping[str, Any],
        observation: Mapping[str, Any],
    ):
        """Makes the game and the fighter.

        Args:
            recipe: What `submission.recipe` returns.
            load: Imports one of mrl's modules by name.
            configuration: Kaggle's configuration of the game.
            observation: The seat's first observation.
        """
        kind, fighter = plugins.classes(recipe, load)
        configuration = {**recipe["clock"], **configuration}
        if field := getattr(kind, "seats_field", ""):  # The configuration lacks the seats' number.
            configuration["players"] = len(observation[field])
        for key, trained in recipe["trained_on"].items():
            if configuration.get(key, trained) != trained:
                raise errors.UsageError(
                    f"this agent was trained with {key} {trained}, not {configuration[key]}"
                )
        values = {key: configuration.get(key, value) for key, value in recipe["game"].items()}
        if issubclass(kind, interfaces.Game):
            kind.name = recipe["name"]
            self.game = game = kind(kind.Config(**values))
        else:
            self.game = game = rules_game.RulesGame(recipe["name"], kind(**values), values)
        self._bridge = bridge.Bridge(game)
        self._seat = bridge.seat_of(observation, recipe["seat_field"], game.num_seats)
        self._seating = native.seating(game)
        self._fighter = fighter(**recipe["fighter"])
        self._fighter.check(self._seating)
        self._in_game = self._fighter.enter()
        moves = min(game.max_moves, configuration["episodeSteps"] - 1)
        moves *= 1 if game.takes_turns else game.num_seats
        self._seconds = _SHARE_OF_CLOCK * min(
            configuration["actTimeout"], configuration["runTimeout"] / moves
        )
        self._states: Any = None
        self._action: Any = None

    def __call__(self, observation: Mapping[str, Any]) -> Any:
        deadline, seed = time.monotonic() + self._seconds, secrets.randbits(63)
        self._states = self._bridge.track(self._states, self._action, observation, seed)
        self._action = self._act(self._states, deadline)
        return self._bridge.action_to_kaggle(self._states[0], self._seat, self._action)

    def warm_up(self, observation: Mapping[str, Any]) -> None:
        """Compiles the kernels by acting twice: the first search times out before it uses all."""
        for _ in range(2):
            states = self._bridge.read(observation)
            action = self._act(states, time.monotonic() + _WARM_UP_SECONDS)
            self._bridge.action_to_kaggle(states[0], self._seat, action)
        self._in_game = self._fighter.enter()

    def take_over(self, other: "Player") -> None:
        """Continues the game that `other` has played so far."""
        self._states, self._action = other._states, other._action
        if hasattr(self._in_game, "memory"):  # That of a recurrent network.
            self._in_game.memory = other._in_game.memory

    def _act(self, states: np.ndarray, deadline: float) -> Any:
        seeds = np.array([secrets.randbits(64)], np.uint64)
        views = native.GameViews(self._seating, states, np.array([self._seat], np.int64), seeds)
        views.deadline = deadline
        return self._in_game.act(views)[0]
