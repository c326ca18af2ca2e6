"""Kaggle's Hungry Geese. An action is north, east, south or west."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments.games import bridge, kaggle_game, torus
from mrl.environments.games.hungry_geese import digest, floods, rules
from mrl.environments.games.hungry_geese.features import MAX_COLUMNS, BoardFeatures

MAX_SIDE = 128


@dataclasses.dataclass(frozen=True)
class GeeseConfig(kaggle_game.KaggleConfig):
    """The settings of Hungry Geese, under Kaggle's names except for `players`.

    Attributes:
        players: The number of geese.
        rows: The height of the board.
        columns: The width of the board.
        hunger_rate: The number of steps after which every goose loses one cell of length.
        min_food: The number of pieces of food that are kept on the board.
        max_length: The length at which a goose stops growing.
    """

    episodeSteps: int = settings.bounded(200, 2, 1_000_000)
    actTimeout: float = settings.bounded(1, 0)
    players: int = settings.bounded(4, 1, 8)
    rows: int = settings.bounded(7, 3, MAX_SIDE)
    columns: int = settings.bounded(11, 3, MAX_SIDE)
    hunger_rate: int = settings.bounded(40, 1, 10**9)
    min_food: int = settings.bounded(2, 1, 10**9)
    max_length: int = settings.bounded(99, 1, 10**9)


class HungryGeese(kaggle_game.KaggleGame):
    """A game of snakes on a torus, ranked by how long they survive and then by their length."""

    name = "hungry_geese"
    title = "Hungry Geese"
    Config = GeeseConfig
    ranked = True
    hides = False
    shared = ("geese", "food")
    seat_field = "index", 0
    seats_field = "geese"
    config: GeeseConfig

    def __init__(self, config: GeeseConfig):
        self._rows, self._columns = config.rows, config.columns
        self._cells = config.rows * config.columns
        capacity = kaggle_game.capacity(self._cells, 77)
        constants = ("rows", "columns", "hunger_rate", "min_food", "max_length")
        fields = [
            *((name, np.int32) for name in (*constants, "food_count")),
            ("lengths", np.int32, (config.players,)),
            ("headings", np.int32, (config.players,)),  # The last direction; -1 if none is known.
            ("bodies", np.int16, (config.players, capacity)),
            ("food", np.int16, (capacity,)),
            ("crowd", np.uint8, (capacity,)),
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
        fits = self._columns <= MAX_COLUMNS
        return BoardFeatures(self) if fits else interfaces.Features(self)

    @functools.cached_property
    def feature_sets(self) -> dict[str, interfaces.Features]:
        """The feature sets. Small boards add `digest`, unless a subclass overrides `features`."""
        sets = {"default": self.features}
        if type(self.features) is BoardFeatures and floods.fit(self._rows, self._columns):
            sets["digest"] = digest.Digest(self)
        return sets

    def render(self, state: np.record) -> str:
        """Returns the board as text. Seat 0's goose is `a` with head `A`, and food is `*`."""
        board, shared = np.full(self._cells, "."), self._shared_fields(state)
        board[shared["food"]] = "*"
        for seat, goose in enumerate(shared["geese"]):
            board[goose], board[goose[:1]] = chr(ord("a") + seat), chr(ord("A") + seat)
        return "\n".join(" ".join(row) for row in board.reshape(self._rows, self._columns))

    def view(self, state: np.record, seat: int) -> str:
        return f"{self.render(state)}\nYour goose's head is {chr(ord('A') + seat)}."

    def grid_view(self, state: np.record, seat: int) -> interfaces.Grid:
        """Returns the board. A body's arrows lead to its head, whose neighbours are the moves."""
        cells, shared = [interfaces.Cell()] * self._cells, self._shared_fields(state)
        for cell in shared["food"]:
            cells[cell] = interfaces.Cell("★")
        for owner, goose in enumerate(shared["geese"]):
            for cell in goose[:1]:
                cells[cell] = interfaces.Cell(chr(ord("A") + owner), owner)
            for ahead, cell in itertools.pairwise(goose):
                cells[cell] = interfaces.Cell("↑→↓←"[self._neighbours(cell).index(ahead)], owner)
        for head in shared["geese"][seat][:1]:
            for direction, cell in enumerate(self._neighbours(head)):
                cells[cell] = cells[cell]._replace(actions=[direction])
        rows = [cells[at : at + self._columns] for at in range(0, self._cells, self._columns)]
        lengths = (f"{chr(ord('A') + n)} {len(goose)}" for n, goose in enumerate(shared["geese"]))
        return interfaces.Grid(rows, caption=f"Step {state['step']}; lengths {', '.join(lengths)}")

    def action_name(self, state: np.record, seat: int, action: int) -> str:
        return torus.DIRECTIONS[action]

    def _neighbours(self, cell: int) -> list[int]:
        return [torus.neighbour(cell, way, self._rows, self._columns) for way in range(4)]

    def action_to_kaggle(self, state: Any, seat: int, action: Any) -> str:
        return torus.DIRECTIONS[action] if 0 <= action < 4 else "INVALID"

    def action_from_kaggle(self, state: np.record, seat: int, action: Any) -> int:
        if action is None:
            return torus.NORTH
        is_valid = isinstance(action, str) and action in torus.DIRECTIONS
        return torus.DIRECTIONS.index(action) if is_valid else -1

    def _shared_fields(self, state: np.record) -> dict[str, Any]:
        geese = [body[:length].tolist() for body, length in zip(state["bodies"], state["lengths"])]
        return {"geese": geese, "food": state["food"][: state["food_count"]].tolist()}

    def _parse_observations(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Parses a position, which lacks dead geese's scores and one-cell geese's headings."""
        shared, states = observations[0], self.start(seed)
        state, last = states[0], self._cells - 1
        geese = [kaggle_game.numbers("a goose", goose, 0, last) for goose in shared["geese"]]
        food = kaggle_game.numbers("food", shared["food"], 0, last)
        if len(geese) != self.num_seats:
            raise errors.UsageError(f"the game has {self.num_seats} players, not {len(geese)}")
        if np.bincount(np.concatenate([*geese, food]), minlength=1).max() > 1:
            raise errors.UsageError("geese and food cannot share a cell")
        state["step"] = step = self._step_number(shared)
        state["food"][: len(food)], state["food_count"] = food, len(food)
        for seat, goose in enumerate(geese):
            state["bodies"][seat, : len(goose)], state["lengths"][seat] = goose, len(goose)
            state["done"][seat] = len(goose) == 0
            if step and len(goose):
                state["scores"][seat] = (step + 1) * (int(state["max_length"]) + 1) + len(goose)
            if len(goose) > 1:
                self._set_heading(state, seat, goose[1])
        state["over"] = np.count_nonzero(state["lengths"]) < (2 if step else 1)
        return states

    def _infer_from_actions(self, state: np.record, actions: Sequence[Any]) -> None:
        for seat, action in enumerate(actions):
            if action is not None:
                state["headings"][seat] = self.action_from_kaggle(state, seat, action)

    def _add_history(self, states: np.ndarray, before: np.ndarray, action: Any, seen: Any) -> None:
        for seat in np.flatnonzero(states["lengths"][0]).tolist():
            self._set_heading(states[0], seat, before["bodies"][0, seat, 0])

    def _set_heading(self, state: np.record, seat: int, neck: int) -> None:
        """Sets a goose's heading from `neck`, the cell that its head came from."""
        for direction, ahead in enumerate(self._neighbours(int(neck))):
            if ahead == state["bodies"][seat, 0]:
                state["headings"][seat] = direction

    def copy_chance(self, before: np.record, state: np.record, step: kaggle_game.Step) -> None:
        # Replaying the move without new food shows which food was eaten, even by a goose that
        # died on that move.
        without_new_food = self.copy(before)
        without_new_food["min_food"] = 0
        self.step(without_new_food, bridge.Bridge(self).labels_in(before, step)[None])
        ours, recorded = self._shared_fields(without_new_food[0]), step[0]["observation"]["food"]
        free = set(range(self._cells)).difference(ours["food"], *ours["geese"])
        kept, new = recorded[: len(ours["food"])], recorded[len(ours["food"]) :]
        fits = len(recorded) == state["food_count"] and len(free.intersection(new)) == len(new)
        if fits and kept == ours["food"]:
            state["food"][: len(recorded)] = recorded
