"""A PettingZoo environment, turn-based or parallel, as a table."""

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

# Games whose observations and actions are laid out as the native ones are.
_TWINS = {"tictactoe_v3": "tictactoe", "connect_four_v3": "connectx"}
_OPEN_BOARDS = ("chess_v6", "go_v5")  # Other games in which every seat sees the whole state.


class _Views(interfaces.Views):
    def __init__(self, table: "ZooTable", seat: int, seed: int):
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

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        game: Any = self.seating.game
        if game is None:
            return super().kaggle(index)
        return game.kaggle_observation(
            self.states[0], int(self.seats[0])
        ), game.kaggle_configuration()

    def from_kaggle(self, index: int, action: Any) -> Any:
        game: Any = self.seating.game
        return game.action_from_kaggle(self.states[0], int(self.seats[0]), action)


class ZooTable(rewinding.Retraced, interfaces.Table):
    """A copy of a PettingZoo environment starts afresh, so snapshots replay the actions.

    Attributes:
        cycles: the environment's own `max_cycles`, if it has one.
    """

    def __init__(self, name: str, make: Callable[[], Any], max_steps: int):
        """A game without a limit of its own is cut short after `max_steps` for each seat."""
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
        self._spaces = engines.simple_spaces(space for pair in pairs for space in pair)
        self._observations = seats.Observations(self._readers)
        self._actions = seats.Actions(name, self._readers)
        self._moves = moves.Moves(self._actions.spec)
        spec = observation_lib.seat_spec(
            self._observations.spec, self._actions.spec, (self._actions.mask_size,)
        )
        twin = games.make(_TWINS[name], {}) if name in _TWINS else None
        hides = False if name in _OPEN_BOARDS else getattr(environment.unwrapped, "hides", None)
        self.seating = interfaces.Seating(
            f"pettingzoo:{name}", spec, twin, twin is not None, hides=hides
        )
        cycles = getattr(environment.unwrapped, "max_cycles", None)
        self.cycles = cycles if isinstance(cycles, int) else None
        self.always_ends = self.cycles is not None
        self._trail: rewinding.Trail | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "ZooTable":
        twin = type(self)(self._name, self._make, self._max_steps)
        twin.restore(self._trail)
        return twin

    @abc.abstractmethod
    def _begin(self, result: Any) -> None:
        """Takes what the environment's `reset` returned."""

    @abc.abstractmethod
    def _step(self, actions: dict[Any, Any]) -> None: ...

    @abc.abstractmethod
    def _active(self) -> list[Any]:
        """Returns the agents that are to act."""

    @abc.abstractmethod
    def _seen(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        """Returns an agent's observation, if it has had one, and its info."""

    def start(self, seed: int) -> None:
        self._trail = rewinding.Trail(None, seed)
        self._scores = np.zeros(self.num_seats)
        self._forfeits = np.zeros(self.num_seats, bool)
        self._ends: dict[Any, bool] = {}  # For each agent that is out, whether it was truncated.
        self._steps, self._truncated, self._is_endless = 0, False, False
        self._begin(engines.reset(self._environment, self._spaces, seed >> 32))

    def acting(self) -> list[int]:
        if self._forfeits.any() or self._is_endless:
            return []
        return [self._seat(agent) for agent in self._active()]

    def play(self, actions: Any) -> None:
        """An illegal action costs 1 and ends the game, as in PettingZoo's classic games."""
        actions = np.array(actions)
        if actions.shape[:1] != (self.num_seats,):
            raise errors.UsageError(f"{self.seating.name} takes {self.num_seats} actions at once")
        self._trail = rewinding.Trail(self._trail, actions)
        chosen: dict[Any, Any] = {}
        for seat in self.acting():
            move, agent = self._moves.read(actions[seat]), self._agents[seat]
            chosen[agent] = None
            if self._moves.fits(move):
                chosen[agent] = self._actions.for_engine(seat, move, self._given_mask(seat))
            self._forfeits[seat] = chosen[agent] is None
            self._scores[seat] -= self._forfeits[seat]
        if chosen and not self._forfeits.any():
            self._step(chosen)
            self._count_step()

    def observe(self, seat: int) -> interfaces.OLT:
        seen, info = self._seen(self._agents[seat])
        acting, mask = self.acting(), np.zeros(self._actions.mask_size, np.float32)
        if seat in acting:
            if seen is None:
                raise errors.UsageError(
                    f"{self.seating.name} gave no observation to {self._agents[seat]!r}"
                )
            mask = self._actions.mask(seat, self._readers[seat].given_mask(seen, info))
        terminal = np.array([not acting or self.has_left(seat)], np.float32)
        return interfaces.OLT(self._observations.read(seat, seen), mask, terminal)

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
        return self._agents[seat] in self._ends

    def was_cut_short(self) -> bool:
        return (self._truncated or self._is_endless) and not self._forfeits.any()

    def discounts(self) -> np.ndarray:
        goes_on = bool(self.acting()) or self.was_cut_short()
        return np.array([self._ends.get(agent, goes_on) for agent in self._agents], np.float32)

    def last_mask(self, seat: int) -> np.ndarray | None:
        if not self._ends.get(self._agents[seat]):
            return None
        return self._actions.mask(seat, self._given_mask(seat))

    def render(self) -> str:
        game: Any = self.seating.game
        if game is None:
            return f"scores {self._scores.tolist()}, seats to act {self.acting()}"
        planes = self.observe(0).observation
        return game.render(game.from_board(planes[..., 0] + 2 * planes[..., 1])[0])

    def snapshot(self) -> Any:
        return self._trail

    def restore(self, token: Any) -> None:
        rewinding.retrace(self._trail, token, self.start, self.play)
        self._trail = token

    def _seat(self, agent: Any) -> int:
        if agent not in self._agents:
            raise errors.UsageError(f"{agent!r} is not among the possible_agents of {self._name}")
        return self._agents.index(agent)

    def _given_mask(self, seat: int) -> Any:
        return self._readers[seat].given_mask(*self._seen(self._agents[seat]))

    def _count_step(self) -> None:
        self._steps += 1
        if not self.always_ends and self._steps > self._max_steps * self.num_seats:
            self._is_endless = bool(self._active())
            warnings.warn(
                f"a game of {self._name} was cut short after {self._steps:,} moves", stacklevel=1
            )

    def _collect(
        self, rewards: Mapping[Any, Any], terminations: Mapping[Any, Any], truncations: Any
    ) -> None:
        """Keys that are no agent's, such as `common`, are passed over."""
        were_cut = []
        for seat, agent in enumerate(self._agents):
            if agent in rewards:  # Also of the seats that did not move.
                self._scores[seat] += self._readers[seat].reward(rewards[agent])
            if terminations.get(agent) or truncations.get(agent):
                if agent not in self._ends:
                    self._ends[agent] = not terminations.get(agent)
                    were_cut.append(self._ends[agent])
            elif agent in self._environment.agents:
                self._ends.pop(agent, None)
        self._truncated = any(were_cut) if were_cut else self._truncated


class TurnTable(ZooTable):
    def _begin(self, result: Any) -> None:
        self._last_seen: dict[Any, Any] = {}

    def _step(self, actions: dict[Any, Any]) -> None:
        environment = self._environment
        self._move(actions[environment.agent_selection])
        # An agent that is out must take one more turn, with no action, if the game is to go on.
        while (agent := environment.agent_selection) in self._ends and not all(
            each in self._ends for each in environment.agents
        ):
            self._last_seen[agent] = environment.observe(agent), environment.infos[agent]
            self._move(None)

    def _move(self, action: Any) -> None:
        environment = self._environment
        environment.step(action)
        self._collect(environment.rewards, environment.terminations, environment.truncations)

    def _active(self) -> list[Any]:
        agent = self._environment.agent_selection
        return [agent] if agent in self._environment.agents and agent not in self._ends else []

    def _seen(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        if agent not in self._environment.agents:
            return self._last_seen.get(agent, (None, {}))
        return self._environment.observe(agent), self._environment.infos[agent]


class ParallelTable(ZooTable):
    has_latecomers = True

    @property
    def is_cooperative(self) -> bool | None:  # type: ignore[override]
        return self.num_seats > 1 and cooperation.is_team(self._environment)

    def _begin(self, result: Any) -> None:
        if not (isinstance(result, tuple) and len(result) == 2):
            raise errors.UsageError(f"the reset of {self._name} must return (observations, infos)")
        self._latest, self._infos = map(dict, result)

    def _step(self, actions: dict[Any, Any]) -> None:
        observations, rewards, terminations, truncations, infos = self._environment.step(actions)
        self._latest.update(observations)
        self._infos.update({agent: {} for agent in actions} | dict(infos))
        self._collect(rewards, terminations, truncations)
        for agent in actions.keys() - set(self._environment.agents):
            self._ends.setdefault(agent, False)  # It left without saying why.

    def _active(self) -> list[Any]:
        return [agent for agent in self._environment.agents if agent not in self._ends]

    def _seen(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        return self._latest.get(agent), self._infos.get(agent, {})
