"""Kaggle's Halite IV. An action is a grid of orders, which the module `rules` describes."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors, settings
from mrl.environments.games import kaggle_game, torus
from mrl.environments.games.halite import fleet, maps, rules, windows

MAX_SIZE = 127  # A ship's index must fit in 16 bits, with up to two ships for each cell.
STARTING_BANK = 5000
VERBS = ((None, *torus.DIRECTIONS, "CONVERT"), (None, "SPAWN"))  # Indexed by [layer][order].
_MAX_HALITE = 1e12  # Bounds every amount that is read, so that sums of integers stay exact.


@dataclasses.dataclass(frozen=True)
class HaliteConfig(kaggle_game.KaggleConfig):
    """The settings of Halite, under Kaggle's names except for `players`.

    Attributes:
        players: The number of seats, which is 1, 2 or 4.
        size: The side length of the square board.
        startingHalite: The approximate total of halite on the board at the start.
        spawnCost: The halite that a new ship costs.
        convertCost: The halite that it costs to convert a ship into a shipyard.
        moveCost: The fraction of its cargo that a ship loses with each move.
        collectRate: The fraction of a cell's halite that a ship mines in one step.
        regenRate: The fraction by which the halite of a cell without a ship grows in one step.
        maxCellHalite: The amount of halite at which a cell stops growing.
        randomSeed: The seed of the map. By default every game has a different map.
    """

    episodeSteps: int = settings.bounded(400, 2, 1_000_000)
    actTimeout: float = settings.bounded(3, 0)
    runTimeout: float = settings.bounded(9600, 0)
    players: int = 4
    size: int = settings.bounded(21, 2, MAX_SIZE)
    startingHalite: int = settings.bounded(24000, 0, 10**9)
    spawnCost: int = settings.bounded(500, 0, 10**9)
    convertCost: int = settings.bounded(500, 0, 10**9)
    moveCost: float = settings.bounded(0, 0, 1)
    collectRate: float = settings.bounded(0.25, 0, 1)
    regenRate: float = settings.bounded(0.02, 0, 1000)
    maxCellHalite: int = settings.bounded(500, 0, 10**9)
    randomSeed: int | None = settings.bounded(None, 0, 2**32 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.players not in (1, 2, 4):
            raise errors.UsageError(f"halite has 1, 2 or 4 players, not {self.players}")


def _id_text(number: int) -> str:
    return "{}-{}".format(*divmod(number, rules.ID_BASE))


def _id_number(text: str) -> int:
    if not re.fullmatch(r"(0|[1-9][0-9]{0,6})-(0|[1-9][0-9]{0,5})", text):
        raise errors.UsageError(f"a Halite id looks like 12-3, not {text[:20]!r}")
    step, number = text.split("-")
    return int(step) * rules.ID_BASE + int(number)


class Halite(kaggle_game.KaggleGame):
    """A game in which fleets of ships mine halite on a torus and bring it to their shipyards."""

    name = "halite"
    title = "Halite 4"
    Config = HaliteConfig
    ranked = True
    hides = False
    shared = ("halite", "players")
    seat_field = "player", 0
    seats_field = "players"
    config: HaliteConfig

    windows = staticmethod(windows.around_units)

    def __init__(self, config: HaliteConfig):
        self._cells = config.size**2
        capacity = kaggle_game.capacity(self._cells, 21 * 21)
        constants = {
            "spawn_cost": config.spawnCost,
            "convert_cost": config.convertCost,
            "move_cost": config.moveCost,
            "collect_rate": config.collectRate,
            "regen_rate": config.regenRate,
            "max_cell_halite": config.maxCellHalite,
        }
        ship_fields = {"ship_id": np.int64, "cargo": np.float64, "ship_cell": np.int16}
        ship_fields |= {"ship_owner": np.int8, "moved": np.uint8}
        cell_fields = {"halite": np.float64, "yard_id": np.int64, "yard_cell": np.int16}
        cell_fields |= {
            "ship_at": np.int16,
            "yard_at": np.int16,
            "yard_owner": np.int8,
            "tied": np.uint8,
        }
        fields = [
            *((name, np.float64) for name in constants),
            *((name, np.int64) for name in ("side", "ships", "yards", "map_seed")),
            ("banks", np.float64, (config.players,)),
            # Until collisions are resolved, a cell can hold a newly spawned ship and an old one.
            *((name, kind, (2 * capacity,)) for name, kind in ship_fields.items()),
            *((name, kind, (capacity,)) for name, kind in cell_fields.items()),
        ]
        shape = (config.size, config.size)
        super().__init__(
            config,
            rules,
            fields,
            num_seats=config.players,
            num_actions=rules.ORDERS,
            action_shape=(2, *shape),
            observation_spec=specs.Array((*shape, rules.PLANES), np.float32, "board"),
            max_moves=config.episodeSteps - 1,
        )
        for name, value in {**constants, "side": config.size, "map_seed": -1}.items():
            self.blank[name] = value
        cells = maps.first_ships(config.size, config.players)
        players = [[STARTING_BANK, {}, {f"0-{n + 1}": [cell, 0]}] for n, cell in enumerate(cells)]
        self._write_players(self.blank[0], players)

    @functools.cached_property
    def units(self) -> fleet.Fleet:
        """The ships and shipyards as bodies, so that one network can control each kind of unit."""
        return fleet.Fleet(self.config)

    def start(self, seeds: Any) -> np.ndarray:
        states, config = super().start(seeds), self.config
        for state in states:
            drawn = int(state["rng"]) % (2**31 - 1)
            state["map_seed"] = seed = drawn if config.randomSeed is None else config.randomSeed
            board = maps.halite(seed, config.size, config.startingHalite)
            state["halite"][: self._cells] = board.ravel()
        return states

    def render(self, state: np.record) -> str:
        """Returns the board as text, with each seat's bank below it.

        A cell has three characters: a ship (a to d), its halite (0 to 9) and a shipyard (A to D).
        """
        ninths = 9 * state["halite"][: self._cells] / max(self.config.maxCellHalite, 1)
        board = [[" ", str(min(int(amount), 9) or "."), " "] for amount in ninths]
        lines = []
        for seat in range(self.num_seats):
            for layer, _, cell, _ in self._units_of(state, seat):
                board[cell][2 * layer] = chr(ord("aA"[layer]) + seat)
            lines.append(f"{chr(ord('a') + seat)}: bank {state['banks'][seat]:,.0f}")
        size = self.config.size
        rows = ["".join(map("".join, board[row * size : (row + 1) * size])) for row in range(size)]
        return "\n".join([*rows, "   ".join(lines)])

    def view(self, state: np.record, seat: int) -> str:
        units = [
            "{} {} at row {}, column {}".format(
                ("ship", "shipyard")[layer], name, *divmod(cell, self.config.size)
            )
            for layer, name, cell, _ in self._units_of(state, seat)
        ]
        return "\n".join([self.render(state), *units])

    def grid_view(self, state: np.record, seat: int) -> interfaces.Grid:
        """Returns the board, shaded by its halite. Shipyards are houses, and ships have ids."""
        shades = np.minimum(state["halite"][: self._cells] / max(self.config.maxCellHalite, 1), 1)
        cells = [interfaces.Cell(shade=shade) for shade in shades.tolist()]
        for owner in range(self.num_seats):
            for layer, name, cell, _ in self._units_of(state, owner):
                text = cells[cell].text + ("⌂" if layer == rules.YARDS else name)
                cells[cell] = cells[cell]._replace(text=text, seat=owner)
        size, banks = self.config.size, ", ".join(f"{bank:,.0f}" for bank in state["banks"])
        rows = [cells[at : at + size] for at in range(0, self._cells, size)]
        return interfaces.Grid(rows, caption=f"Step {state['step']}; banks {banks}")

    def part_name(self, state: np.record, seat: int, part: int) -> str:
        units = self._units_of(state, seat)
        return next(name for layer, name, cell, _ in units if layer * self._cells + cell == part)

    def choice_name(self, state: np.record, seat: int, part: int, choice: int) -> str:
        return VERBS[part // self._cells][choice] or "WAIT"

    def kaggle_configuration(self, state: Any = None) -> dict[str, Any]:
        seed = -1 if state is None else int(state["map_seed"])
        return super().kaggle_configuration() | ({"randomSeed": seed} if seed >= 0 else {})

    def action_to_kaggle(self, state: Any, seat: int, action: Any) -> dict[str, str]:
        grid = np.broadcast_to(action, self.action_shape).reshape(2, -1)
        if grid.min() < 0 or grid.max() >= rules.ORDERS:
            return {"": "INVALID"}
        verbs = {}
        for layer, name, cell, _ in self._units_of(state, seat):
            if 0 < (order := grid[layer, cell]) < len(VERBS[layer]):
                verbs[name] = str(VERBS[layer][order])
        return verbs

    def action_from_kaggle(self, state: np.record, seat: int, action: Any) -> np.ndarray:
        """Returns the grid of orders for a Kaggle action, which maps unit ids to verbs.

        As on Kaggle, unknown ids and actions that are not dicts are ignored, and an unknown verb
        forfeits.
        """
        orders = action if isinstance(action, dict) else {}
        grid = np.zeros((2, self._cells), np.int64)
        known = (*VERBS[rules.SHIPS][1:], "SPAWN")
        if not all(isinstance(verb, str) and verb in known for verb in orders.values()):
            grid[:] = -1
        else:
            for layer, name, cell, _ in self._units_of(state, seat):
                if orders.get(name) in VERBS[layer]:
                    grid[layer, cell] = VERBS[layer].index(orders.get(name))
        return grid.reshape(self.action_shape)

    def check_step(self, step: kaggle_game.Step) -> None:
        """Validates a step, and sorts its units back into the order of their creation.

        New ids depend on that order, which is lost if a file is saved with sorted keys.
        """
        super().check_step(step)
        for player in step[0]["observation"]["players"]:
            for kind in (1, 2):
                player[kind] = dict(
                    sorted(player[kind].items(), key=lambda unit: _id_number(unit[0]))
                )

    def _units_of(self, state: np.record, seat: int) -> Iterator[tuple[int, str, int, int]]:
        """Yields (action layer, Kaggle id, cell, index in the state's list) for a seat's units."""
        for layer, kind in enumerate(("ship", "yard")):
            ids, cells = state[f"{kind}_id"], state[f"{kind}_cell"]
            for i in np.flatnonzero(state[f"{kind}_owner"][: state[f"{kind}s"]] == seat).tolist():
                yield layer, _id_text(int(ids[i])), int(cells[i]), i

    def _shared_fields(self, state: np.record) -> dict[str, Any]:
        players: list[Any] = [[kaggle_game.plain(bank), {}, {}] for bank in state["banks"]]
        cargo = state["cargo"]
        for seat, (_, yards, ships) in enumerate(players):
            for layer, name, cell, i in self._units_of(state, seat):
                if layer == rules.YARDS:
                    yards[name] = cell
                else:
                    ships[name] = [cell, kaggle_game.plain(cargo[i])]
        return {"halite": state["halite"][: self._cells].tolist(), "players": players}

    def kaggle_rewards(self, state: np.record) -> list[Any]:
        return [kaggle_game.plain(x) for x in state["scores" if state["step"] else "banks"]]

    def _parse_observations(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        """Parses a position. An eliminated seat is scored as if it had left at this step.

        An observation does not show when a seat was eliminated.
        """
        shared, states = observations[0], self.copy(self.blank)
        state = states[0]
        state["step"] = step = self._step_number(shared)
        state["halite"][: self._cells] = kaggle_game.numbers(
            "halite", shared["halite"], 0, _MAX_HALITE, whole=False, count=self._cells
        )
        self._write_players(state, shared["players"])
        state["halite"][state["yard_cell"][: state["yards"]]] = 0
        if step:
            state["done"] = [not rules.can_go_on(state, seat) for seat in range(self.num_seats)]
            eliminated_score = step - self.config.episodeSteps - 1
            state["scores"] = np.where(state["done"], eliminated_score, state["banks"])
            state["over"] = np.count_nonzero(state["done"] == 0) < min(self.num_seats, 2)
        return states

    def _write_players(self, state: np.record, players: Sequence[Any]) -> None:
        """Writes Kaggle's `[bank, shipyards, ships]` of every seat into a state."""
        banks = [player[0] for player in players]
        state["banks"] = kaggle_game.numbers(
            "banks", banks, 0, _MAX_HALITE, whole=False, count=self.num_seats
        )
        for kind, place in (("yard", 1), ("ship", 2)):
            units: list[Any] = [
                (n, *unit) for n, player in enumerate(players) for unit in player[place].items()
            ]
            cells = [value if kind == "yard" else value[0] for _, _, value in units]
            cells = kaggle_game.numbers(f"{kind} positions", cells, 0, self._cells - 1).tolist()
            if len(set(cells)) < len(cells):
                raise errors.UsageError(f"two {kind}s cannot share a cell")
            state[f"{kind}s"] = count = len(units)
            state[f"{kind}_cell"][:count] = cells
            state[f"{kind}_owner"][:count] = [seat for seat, _, _ in units]
            state[f"{kind}_id"][:count] = [_id_number(name) for _, name, _ in units]
        cargo = [value[1] for _, _, value in units]
        state["cargo"][:count] = kaggle_game.numbers("cargo", cargo, 0, _MAX_HALITE, whole=False)
        rules.index_units(state)
