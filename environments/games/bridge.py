"""Uses any rules that name a `kaggle_game` as that game's engine, whoever wrote them.

A `Bridge` calls only the public members that the manual lists for such rules, and supplies a
default for each optional one. In this module `state` is one record of the game's dtype, and
`states` is an array of length 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, lazy, settings
from mrl.environments.games import kaggle_game
from mrl.fighters import structs
from mrl.interfaces import moves
from mrl.rules import game as rules_game

UNKNOWN = -1  # The label of a Kaggle action that no choice stands for. Playing it forfeits.


class NoChoiceError(errors.RulesError):
    """Raised for a Kaggle action that the rules cannot play exactly as it was sent."""


class Bridge:
    """Converts a game's states and actions to and from Kaggle's JSON, and plays Kaggle's actions.

    Attributes:
        game: The rules.
        name: Kaggle's name for the game.
    """

    def __init__(self, game: interfaces.Game):
        """Wraps a game.

        Raises:
            UsageError: If the game names no `kaggle_game`, or lacks a required member.
        """
        if game.kaggle_game is None:
            raise errors.UsageError(f"{game.name} is not one of Kaggle's games")
        self.game: Any = game
        self.name, self._definition = game.kaggle_game, game.definition
        self._is_python = isinstance(game, rules_game.RulesGame)
        self.require("from_kaggle(self, observation)", "rules that name a kaggle_game")
        self.require("action_to_kaggle(self, state, seat, action)", "rules that name a kaggle_game")

    def has(self, member: str) -> bool:
        """Returns whether the game's author defined an optional member."""
        return hasattr(self._definition, member)

    def require(self, signature: str, who: str) -> None:
        """Raises `RulesError` unless the game has the method with this `signature`."""
        if reason := self.game.lacks(signature, who):
            raise errors.RulesError(f"{self.game.name}: {reason}")

    def call(self, member: str, *arguments: Any) -> Any:
        """Calls one of the author's methods, and reports any exception in it as a `RulesError`."""
        try:
            return getattr(self._definition, member)(*arguments)
        except errors.Error:
            raise
        except rules_game.FAILURES as error:
            cause = errors.located(error)
            raise errors.RulesError(f"{self.game.name}'s {member} failed ({cause})") from error

    def value(self, state: Any) -> Any:
        """Returns a state as the author's methods take it: a record, or the Python rules' own."""
        return state["position"].state if self._is_python else state

    # From Kaggle's positions to states.

    def read(self, position: Any, seed: int = 0) -> np.ndarray:
        """Returns the state, [1], for one agent's observation or for a step of all agents."""
        if isinstance(position, Mapping):
            return self.track(None, None, position, seed)
        if self.has("from_kaggle_step"):
            made, first = self.call("from_kaggle_step", position), position[0]["observation"]
        else:
            kaggle_game.check_step(position, self.game.num_seats)
            seats = kaggle_game.active_seats(position)
            first = self.seen_in(position, seats[0] if seats else 0)
            made = self.call("from_kaggle", structs.Struct(first))
        states = self._states(made, first, seed)
        if not (self.has("to_kaggle") or kaggle_game.active_seats(position)):
            states["over"], states["scores"] = True, [agent["reward"] or 0 for agent in position]
            states["forfeits"] = [x["status"] in kaggle_game.FORFEIT_STATUSES for x in position]
            if self._is_python:
                states["acting"] = False
        return states

    def track(
        self, before: np.ndarray | None, action: Any, observation: Mapping[str, Any], seed: int
    ) -> np.ndarray:
        """Returns the state, [1], for an observation, given the seat's last state and action."""
        observation = structs.Struct(observation)
        if not self.has("track"):
            return self._states(self.call("from_kaggle", observation), observation, seed)
        if self._is_python and before is not None:
            before = self.value(before[0])
        return self._states(
            self.call("track", before, action, observation, seed), observation, seed
        )

    def seen_in(self, step: kaggle_game.Step, seat: int) -> dict[str, Any]:
        """Returns the observation that Kaggle passes to a seat's agent at a step."""
        if self.has("seen_in"):
            return self.call("seen_in", step, seat)
        return _specifications().seen_in(self.name, step, seat)

    def seat_field(self) -> tuple[str, int]:
        """Returns the observation field that identifies the seat, and its value for seat 0."""
        if self.has("seat_field"):
            return self._definition.seat_field
        return _specifications().seat_field(self.name, self.game.num_seats)

    def seat_in(self, observation: Mapping[str, Any]) -> int:
        """Returns the seat to which a Kaggle observation belongs."""
        return seat_of(observation, self.seat_field(), self.game.num_seats)

    # From states to Kaggle's positions.

    def configuration(self, state: Any = None) -> dict[str, Any]:
        """Returns Kaggle's configuration: its defaults, updated by the game's settings."""
        if self.has("kaggle_configuration"):
            own = self.call("kaggle_configuration", None if state is None else self.value(state))
        else:
            values = self.game.config.plain().items()
            own = {key: value for key, value in values if key != "players" and value is not None}
        is_complete = isinstance(self.game.config, kaggle_game.KaggleConfig)
        return own if is_complete else _specifications().defaults(self.name) | own

    def observation(self, state: np.record, seat: int) -> dict[str, Any]:
        """Returns the observation that Kaggle would pass to a seat's agent in a state."""
        self.require("kaggle_observation(self, state, seat)", "Kaggle's observations")
        fields = self.call("kaggle_observation", self.value(state), seat)
        if not isinstance(fields, Mapping):
            raise errors.RulesError(f"{self.game.name}'s kaggle_observation must return a dict")
        return {**kaggle_game.FULL_CLOCK, "step": int(state["step"]), **fields}

    def step_of(self, state: np.record) -> list[dict[str, Any]]:
        """Returns a state as a Kaggle step, without the actions that led to it."""
        if self.has("to_kaggle"):
            return self.call("to_kaggle", self.value(state))
        seats, can_show = range(self.game.num_seats), self.has("kaggle_observation")
        seen = [self.observation(state, seat) if can_show else {} for seat in seats]
        rewards = [kaggle_game.plain(x) if state["over"] else 0 for x in state["scores"]]
        if self.has("kaggle_rewards"):
            rewards = kaggle_game.json_value(self.call("kaggle_rewards", self.value(state)))
        return kaggle_game.step_of(self.game, state, kaggle_game.json_value(seen), rewards)

    # Actions.

    def action_to_kaggle(self, state: np.record, seat: int, action: Any) -> Any:
        """Returns a seat's action in Kaggle's form."""
        if self._is_python and self.game.parts:
            action = self.game.parts.choices(state["position"], seat, action)
        elif not self.game.action_shape:
            action = int(action)
        return kaggle_game.json_value(
            self.call("action_to_kaggle", self.value(state), seat, action)
        )

    def recorded_action(self, state: np.record, seat: int, action: Any) -> Any:
        """Returns an action as a Kaggle step records it, which is `None` for a malformed action."""
        if isinstance(action, moves.EngineAction):
            return action.action
        is_in_range = 0 <= np.min(action) <= np.max(action) < self.game.num_actions
        if is_in_range and (not self._is_python or self.game.kernels.allows(state, seat, action)):
            return self.action_to_kaggle(state, seat, action)
        if not self.has("to_kaggle"):  # Only rules that write whole steps convert illegal actions.
            return None
        converted = self.action_to_kaggle(state, seat, action)
        return converted if np.min(self.label(state, seat, converted)) >= 0 else None

    def label(self, state: np.record, seat: int, action: Any) -> Any:
        """Returns the choice that is nearest to a Kaggle action, with `UNKNOWN` where none is."""
        game = self.game
        if game.action_shape:
            self.require("action_from_kaggle(self, state, seat, action)", "teachers and episodes")
        if self.has("action_from_kaggle"):
            found = self.call("action_from_kaggle", self.value(state), seat, action)
            if found is not None and self._is_python and game.parts:
                return game.parts.action(state["position"], seat, found)
            return np.full(game.action_shape, UNKNOWN)[()] if found is None else found
        legal = np.flatnonzero(game.legal(game.copy(state), seat)[0]).tolist()
        return next((x for x in legal if self.action_to_kaggle(state, seat, x) == action), UNKNOWN)

    def move(self, state: np.record, seat: int, action: Any) -> Any:
        """Returns what `play` takes for a bot's action: a choice, or else an `EngineAction`."""
        if self.game.kaggle_actions_fit:
            return self.label(state, seat, action)
        is_valid, action = _specifications().checked_action(self.name, action)
        if not is_valid:
            return np.full(self.game.action_shape, UNKNOWN)[()]
        return moves.EngineAction(action)

    def play(self, states: np.ndarray, joint: Any) -> None:
        """Plays one choice or `EngineAction` for each seat, in place.

        Raises:
            NoChoiceError: If an `EngineAction` is no choice, and the game has no `kaggle_step`.
        """
        game, state = self.game, states[0]
        seats = np.flatnonzero(game.acting(states)[0]).tolist()
        is_sent = [isinstance(joint[seat], moves.EngineAction) for seat in seats]
        if any(is_sent) and self.has("kaggle_step"):
            actions = {seat: self._allowed_action(state, seat, joint[seat]) for seat in seats}
            if self._is_python:
                game.play_kaggle_actions(states, actions)
            else:
                self.call("kaggle_step", state, actions)
                state["step"] += 1
                state["over"] |= state["step"] >= state["max_moves"]
            return
        choices = np.zeros((1, game.num_seats, *game.action_shape), np.int64)
        for seat, sent in zip(seats, is_sent):
            choices[0, seat] = (
                self._choice(state, seat, joint[seat].action) if sent else joint[seat]
            )
        game.step(states, choices)

    def moves_in(self, state: np.record, step: kaggle_game.Step) -> list[Any]:
        """Returns each seat's move, as `play` takes it, from `state` to a recorded step."""
        return self._for_movers(state, step, self.move)

    def labels_in(self, state: np.record, step: kaggle_game.Step) -> np.ndarray:
        """Returns the joint action, [S, ...], of the `label` of each action of a recorded step."""
        return np.array(self._for_movers(state, step, self.label), np.int64)

    def _for_movers(self, state: np.record, step: kaggle_game.Step, convert: Any) -> list[Any]:
        """Converts the recorded action of each seat that was to act. Other seats get zeros."""
        game = self.game
        joint = list(np.zeros((game.num_seats, *game.action_shape), np.int64))
        for seat in np.flatnonzero(game.acting(game.copy(state))[0]).tolist():
            action = step[seat].get("action")
            failed = action is None and step[seat]["status"] in kaggle_game.FORFEIT_STATUSES
            joint[seat] = joint[seat] + UNKNOWN if failed else convert(state, seat, action)
        return joint

    def _allows(self, state: np.record, seat: int, action: Any) -> bool:
        if not self.has("kaggle_allows"):
            return True
        return bool(self.call("kaggle_allows", self.value(state), seat, action))

    def _allowed_action(self, state: np.record, seat: int, move: Any) -> Any:
        """Returns a move in Kaggle's form, or `None` if it forfeits."""
        action = self.recorded_action(state, seat, move)
        return action if action is not None and self._allows(state, seat, action) else None

    def _choice(self, state: np.record, seat: int, action: Any) -> Any:
        """Returns the choice that stands for exactly a Kaggle action, or `UNKNOWN` to forfeit."""
        if not self._allows(state, seat, action):
            return UNKNOWN
        is_readable = self.has("action_from_kaggle") or not self.game.action_shape
        if is_readable:
            choice = self.label(state, seat, action)
            if (converted := self.recorded_action(state, seat, choice)) == action:
                return choice
            if converted is None and not isinstance(action, list | dict):
                return UNKNOWN  # A number or a word that is not legal, such as a full column.
        reason = self.game.lacks(self._step_signature(), "such actions")
        other = ", or `action_from_kaggle(self, state, seat, action)` if they are exactly choices"
        raise NoChoiceError(
            f"{self.game.name} finds no choice for seat {seat}'s action {action!s:.200}; "
            f"{reason}{other * (not is_readable)}"
        )

    def _step_signature(self) -> str:
        if not self._is_python:
            return "kaggle_step(self, state, actions)"
        return f"kaggle_step(self, state, action{'s' * (not self.game.takes_turns)}, rng)"

    def _states(self, made: Any, observation: Mapping[str, Any], seed: int) -> np.ndarray:
        """Completes a result of `from_kaggle` with the step number and the seed."""
        game = self.game
        step = settings.checked("step", observation.get("step", 0), int, 0, 1_000_000)
        if self._is_python:
            states = game.states_of([made], step)
        elif isinstance(made, np.ndarray | np.record) and (made.dtype, made.size) == (
            game.dtype,
            1,
        ):
            states = game.copy(made)
            states["step"] = states["step"][0] or step
            states["over"] |= states["step"] >= states["max_moves"]
        else:
            raise errors.RulesError(
                f"{game.name}'s from_kaggle must return one state, as `self.start(0)` does"
            )
        states["rng"] = seed
        return states


def seat_of(observation: Mapping[str, Any], field: tuple[str, int], num_seats: int) -> int:
    """Returns the seat to which a Kaggle observation belongs, given the game's `seat_field`."""
    name, first = field
    last = first + num_seats - 1
    return settings.checked(name, observation.get(name, first), int, first, last) - first


def _specifications() -> Any:
    """Returns the adapter's module that reads what Kaggle declares. A submission never needs it."""
    return lazy.load("mrl.environments.adapters.kaggle.specifications")
