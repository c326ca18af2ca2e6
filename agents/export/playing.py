"""The player inside a submission, which passes Kaggle's observations to a fighter in time."""

import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.environments import native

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
        kind, fighter = (getattr(load(module), name) for module, name in recipe["classes"])
        if kind.seats_field:  # Kaggle's configuration does not say how many play.
            configuration = {**configuration, "players": len(observation[kind.seats_field])}
        for key, trained in recipe["trained_on"].items():
            if configuration.get(key, trained) != trained:
                raise errors.UsageError(
                    f"this agent was trained with {key} {trained}, not {configuration[key]}"
                )
        self.game = game = kind(kind.Config.pick({**recipe["game"], **configuration}))
        self._seating = native.seating(game)
        self._fighter = fighter(**recipe["fighter"])
        self._fighter.check(self._seating)
        self._in_game = self._fighter.enter()
        moves = int(game.blank["max_moves"][0]) * (1 if game.takes_turns else game.num_seats)
        self._seconds = _SHARE_OF_CLOCK * min(
            game.config.actTimeout, game.config.runTimeout / moves
        )
        self._states: Any = None
        self._action: Any = None

    def __call__(self, observation: Mapping[str, Any]) -> Any:
        deadline, game = time.monotonic() + self._seconds, self.game
        seat = game.seat_of(observation)
        self._states = game.track(self._states, self._action, observation, secrets.randbits(63))
        self._action = self._act(self._states, seat, deadline)
        return game.action_to_kaggle(self._states[0], seat, self._action)

    def warm_up(self, observation: Mapping[str, Any]) -> None:
        """Compiles the kernels by acting twice: the first search times out before it uses all."""
        for _ in range(2):
            states, seat = self.game.from_kaggle(observation), self.game.seat_of(observation)
            action = self._act(states, seat, time.monotonic() + _WARM_UP_SECONDS)
            self.game.action_to_kaggle(states[0], seat, action)
        self._in_game = self._fighter.enter()

    def take_over(self, other: "Player") -> None:
        """Continues the game that `other` has played so far."""
        self._states, self._action = other._states, other._action
        if hasattr(self._in_game, "memory"):  # That of a recurrent network.
            self._in_game.memory = other._in_game.memory

    def _act(self, states: np.ndarray, seat: int, deadline: float) -> Any:
        seeds = np.array([secrets.randbits(64)], np.uint64)
        views = native.GameViews(self._seating, states, np.array([seat], np.int64), seeds)
        views.deadline = deadline
        return self._in_game.act(views)[0]
