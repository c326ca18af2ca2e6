"""Native games that convert to and from Kaggle's formats.

Kaggle describes a position as a *step*: one dict a seat, with its `observation`, `reward`, `status`
and the `action` that led there. Only the first seat's observation has the fields that all share.
"""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from mrl import interfaces
from mrl.base import errors, settings

OFFENCES = ("INVALID", "ERROR", "TIMEOUT")
_STATUS = Literal["ACTIVE", "INACTIVE", "DONE", "INVALID", "ERROR", "TIMEOUT"]
OVERAGE_SECONDS = 60
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


@dataclasses.dataclass(frozen=True)
class KaggleConfig(settings.Settings):
    """The keys that all of Kaggle's games have. `episodeSteps` counts positions, not moves."""

    episodeSteps: int = settings.bounded(1000, 2, 1_000_000)
    actTimeout: float = settings.bounded(2, 0)
    runTimeout: float = settings.bounded(1200, 0)
    agentTimeout: float = settings.bounded(60, 0)  # Kaggle accepts and ignores it.


def plain(number: Any) -> int | float:
    """Returns a number as JSON should have it."""
    return int(number) if number % 1 == 0 else float(number)


def capacity(needed: int, least: int) -> int:
    """Rounds an array's size up, so that most configurations share their compiled kernels."""
    return least if needed <= least else 1 << (needed - 1).bit_length()


def numbers(
    name: str, values: Any, low: float, high: float, *, whole: bool = True, count: int | None = None
) -> np.ndarray:
    """Returns a list from an observation as an array, once it is sure to be safe in a kernel."""
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or count not in (None, len(array)):
        raise errors.UsageError(f"{name} must be a list of {count or 'some'} numbers")
    if not ((low <= array) & (array <= high)).all() or (whole and (array % 1).any()):
        kind = "whole numbers" if whole else "numbers"
        raise errors.UsageError(f"{name} must be {kind} from {low:g} to {high:g}")
    return array.astype(np.int64 if whole else np.float64)


class KaggleGame(interfaces.Game):
    """A game whose positions and actions have a Kaggle form."""

    title: ClassVar[str]
    #: Fields of the first seat's observation that every agent is shown, and that none is.
    shared: ClassVar[tuple[str, ...]] = ()
    hidden: ClassVar[tuple[str, ...]] = ()
    #: The field of an observation that tells its seat, and what that is for seat 0.
    seat_field: ClassVar[tuple[str, int]] = ("", 0)
    #: The field with an entry for each seat, where their number can vary.
    seats_field: ClassVar[str] = ""

    @abc.abstractmethod
    def _shared(self, state: Any) -> dict[str, Any]:
        """Returns the fields that all seats' observations share, and the hidden ones."""

    @abc.abstractmethod
    def _private(self, state: Any, seat: int) -> dict[str, Any]:
        """Returns the fields of one seat's own."""

    @abc.abstractmethod
    def _read(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Returns the state, [1], of one seat's whole observation, or of those of a step."""

    def _rewards(self, state: Any) -> list[Any]:
        return [plain(score) for score in state["scores"]]

    def _recall(self, state: Any, actions: Sequence[Any]) -> None:
        """Adds to a state that was read what only the actions that led there can tell."""

    def _remember(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        """Adds to a state that was read from `seen` what its seat knew one step before."""

    def _adopt_chance(self, before: Any, state: Any, step: Sequence[Any]) -> None:
        """Replaces the latest move's chance by that of a recorded step, if that could happen."""

    def check_step(self, step: Sequence[Any]) -> None:
        """Checks the outline of a step from a file, and undoes what saving it may have changed."""
        if not isinstance(step, list) or len(step) != self.num_seats:
            raise errors.UsageError(f"a step must be a list of {self.num_seats} agents")
        for agent in step:
            settings.checked("status", agent["status"], _STATUS)
            settings.checked("reward", agent["reward"], float | None)
            if not isinstance(agent["observation"], dict):
                raise errors.UsageError("an observation must be an object")

    def seen_in(self, step: Sequence[Any], seat: int) -> dict[str, Any]:
        """Returns what a seat's agent is shown of a step."""
        first = step[0]["observation"]
        shared = {key: first[key] for key in ("step", *self.shared) if key in first}
        own = {k: v for k, v in step[seat]["observation"].items() if k not in self.hidden}
        return {"remainingOverageTime": OVERAGE_SECONDS, **shared, **own}

    def action_to_kaggle(self, state: Any, seat: int, action: Any) -> Any:
        """Returns a seat's action as Kaggle's engine takes it. An invalid one stays invalid."""
        return int(action)

    def recorded_action(self, state: Any, seat: int, action: Any) -> Any:
        """Returns an action as a step records it: `None` if it is no action at all."""
        converted = self.action_to_kaggle(state, seat, action)
        return converted if np.min(self.action_from_kaggle(state, seat, converted)) >= 0 else None

    def action_from_kaggle(self, state: Any, seat: int, action: Any) -> Any:
        """The reverse, as strict as Kaggle: `None` is the first action, and a NumPy int invalid."""
        if action is None:
            return 0
        is_whole = isinstance(action, int) and not isinstance(action, bool)
        return int(action) if is_whole and 0 <= action < 2**31 else -1

    def kaggle_configuration(self, state: Any = None) -> dict[str, Any]:
        """Returns the configuration as Kaggle shows it. There the agents set `players`."""
        values = self.config.as_dict().items()
        return {
            key: plain(value) for key, value in values if key != "players" and value is not None
        }

    def kaggle_observation(self, state: Any, seat: int) -> dict[str, Any]:
        """Returns what Kaggle would show a seat's agent."""
        shared = {k: v for k, v in self._shared(state).items() if k not in self.hidden}
        clock = {"remainingOverageTime": OVERAGE_SECONDS, "step": int(state["step"])}
        return {**clock, **shared, **self._private(state, seat)}

    def to_kaggle(self, state: Any) -> list[dict[str, Any]]:
        """Returns a state as a step, without its actions."""
        acting, step = self.acting(self.copy(state))[0], []
        for seat, reward in enumerate(self._rewards(state)):
            observation = {"remainingOverageTime": OVERAGE_SECONDS, **self._private(state, seat)}
            if seat == 0:
                observation |= {"step": int(state["step"]), **self._shared(state)}
            status = "ACTIVE" if acting[seat] else "INACTIVE"
            if state["forfeits"][seat]:
                status, reward = "INVALID", None
            elif state["over"] or state["done"][seat]:
                status = "DONE"
            step.append(
                {"reward": reward, "info": {}, "observation": observation, "status": status}
            )
        return step

    def from_kaggle(self, position: Any, seed: int = 0) -> np.ndarray:
        """Returns the state, [1], of a step or of one agent's observation.

        `seed` decides future chance, and whatever an observation does not show.
        """
        try:
            if isinstance(position, Mapping):
                states = self._read([position], seed)
            else:
                states = self._read_step(position, seed)
        except errors.UsageError:
            raise
        except MALFORMED as error:
            raise errors.UsageError(
                f"not a position of {self.name} ({errors.summary(error)})"
            ) from None
        states["rng"] = seed
        states["over"] |= states["step"] >= states["max_moves"]
        return states

    def seat_of(self, observation: Mapping[str, Any]) -> int:
        name, first = self.seat_field
        last = first + self.num_seats - 1
        return settings.checked(name, observation.get(name, first), int, first, last) - first

    def track(
        self, before: np.ndarray | None, action: Any, observation: Mapping[str, Any], seed: int
    ) -> np.ndarray:
        """`from_kaggle` for an agent that has kept its previous state, and the action it took."""
        states = self.from_kaggle(observation, seed)
        if before is not None and states["step"][0] == before["step"][0] + 1:
            self._remember(states, before, action, observation)
        return states

    def joint_from_kaggle(self, state: Any, step: Sequence[Any]) -> np.ndarray:
        """Returns the joint action that a step records as having led there from `state`."""
        joint = np.zeros((self.num_seats, *self.action_shape), np.int64)
        for seat in np.flatnonzero(self.acting(self.copy(state))[0]).tolist():
            action = step[seat].get("action")
            failed = action is None and step[seat]["status"] in OFFENCES
            joint[seat] = -1 if failed else self.action_from_kaggle(state, seat, action)
        return joint

    def follow(self, states: np.ndarray, step: Sequence[Any]) -> list[str]:
        """Plays a recorded step's actions, with its chance, and returns how the results differ."""
        before = self.copy(states)[0]
        self.step(states, self.joint_from_kaggle(before, step)[None])
        self._adopt_chance(before, states[0], step)
        return ["the game was over"] if before["over"] else self.differences(states[0], step)

    def differences(self, state: Any, step: Sequence[Any]) -> list[str]:
        """Returns the fields in which a step is not this state. Clocks are not compared."""
        found = []
        for seat, (ours, theirs) in enumerate(zip(self.to_kaggle(state), step, strict=True)):
            status = "INVALID" if theirs["status"] in OFFENCES else theirs["status"]
            recorded = {**theirs["observation"], "status": status, "final reward": theirs["reward"]}
            expected = {
                **ours["observation"],
                "status": ours["status"],
                "final reward": ours["reward"],
            }
            del expected["remainingOverageTime"]
            for key, value in expected.items():
                if recorded.get(key) != value and (key in recorded or key not in self.hidden):
                    found.append(f"seat {seat}'s {key.removeprefix('final ')}")
        return list(dict.fromkeys(found))

    def _read_step(self, step: Sequence[Any], seed: int) -> np.ndarray:
        KaggleGame.check_step(self, step)
        states = self._read([agent["observation"] for agent in step], seed)
        state = states[0]
        state["step"] = self._read_count(step[0]["observation"], default=state["step"])
        statuses = [agent["status"] for agent in step]
        state["forfeits"] = [status in OFFENCES for status in statuses]
        state["done"] |= np.array([status not in ("ACTIVE", "INACTIVE") for status in statuses])
        state["over"] |= "ACTIVE" not in statuses
        if state["step"] > 0:
            rewards = [agent["reward"] or 0 for agent in step]
            state["scores"] = numbers("rewards", rewards, -1e15, 1e15, whole=False)
            self._recall(state, [agent.get("action") for agent in step])
        return states

    def _read_count(self, observation: Any, default: int = 0) -> int:
        return settings.checked("step", observation.get("step", int(default)), int, 0, 1_000_000)
