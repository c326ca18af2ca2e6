"""Adapts a turn-based (AEC) or parallel PettingZoo environment to a `Table`."""

import abc
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors
from mrl.environments import games
from mrl.environments.adapters import rewinding
from mrl.environments.adapters.gymnasium import engines, reading
from mrl.environments.adapters.pettingzoo import cooperation, seats
from mrl.interfaces import moves
from mrl.interfaces import observation as observation_lib

# The native game that has the same layout of observations and actions, by PettingZoo's name.
_NATIVE_GAMES = {"tictactoe_v3": "tictactoe", "connect_four_v3": "connectx"}
_FULLY_OBSERVED = ("chess_v6", "go_v5")  # Other games in which each seat sees the whole state.


class _Views(interfaces.Views):
    def __init__(self, table: "PettingZooTable", seat: int, seed: int):
        super().__init__(table.seating, np.array([seat]), np.array([seed], np.uint64))
        self._table = table

    def observation(self, index: int) -> interfaces.OLT:
        return self._table.observe(int(self.seats[0]))

    @functools.cached_property
    def scores(self) -> np.ndarray:
        return self._table.scores()[self.seats]

    @functools.cached_property
    def states(self) -> np.ndarray:
        game = self.seating.game
        if game is None:
            return super().states
        return game.redraw(game.locate(self.observation(0).observation), self.seats, self.seeds)

    def _turn(self, index: int) -> tuple[Any, int]:
        return self._table.native_state(), int(self.seats[0])

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        game: Any = self.seating.game
        if game is None:
            return super().kaggle(index)
        observation = game.kaggle_observation(self.states[0], int(self.seats[0]))
        return observation, game.kaggle_configuration()

    def from_kaggle(self, index: int, action: Any) -> Any:
        game: Any = self.seating.game
        return game.action_from_kaggle(self.states[0], int(self.seats[0]), action)


class PettingZooTable(rewinding.KeepsHistory, interfaces.Table):
    """The base of tables that run a PettingZoo environment.

    Copying a PettingZoo environment loses its position, so a snapshot is restored by replaying the
    episode's actions.

    Attributes:
        max_cycles: The environment's own `max_cycles`, or `None` if it has none.
    """

    def __init__(self, name: str, make: Callable[[], Any], max_steps: int):
        """Makes the environment and derives the specs that its seats share.

        Args:
            name: The game's name, without the prefix `pettingzoo:`.
            make: A function that returns a new instance of the environment.
            max_steps: The steps per seat after which a game without `max_cycles` is truncated.
        """
        self._name, self._make, self._max_steps = name, make, max_steps
        self._environment = environment = make()
        if not getattr(environment, "possible_agents", None):
            raise errors.UsageError(f"{name} has no possible_agents, so its seats are unknown")
        self.adapted_class = type(environment.unwrapped)
        self._agents = list(environment.possible_agents)
        self.num_seats = len(self._agents)
        pairs = [
            (environment.observation_space(agent), environment.action_space(agent))
            for agent in self._agents
        ]
        self._readers = [
            reading.Reader(f"pettingzoo:{name} ({agent})", *pair)
            for agent, pair in zip(self._agents, pairs)
        ]
        self._spaces = engines.leaf_spaces(space for pair in pairs for space in pair)
        self._observations = seats.Observations(self._readers)
        self._actions = seats.Actions(name, self._readers)
        self._moves = moves.Moves(self._actions.spec)
        spec = observation_lib.seat_spec(
            self._observations.spec, self._actions.spec, (self._actions.mask_size,)
        )
        native = games.make(_NATIVE_GAMES[name], {}) if name in _NATIVE_GAMES else None
        hides = False if name in _FULLY_OBSERVED else getattr(environment.unwrapped, "hides", None)
        self.seating = interfaces.Seating(
            f"pettingzoo:{name}", spec, native, native is not None, hides=hides
        )
        max_cycles = getattr(environment.unwrapped, "max_cycles", None)
        self.max_cycles = max_cycles if isinstance(max_cycles, int) else None
        self.always_ends = self.max_cycles is not None
        self._history: rewinding.History | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "PettingZooTable":
        clone = type(self)(self._name, self._make, self._max_steps)
        clone.restore(self._history)
        return clone

    @abc.abstractmethod
    def _on_reset(self, result: Any) -> None:
        """Handles the result of the environment's `reset`."""

    @abc.abstractmethod
    def _step(self, actions: dict[Any, Any]) -> None:
        """Plays the acting agents' actions, and records the rewards and episode ends."""

    @abc.abstractmethod
    def _acting_agents(self) -> list[Any]:
        """Returns the agents that are to act."""

    @abc.abstractmethod
    def _observation_and_info(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        """Returns an agent's latest observation, or `None` if it has had none, and its info."""

    def start(self, seed: int) -> None:
        self._history = rewinding.History(None, seed)
        self._scores = np.zeros(self.num_seats)
        self._forfeits = np.zeros(self.num_seats, bool)
        self._finished: dict[Any, bool] = {}  # By finished agent, whether it was truncated.
        self._steps, self._truncated, self._hit_step_limit = 0, False, False
        self._on_reset(engines.reset(self._environment, self._spaces, seed >> 32))

    def acting(self) -> list[int]:
        if self._forfeits.any() or self._hit_step_limit:
            return []
        return [self._seat(agent) for agent in self._acting_agents()]

    def play(self, actions: Any) -> None:
        """Plays a joint action, [S].

        An illegal action costs its seat 1 and ends the game, as in PettingZoo's classic games.
        """
        actions = np.array(actions)
        if actions.shape[:1] != (self.num_seats,):
            raise errors.UsageError(f"{self.seating.name} takes {self.num_seats} actions at once")
        self._history = rewinding.History(self._history, actions)
        chosen: dict[Any, Any] = {}
        for seat in self.acting():
            move, agent = self._moves.read(actions[seat]), self._agents[seat]
            chosen[agent] = None
            if self._moves.fits(move):
                chosen[agent] = self._actions.for_engine(seat, move, self._raw_mask(seat))
            self._forfeits[seat] = chosen[agent] is None
            self._scores[seat] -= self._forfeits[seat]
        if chosen and not self._forfeits.any():
            self._step(chosen)
            self._count_step()

    def observe(self, seat: int) -> interfaces.OLT:
        observation, info = self._observation_and_info(self._agents[seat])
        acting, mask = self.acting(), np.zeros(self._actions.mask_size, np.float32)
        if seat in acting:
            if observation is None:
                raise errors.UsageError(
                    f"{self.seating.name} gave no observation to {self._agents[seat]!r}"
                )
            mask = self._actions.mask(seat, self._readers[seat].raw_mask(observation, info))
        terminal = np.array([not acting or self.has_left(seat)], np.float32)
        return interfaces.OLT(self._observations.read(seat, observation), mask, terminal)

    def look(self) -> interfaces.OLT:
        if not isinstance(self._observations.spec, specs.Array):
            return super().look()
        return interfaces.OLT(*map(np.array, zip(*map(self.observe, range(self.num_seats)))))

    def view(self, seat: int, seed: int) -> interfaces.Views:
        return _Views(self, seat, seed)

    def scores(self) -> np.ndarray:
        return self._scores.copy()

    def forfeits(self) -> np.ndarray:
        return self._forfeits.copy()

    def has_left(self, seat: int) -> bool:
        return self._agents[seat] in self._finished

    def was_cut_short(self) -> bool:
        return (self._truncated or self._hit_step_limit) and not self._forfeits.any()

    def discounts(self) -> np.ndarray:
        live = bool(self.acting()) or self.was_cut_short()
        return np.array([self._finished.get(agent, live) for agent in self._agents], np.float32)

    def last_mask(self, seat: int) -> np.ndarray | None:
        if not self._finished.get(self._agents[seat]):
            return None
        return self._actions.mask(seat, self._raw_mask(seat))

    def render(self) -> str:
        game: Any = self.seating.game
        if game is None:
            return f"scores {self._scores.tolist()}, seats to act {self.acting()}"
        return game.render(self.native_state())

    def native_state(self) -> np.record:
        """Returns the position as a state of `seating.game`, which must not be `None`."""
        game: Any = self.seating.game
        planes = self.observe(0).observation
        return game.from_board(planes[..., 0] + 2 * planes[..., 1])[0]

    def snapshot(self) -> rewinding.History | None:
        return self._history

    def restore(self, token: rewinding.History | None) -> None:
        rewinding.replay(self._history, token, self.start, self.play)
        self._history = token

    def _seat(self, agent: Any) -> int:
        if agent not in self._agents:
            raise errors.UsageError(f"{agent!r} is not among the possible_agents of {self._name}")
        return self._agents.index(agent)

    def _raw_mask(self, seat: int) -> Any:
        return self._readers[seat].raw_mask(*self._observation_and_info(self._agents[seat]))

    def _count_step(self) -> None:
        """Counts a step, and truncates a game that has no limit of its own and runs too long."""
        self._steps += 1
        if not self.always_ends and self._steps > self._max_steps * self.num_seats:
            self._hit_step_limit = bool(self._acting_agents())
            warnings.warn(
                f"a game of {self._name} was cut short after {self._steps:,} moves", stacklevel=1
            )

    def _record_step(
        self, rewards: Mapping[Any, Any], terminations: Mapping[Any, Any], truncations: Any
    ) -> None:
        """Adds a step's rewards to the scores, and records which agents have finished.

        Keys that name no agent, such as `common`, are ignored.
        """
        newly_truncated = []
        for seat, agent in enumerate(self._agents):
            if agent in rewards:  # Seats that did not move can be rewarded too.
                self._scores[seat] += self._readers[seat].reward(rewards[agent])
            if terminations.get(agent) or truncations.get(agent):
                if agent not in self._finished:
                    self._finished[agent] = not terminations.get(agent)
                    newly_truncated.append(self._finished[agent])
            elif agent in self._environment.agents:
                self._finished.pop(agent, None)
        self._truncated = any(newly_truncated) if newly_truncated else self._truncated


class TurnTable(PettingZooTable):
    """A table that runs a turn-based `AECEnv`."""

    def _on_reset(self, result: Any) -> None:
        self._final_observations: dict[Any, Any] = {}

    def _step(self, actions: dict[Any, Any]) -> None:
        environment = self._environment
        self._move(actions[environment.agent_selection])
        # The AEC API needs a finished agent to step once with `None` before the others go on.
        while (agent := environment.agent_selection) in self._finished and not all(
            each in self._finished for each in environment.agents
        ):
            self._final_observations[agent] = environment.observe(agent), environment.infos[agent]
            self._move(None)

    def _move(self, action: Any) -> None:
        environment = self._environment
        environment.step(action)
        self._record_step(environment.rewards, environment.terminations, environment.truncations)

    def _acting_agents(self) -> list[Any]:
        agent = self._environment.agent_selection
        return [agent] if agent in self._environment.agents and agent not in self._finished else []

    def _observation_and_info(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        if agent not in self._environment.agents:
            return self._final_observations.get(agent, (None, {}))
        return self._environment.observe(agent), self._environment.infos[agent]


class ParallelTable(PettingZooTable):
    """A table that runs a `ParallelEnv`."""

    has_latecomers = True

    @property
    def is_cooperative(self) -> bool | None:  # type: ignore[override]
        return self.num_seats > 1 and cooperation.is_team(self._environment)

    def _on_reset(self, result: Any) -> None:
        if not (isinstance(result, tuple) and len(result) == 2):
            raise errors.UsageError(f"the reset of {self._name} must return (observations, infos)")
        self._latest, self._infos = map(dict, result)

    def _step(self, actions: dict[Any, Any]) -> None:
        observations, rewards, terminations, truncations, infos = self._environment.step(actions)
        self._latest.update(observations)
        self._infos.update({agent: {} for agent in actions} | dict(infos))
        self._record_step(rewards, terminations, truncations)
        for agent in actions.keys() - set(self._environment.agents):
            self._finished.setdefault(agent, False)  # An agent that just vanishes has terminated.

    def _acting_agents(self) -> list[Any]:
        return [agent for agent in self._environment.agents if agent not in self._finished]

    def _observation_and_info(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        return self._latest.get(agent), self._infos.get(agent, {})
