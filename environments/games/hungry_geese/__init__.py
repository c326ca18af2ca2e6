"""Kaggle's Hungry Geese. An action is north, east, south or west."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments.games import kaggle_game, torus
from mrl.environments.games.hungry_geese import digest, floods, rules
from mrl.environments.games.hungry_geese import features as shown

MAX_SIDE = 128


@dataclasses.dataclass(frozen=True)
class GeeseConfig(kaggle_game.KaggleConfig):
    episodeSteps: int = settings.bounded(200, 2, 1_000_000)
    actTimeout: float = settings.bounded(1, 0)
    players: int = settings.bounded(4, 1, 8)
    rows: int = settings.bounded(7, 3, MAX_SIDE)
    columns: int = settings.bounded(11, 3, MAX_SIDE)
    hunger_rate: int = settings.bounded(40, 1, 10**9)
    min_food: int = settings.bounded(2, 1, 10**9)
    max_length: int = settings.bounded(99, 1, 10**9)


class HungryGeese(kaggle_game.KaggleGame):
    name = "hungry_geese"
    title = "Hungry Geese"
    Config = GeeseConfig
    ranked = True
    hides = False
    shared = ("geese", "food")
    seat_field = "index", 0
    seats_field = "geese"

    def __init__(self, config: GeeseConfig):
        self._rows, self._columns = config.rows, config.columns
        self._cells = config.rows * config.columns
        room = kaggle_game.capacity(self._cells, 77)
        constants = ("rows", "columns", "hunger_rate", "min_food", "max_length")
        fields = [
            *((name, np.int32) for name in (*constants, "food_count")),
            ("lengths", np.int32, (config.players,)),
            ("headings", np.int32, (config.players,)),  # The last direction; -1 if none is known.
            ("bodies", np.int16, (config.players, room)),
            ("food", np.int16, (room,)),
            ("crowd", np.uint8, (room,)),
        ]
        shape = (config.rows, config.columns, rules.PLANES)
        super().__init__(
            config,
            rules,
            fields,
            num_seats=config.players,
            num_actions=4,
            observation_spec=specs.Array(shape, np.float32, "board"),
            max_moves=config.episodeSteps - 1,
        )
        for name in constants:
            self.blank[name] = getattr(config, name)

    @functools.cached_property
    def features(self) -> interfaces.Features:
        fits = self._columns <= shown.MAX_COLUMNS
        return shown.Prospects(self) if fits else interfaces.Features(self)

    @functools.cached_property
    def feature_sets(self) -> dict[str, interfaces.Features]:
        """Adds `digest` on small boards, unless a subclass defines its own `features`."""
        sets = {"default": self.features}
        if type(self.features) is shown.Prospects and floods.fit(self._rows, self._columns):
            sets["digest"] = digest.Digest(self)
        return sets

    def render(self, state: Any) -> str:
        """Seat 0's goose is a's with a capital head, and so on. Food is a star."""
        board, shared = np.full(self._cells, "."), self._shared(state)
        board[shared["food"]] = "*"
        for seat, goose in enumerate(shared["geese"]):
            board[goose], board[goose[:1]] = chr(ord("a") + seat), chr(ord("A") + seat)
        return "\n".join(" ".join(row) for row in board.reshape(self._rows, self._columns))

    def action_to_kaggle(self, state: Any, seat: int, action: Any) -> str:
        return torus.DIRECTIONS[action] if 0 <= action < 4 else "INVALID"

    def action_from_kaggle(self, state: Any, seat: int, action: Any) -> int:
        if action is None:
            return torus.NORTH
        is_valid = isinstance(action, str) and action in torus.DIRECTIONS
        return torus.DIRECTIONS.index(action) if is_valid else -1

    def _shared(self, state: Any) -> dict[str, Any]:
        geese = [body[:length].tolist() for body, length in zip(state["bodies"], state["lengths"])]
        return {"geese": geese, "food": state["food"][: state["food_count"]].tolist()}

    def _private(self, state: Any, seat: int) -> dict[str, Any]:
        return {"index": seat}

    def _read(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """An observation tells no heading of a goose of length 1, and no dead one's score."""
        shared, states = observations[0], self.start(seed)
        state, last = states[0], self._cells - 1
        geese = [kaggle_game.numbers("a goose", goose, 0, last) for goose in shared["geese"]]
        food = kaggle_game.numbers("food", shared["food"], 0, last)
        if len(geese) != self.num_seats:
            raise errors.UsageError(f"the game has {self.num_seats} players, not {len(geese)}")
        if np.bincount(np.concatenate([*geese, food]), minlength=1).max() > 1:
            raise errors.UsageError("geese and food cannot share a cell")
        state["step"] = step = self._read_count(shared)
        state["food"][: len(food)], state["food_count"] = food, len(food)
        for seat, goose in enumerate(geese):
            state["bodies"][seat, : len(goose)], state["lengths"][seat] = goose, len(goose)
            state["done"][seat] = len(goose) == 0
            if step and len(goose):
                state["scores"][seat] = (step + 1) * (int(state["max_length"]) + 1) + len(goose)
            if len(goose) > 1:
                self._face(state, seat, goose[1])
        state["over"] = np.count_nonzero(state["lengths"]) < (2 if step else 1)
        return states

    def _recall(self, state: Any, actions: Sequence[Any]) -> None:
        for seat, action in enumerate(actions):
            if action is not None:
                state["headings"][seat] = self.action_from_kaggle(state, seat, action)

    def _remember(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        for seat in np.flatnonzero(states["lengths"][0]).tolist():
            self._face(states[0], seat, before["bodies"][0, seat, 0])

    def _face(self, state: Any, seat: int, neck: int) -> None:
        """Sets a goose's heading by the cell that its head came from."""
        for direction in range(4):
            ahead = torus.neighbour(int(neck), direction, self._rows, self._columns)
            if ahead == state["bodies"][seat, 0]:
                state["headings"][seat] = direction

    def _adopt_chance(self, before: Any, state: Any, step: Sequence[Any]) -> None:
        # What was eaten, by a goose that may have died of the same move, follows from a game
        # that restocks nothing.
        unstocked = self.copy(before)
        unstocked["min_food"] = 0
        self.step(unstocked, self.joint_from_kaggle(before, step)[None])
        ours, recorded = self._shared(unstocked[0]), step[0]["observation"]["food"]
        free = set(range(self._cells)).difference(ours["food"], *ours["geese"])
        kept, new = recorded[: len(ours["food"])], recorded[len(ours["food"]) :]
        fits = len(recorded) == state["food_count"] and len(free.intersection(new)) == len(new)
        if fits and kept == ours["food"]:
            state["food"][: len(recorded)] = recorded
