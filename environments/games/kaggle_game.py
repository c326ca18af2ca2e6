"""Kaggle's formats, and the base class with which the built-in games convert to and from them.

Kaggle describes a position as a *step*: a list with one dict for each seat, which holds the seat's
`observation`, `reward` and `status`, and the `action` that led there. Only the first seat's
observation has the fields that all seats share.

In this module `state` is one record of the game's dtype, and `states` is an array of length 1.
"""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings

Step = Sequence[dict[str, Any]]

FORFEIT_STATUSES = ("INVALID", "ERROR", "TIMEOUT")  # The statuses of a seat that has forfeited.
_STATUS = Literal["ACTIVE", "INACTIVE", "DONE", "INVALID", "ERROR", "TIMEOUT"]
OVERAGE_SECONDS = 60
FULL_CLOCK: dict[str, Any] = {"remainingOverageTime": OVERAGE_SECONDS}
#: The exceptions that reading malformed JSON data can raise.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


@dataclasses.dataclass(frozen=True)
class KaggleConfig(settings.Settings):
    """The settings that all of Kaggle's games have, under Kaggle's names.

    Attributes:
        episodeSteps: The largest number of positions in a game, which is one more than its moves.
        actTimeout: The seconds that an agent has for each move.
        runTimeout: The seconds that a whole game may take.
        agentTimeout: An obsolete setting, which Kaggle accepts and ignores.
    """

    episodeSteps: int = settings.bounded(1000, 2, 1_000_000)
    actTimeout: float = settings.bounded(2, 0)
    runTimeout: float = settings.bounded(1200, 0)
    agentTimeout: float = settings.bounded(60, 0)


def plain(number: Any) -> int | float:
    """Returns a number as a Python int if it is whole, and otherwise as a float, for JSON."""
    return int(number) if number % 1 == 0 else float(number)


def json_value(value: Any) -> Any:
    """Returns a copy of nested values in which arrays and tuples are lists, as JSON has them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [x if type(x) in (int, float) else json_value(x) for x in value]
    return {k: json_value(x) for k, x in value.items()} if isinstance(value, dict) else value


def active_seats(step: Step) -> list[int]:
    """Returns the seats that are to act at a step."""
    return [seat for seat, agent in enumerate(step) if agent["status"] == "ACTIVE"]


def check_step(step: Step, num_seats: int) -> None:
    """Validates the structure of a step from a file."""
    if not isinstance(step, list) or len(step) != num_seats:
        raise errors.UsageError(f"a step must be a list of {num_seats} agents")
    for agent in step:
        settings.checked("status", agent["status"], _STATUS)
        settings.checked("reward", agent["reward"], float | None)
        if not isinstance(agent["observation"], dict):
            raise errors.UsageError("an observation must be an object")


def step_of(
    game: interfaces.Game, state: np.record, observations: Sequence[Any], rewards: Sequence[Any]
) -> list[dict[str, Any]]:
    """Returns a Kaggle step with each seat's observation and reward, and its status in a state."""
    acting, step = game.acting(game.copy(state))[0], []
    for seat, (observation, reward) in enumerate(zip(observations, rewards, strict=True)):
        status = "ACTIVE" if acting[seat] else "INACTIVE"
        if state["forfeits"][seat]:
            status, reward = "INVALID", None
        elif state["over"] or state["done"][seat]:
            status = "DONE"
        step.append({"reward": reward, "info": {}, "observation": observation, "status": status})
    return step


def capacity(needed: int, least: int) -> int:
    """Returns the size to allocate for `needed` entries: `least`, or else the next power of two.

    Rounding up lets most configurations share one state dtype, and so their compiled kernels.
    """
    return least if needed <= least else 1 << (needed - 1).bit_length()


def numbers(
    name: str, values: Any, low: float, high: float, *, whole: bool = True, count: int | None = None
) -> np.ndarray:
    """Validates a list from an observation, and returns it as an array that is safe in a kernel.

    Args:
        name: What an error message calls the list.
        values: The list to validate.
        low: The smallest value allowed.
        high: The largest value allowed.
        whole: Whether the values must be integers. The result is int64 if so, and otherwise
            float64.
        count: The required length, or `None` for any.

    Raises:
        UsageError: If the list breaks any of these conditions.
    """
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or count not in (None, len(array)):
        raise errors.UsageError(f"{name} must be a list of {count or 'some'} numbers")
    if not ((low <= array) & (array <= high)).all() or (whole and (array % 1).any()):
        kind = "whole numbers" if whole else "numbers"
        raise errors.UsageError(f"{name} must be {kind} from {low:g} to {high:g}")
    return array.astype(np.int64 if whole else np.float64)


class KaggleGame(interfaces.Game):
    """A native game whose positions and actions can be converted to and from Kaggle's JSON.

    It defines the public members that `bridge.Bridge` looks for in any game, from a few private
    ones that each built-in game implements.

    Attributes:
        title: The game's title on Kaggle.
        shared: The fields of the first seat's observation that Kaggle shows to every agent.
        hidden: The fields of the first seat's observation that Kaggle shows to no agent.
        seat_field: The name of the observation field that identifies the seat, and its value for
            seat 0.
        seats_field: The name of an observation field with one entry for each seat, in a game whose
            number of seats can vary.
    """

    kaggle_actions_fit = True
    title: ClassVar[str]
    shared: ClassVar[tuple[str, ...]] = ()
    hidden: ClassVar[tuple[str, ...]] = ()
    seat_field: ClassVar[tuple[str, int]] = ("", 0)
    seats_field: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        """Names the Kaggle game after the first class that has a `name`; subclasses keep it."""
        if cls.kaggle_game is None and "name" in vars(cls):
            cls.kaggle_game = cls.name

    @abc.abstractmethod
    def _shared_fields(self, state: np.record) -> dict[str, Any]:
        """Returns the observation fields that all seats share, including the hidden fields."""

    @abc.abstractmethod
    def _parse_observations(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Returns the state, [1], for one agent's full observation or for all those of a step."""

    def _private_fields(self, state: np.record, seat: int) -> dict[str, Any]:
        """Returns the observation fields that are specific to one seat: by default `seat_field`."""
        name, first = self.seat_field
        return {name: first + seat}

    def kaggle_rewards(self, state: np.record) -> list[Any]:
        """Returns each seat's `reward` as a Kaggle step reports it."""
        return [plain(score) for score in state["scores"]]

    def _infer_from_actions(self, state: np.record, actions: Sequence[Any]) -> None:
        """Completes a parsed state with what only the actions that led to it reveal."""

    def _add_history(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        """Completes a state parsed from the observation `seen` with the seat's previous step."""

    def copy_chance(self, before: np.record, state: np.record, step: Step) -> None:
        """Replaces the last move's random outcomes with a recorded step's, if they are possible."""

    def check_step(self, step: Step) -> None:
        """Validates the structure of a step from a file, and repairs what saving has changed."""
        check_step(step, self.num_seats)

    def seen_in(self, step: Step, seat: int) -> dict[str, Any]:
        """Returns the observation that Kaggle passes to a seat's agent at a step."""
        first = step[0]["observation"]
        shared = {key: first[key] for key in ("step", *self.shared) if key in first}
        own = {k: v for k, v in step[seat]["observation"].items() if k not in self.hidden}
        return {**FULL_CLOCK, **shared, **own}

    def action_to_kaggle(self, state: Any, seat: int, action: Any) -> Any:
        """Returns a seat's action in Kaggle's form. An invalid action stays invalid."""
        return int(action)

    def action_from_kaggle(self, state: np.record, seat: int, action: Any) -> Any:
        """Returns the native action for one in Kaggle's form, or -1 if it is malformed.

        The conversion is as strict as Kaggle's engine: `None` means action 0, and a NumPy integer
        is malformed.
        """
        if action is None:
            return 0
        is_whole = isinstance(action, int) and not isinstance(action, bool)
        return int(action) if is_whole and 0 <= action < 2**31 else -1

    def kaggle_configuration(self, state: Any = None) -> dict[str, Any]:
        """Returns Kaggle's configuration, without `players`: Kaggle counts the agents instead."""
        values = self.config.as_dict().items()
        return {
            key: plain(value) for key, value in values if key != "players" and value is not None
        }

    def kaggle_observation(self, state: np.record, seat: int) -> dict[str, Any]:
        """Returns the observation that Kaggle would pass to a seat's agent in a state."""
        shared = {k: v for k, v in self._shared_fields(state).items() if k not in self.hidden}
        own = self._private_fields(state, seat)
        return {**FULL_CLOCK, "step": int(state["step"]), **shared, **own}

    def to_kaggle(self, state: np.record) -> list[dict[str, Any]]:
        """Returns a state as a Kaggle step, without the actions that led to it."""
        seen = [FULL_CLOCK | self._private_fields(state, seat) for seat in range(self.num_seats)]
        seen[0] |= {"step": int(state["step"]), **self._shared_fields(state)}
        return step_of(self, state, seen, self.kaggle_rewards(state))

    def from_kaggle(self, position: Any, seed: int = 0) -> np.ndarray:
        """Returns the native state, [1], for a position in Kaggle's form.

        Args:
            position: A step, or one agent's observation.
            seed: The seed for future random events, and for whatever the position does not show.

        Raises:
            UsageError: If the position is malformed.
        """
        try:
            if isinstance(position, Mapping):
                states = self._parse_observations([position], seed)
            else:
                states = self._parse_step(position, seed)
        except errors.UsageError:
            raise
        except MALFORMED as error:
            raise errors.UsageError(
                f"not a position of {self.name} ({errors.summary(error)})"
            ) from None
        states["rng"] = seed
        states["over"] |= states["step"] >= states["max_moves"]
        return states

    def from_kaggle_step(self, step: Step) -> np.ndarray:
        """Returns the state, [1], for a step, which shows more than any one observation."""
        return self.from_kaggle(step)

    def track(
        self, before: np.ndarray | None, action: Any, observation: Mapping[str, Any], seed: int
    ) -> np.ndarray:
        """Returns the state, [1], for an observation, completed by what the agent saw before.

        Args:
            before: The state that the previous call returned, or `None`. It is ignored unless it is
                exactly one step earlier.
            action: The native action that the agent took in `before`.
            observation: The agent's new observation.
            seed: The seed for `from_kaggle`.
        """
        states = self.from_kaggle(observation, seed)
        if before is not None and states["step"][0] == before["step"][0] + 1:
            self._add_history(states, before, action, observation)
        return states

    def _parse_step(self, step: Step, seed: int) -> np.ndarray:
        check_step(step, self.num_seats)
        states = self._parse_observations([agent["observation"] for agent in step], seed)
        state = states[0]
        state["step"] = self._step_number(step[0]["observation"], default=state["step"])
        statuses = [agent["status"] for agent in step]
        state["forfeits"] = [status in FORFEIT_STATUSES for status in statuses]
        state["done"] |= np.array([status not in ("ACTIVE", "INACTIVE") for status in statuses])
        state["over"] |= "ACTIVE" not in statuses
        if state["step"] > 0:
            rewards = [agent["reward"] or 0 for agent in step]
            state["scores"] = numbers("rewards", rewards, -1e15, 1e15, whole=False)
            self._infer_from_actions(state, [agent.get("action") for agent in step])
        return states

    def _step_number(self, observation: Mapping[str, Any], default: int = 0) -> int:
        """Returns the validated step number of an observation."""
        return settings.checked("step", observation.get("step", int(default)), int, 0, 1_000_000)
