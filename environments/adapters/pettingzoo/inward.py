"""PettingZoo's games, turn-based or parallel, as tables."""

import abc
import functools
import importlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl import errors, interfaces, lazy, settings
from mrl.environments import games
from mrl.environments.adapters import rewinding
from mrl.interfaces import moves
from mrl.interfaces import observation as observation_lib

pettingzoo = lazy.require("pettingzoo", "pettingzoo")
spaces = lazy.load("mrl.environments.adapters.gymnasium.spaces")

# Games whose observations and actions are laid out as the native ones are.
_TWINS = {"tictactoe_v3": "tictactoe", "connect_four_v3": "connectx"}
_COOPERATIVE = (
    "simple_(spread|reference)|pistonball|cooperative_pong|knights_archers|pursuit|multiwalker"
)


class _Views(interfaces.Views):
    def __init__(self, table: "_ZooTable", seat: int, seed: int):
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


class _ZooTable(interfaces.Table):
    """A copy of a PettingZoo environment starts afresh, so snapshots replay the actions."""

    def __init__(self, name: str, make: Callable[[], Any]):
        self._name, self._make = name, make
        self._environment = environment = make()
        self._agents = list(environment.possible_agents)
        self.num_seats = len(self._agents)
        seen, actions = (
            space(self._agents[0])
            for space in (environment.observation_space, environment.action_space)
        )
        for agent in self._agents:
            if (environment.observation_space(agent), environment.action_space(agent)) != (
                seen,
                actions,
            ):
                raise errors.UsageError(
                    f"the seats of {name} have different observations or actions"
                )
        self._has_mask = isinstance(seen, spaces.spaces.Dict) and seen.keys() == {
            "observation",
            "action_mask",
        }
        self._spec = spaces.to_spec(seen["observation"] if self._has_mask else seen, "observation")
        action_spec = spaces.to_spec(actions, "action")
        if not isinstance(action_spec, specs.Array):
            raise errors.UsageError(f"{name} has nested actions, which a seat cannot take")
        self._moves = moves.Moves(action_spec)
        self._mask_size = getattr(action_spec, "num_values", 1)
        spec = observation_lib.seat_spec(self._spec, action_spec, (self._mask_size,))
        twin = games.make(_TWINS[name], {}) if name in _TWINS else None
        self.seating = interfaces.Seating(f"pettingzoo:{name}", spec, twin, twin is not None)
        self.is_cooperative = bool(re.search(_COOPERATIVE, name))
        self._trail: rewinding.Trail | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "_ZooTable":
        twin = type(self)(self._name, self._make)
        twin.restore(self._trail)
        return twin

    @abc.abstractmethod
    def _reset(self, seed: int) -> None: ...

    @abc.abstractmethod
    def _step(self, actions: dict[Any, Any]) -> None: ...

    @abc.abstractmethod
    def _active(self) -> list[Any]:
        """Returns the agents that are to act."""

    @abc.abstractmethod
    def _seen(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        """Returns an agent's observation, if it has one, and its info."""

    def start(self, seed: int) -> None:
        self._trail = rewinding.Trail(None, seed)
        self._scores = np.zeros(self.num_seats)
        self._forfeits = np.zeros(self.num_seats, bool)
        self._truncated = False
        self._reset(seed >> 32)

    def acting(self) -> list[int]:
        return (
            [] if self._forfeits.any() else [self._agents.index(agent) for agent in self._active()]
        )

    def play(self, actions: Any) -> None:
        """An illegal action costs 1 and ends the game, as in PettingZoo's classic games."""
        actions = np.array(actions)
        if actions.shape[:1] != (self.num_seats,):
            raise errors.UsageError(f"{self.seating.name} takes {self.num_seats} actions at once")
        self._trail = rewinding.Trail(self._trail, actions)
        chosen = {seat: self._moves.read(actions[seat]) for seat in self.acting()}
        masks = {seat: self._mask(*self._seen(self._agents[seat])) for seat in chosen}
        for seat, move in chosen.items():
            self._forfeits[seat] = not self._moves.is_legal(move, masks[seat])
            self._scores[seat] -= self._forfeits[seat]
        if chosen and not self._forfeits.any():
            dtype = self.seating.spec.actions.dtype
            self._step(
                {
                    self._agents[s]: m if type(m) is int else m.astype(dtype)
                    for s, m in chosen.items()
                }
            )

    def observe(self, seat: int) -> interfaces.OLT:
        seen, info = self._seen(self._agents[seat])
        acting = self.acting()
        mask = self._mask(seen, info) if seat in acting else np.zeros(self._mask_size, np.float32)
        if seen is None:
            seen = tree.map_structure(lambda spec: spec.generate_value(), self._spec)
        elif self._has_mask:
            seen = seen["observation"]
        return interfaces.OLT(
            spaces.conform(seen, self._spec), mask, np.array([not acting], np.float32)
        )

    def look(self) -> interfaces.OLT:
        if not isinstance(self._spec, specs.Array):
            return super().look()
        return interfaces.OLT(*map(np.array, zip(*map(self.observe, range(self.num_seats)))))

    def _mask(self, seen: Any, info: dict[str, Any]) -> np.ndarray:
        mask = np.empty(self._mask_size, np.float32)
        mask[:] = seen["action_mask"] if self._has_mask else info.get("action_mask", 1)
        return mask

    def view(self, seat: int, seed: int) -> interfaces.Views:
        return _Views(self, seat, seed)

    def scores(self) -> np.ndarray:
        return self._scores.copy()

    def forfeits(self) -> np.ndarray:
        return self._forfeits.copy()

    def was_cut_short(self) -> bool:
        return self._truncated and not self._forfeits.any()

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

    def _collect(self, rewards: Any, terminations: Any, truncations: Any) -> None:
        for agent, reward in rewards.items():  # Also of the seats that did not move.
            self._scores[self._agents.index(agent)] += reward
        self._truncated = any(cut and not terminations[agent] for agent, cut in truncations.items())


class _TurnTable(_ZooTable):
    def _reset(self, seed: int) -> None:
        self._environment.reset(seed=seed)
        self._last_seen: dict[Any, Any] = {}

    def _step(self, actions: dict[Any, Any]) -> None:
        environment = self._environment
        environment.step(actions[environment.agent_selection])
        self._collect(environment.rewards, environment.terminations, environment.truncations)
        # An agent that is out must take one more turn, with no action, if the game is to go on.
        while self._is_out(agent := environment.agent_selection) and not all(
            map(self._is_out, environment.agents)
        ):
            self._last_seen[agent] = environment.observe(agent)
            environment.step(None)

    def _is_out(self, agent: Any) -> bool:
        return self._environment.terminations[agent] or self._environment.truncations[agent]

    def _active(self) -> list[Any]:
        agent = self._environment.agent_selection
        return [agent] if agent in self._environment.agents and not self._is_out(agent) else []

    def _seen(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        if agent not in self._environment.agents:
            return self._last_seen.get(agent), {}
        return self._environment.observe(agent), self._environment.infos[agent]


class _ParallelTable(_ZooTable):
    def _reset(self, seed: int) -> None:
        self._observations, self._infos = map(dict, self._environment.reset(seed=seed))

    def _step(self, actions: dict[Any, Any]) -> None:
        observations, rewards, terminations, truncations, self._infos = self._environment.step(
            actions
        )
        self._observations.update(observations)
        self._collect(rewards, terminations, truncations)

    def _active(self) -> list[Any]:
        return self._environment.agents

    def _seen(self, agent: Any) -> tuple[Any, dict[str, Any]]:
        return self._observations.get(agent), self._infos.get(agent, {})


def _makers(name: str) -> dict[str, Callable[..., Any]]:
    """Returns how to make a game, under `aec` or `parallel` or both."""
    found: dict[str, Callable[..., Any]] = {}
    names = set()
    if re.search(r"(^|/)simple\w*[-_]v\d+$", name):  # The particle worlds register on import.
        try:
            importlib.import_module("mpe2")
        except ModuleNotFoundError:
            raise errors.UsageError(f"{name} needs mpe2; run: pip install mpe2") from None
    for kind in ("aec", "parallel"):
        for key in getattr(pettingzoo, f"{kind}_registry"):
            names.add(short := re.sub(r"-(v\d+)$", r"_\1", key.rpartition("/")[2]))
            if name in (key, short):
                found[kind] = functools.partial(pettingzoo.make, kind, key)
    if not found:
        raise errors.unknown("PettingZoo environment", name, names)
    return found


def _make(name: str, maker: Callable[..., Any], config: dict[str, Any]) -> Any:
    try:
        return maker(**config)
    except Exception as error:  # Environments assert, and PettingZoo has errors of its own.
        raise errors.UsageError(f"cannot make {name} ({errors.summary(error)})") from error


def _try_a_step(table: _ZooTable, config: dict[str, Any]) -> None:
    """Environments seldom check their settings until they use them."""
    spec = table.seating.spec.actions
    try:
        table.start(0)
        masks = table.look().legal_actions
        table.play(
            masks.argmax(1) if masks.shape[1] > 1 else [spec.generate_value()] * table.num_seats
        )
    except Exception as error:
        cause = errors.summary(error)
        raise errors.UsageError(f"{table.seating.name} fails with {config} ({cause})") from error


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    """The key `parallel` picks between the two forms of a game; the rest go to PettingZoo."""
    makers, config = _makers(name), dict(config)
    parallel = settings.checked("parallel", config.pop("parallel", "parallel" in makers), bool)
    kind = "parallel" if parallel else "aec"
    if kind not in makers:
        raise errors.UsageError(f"{name} has no {'parallel' if parallel else 'turn-based'} form")
    make = functools.partial(_make, name, makers[kind], config)
    table = (_ParallelTable if parallel else _TurnTable)(name, make)
    if config:
        _try_a_step(table, config)
    return table
