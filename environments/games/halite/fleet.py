"""Presents a seat's ships and shipyards as bodies, each with an observation and a reward.

Three restrictions are added to the game's rules. A fleet has at most `SHIPS` ships and `YARDS`
shipyards. If it has no shipyard, the ship with the most cargo must convert. An order that would put
two of the fleet's ships on one cell is dropped.

Halite is measured in units of 500, as in the observation. K is the number of seats in a batch, and
N is the number of slots in each.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mrl.environments.games.halite import bearings, rules, slots
from mrl.interfaces import bodies
from mrl.kernels.jit import njit

if TYPE_CHECKING:
    from mrl import interfaces
    from mrl.environments.games import halite

SHIPS, YARDS = 20, 3
RADIUS = 3
_PLANES = np.array(
    [rules.HALITE, rules.OWN_SHIPS, rules.OWN_YARDS, *range(rules.OTHER_SHIPS, rules.OWN_BANK)]
)
_NUM_SCALARS = 17  # The number of scalar features at the end of a unit's observation.
_YARD_SPACING = 5  # The least distance between a new shipyard and the fleet's others.


class Survey(NamedTuple):
    """K fleets at one step. Ships' slots come before shipyards', and an empty slot holds zeros.

    Attributes:
        bodies: The observation and legal orders of each slot, and whether it holds a unit.
        cells: The cell of each unit, [K, N].
        cargo: The halite that each unit carries, [K, N].
    """

    bodies: bodies.Bodies
    cells: np.ndarray
    cargo: np.ndarray


@njit
def cut_window(board: np.ndarray, side: int, cell: int, radius: int, out: np.ndarray) -> None:
    """Writes the `_PLANES` of the square around a cell, row by row, to the start of `out`."""
    at = 0
    for row in range(cell // side - radius, cell // side + radius + 1):
        for column in range(cell % side - radius, cell % side + radius + 1):
            there = board[row % side * side + column % side]
            for plane in _PLANES:
                out[at] = there[plane]
                at += 1


@njit
def offset_to_yard(cells: np.ndarray, alive: np.ndarray, side: int, cell: int) -> tuple[int, int]:
    """Returns the rows and columns from a cell to the fleet's nearest shipyard, or zeros."""
    down, across, nearest, half = 0, 0, 2 * side, side // 2
    for yard in range(SHIPS, SHIPS + YARDS):
        rows = (cells[yard] // side - cell // side + half) % side - half
        columns = (cells[yard] % side - cell % side + half) % side - half
        if alive[yard] and abs(rows) + abs(columns) < nearest:
            down, across, nearest = rows, columns, abs(rows) + abs(columns)
    return down, across


@njit(allocates=True)
def describe(
    boards: np.ndarray, survey: Survey, side: int, max_moves: int, has_bearings: bool
) -> None:
    """Fills the units' observations, and applies the fleet's restrictions to their masks.

    The scalar features are the cargo; the distance and direction to the nearest shipyard; that
    direction times the cargo; the urgency of returning; the game's progress; the bank; the numbers
    of ships and shipyards; and the board's mean halite.
    """
    chart = np.empty(side * side, bearings.CELL)
    for k in range(len(boards)):
        board, cells, cargo = boards[k], survey.cells[k], survey.cargo[k]
        rows, masks = survey.bodies.observation[k], survey.bodies.legal_actions[k]
        alive, progress = survey.bodies.alive[k], board[0, rules.PROGRESS]
        ships, yards, left = alive[:SHIPS].sum(), alive[SHIPS:].sum(), (1 - progress) * max_moves
        halite, richest = board[:, rules.HALITE].astype(np.float64).mean(), -1
        if has_bearings:
            bearings.fill_chart(board, side, chart)
        for slot in np.flatnonzero(alive):
            cut_window(board, side, cells[slot], 0 if has_bearings else RADIUS, rows[slot])
            if has_bearings:
                out = rows[slot, len(_PLANES) : -_NUM_SCALARS]
                bearings.show(board, side, np.rint(left), chart, cells[slot], out)
            down, across = offset_to_yard(cells, alive, side, cells[slot])
            distance, out = abs(down) + abs(across), rows[slot, -_NUM_SCALARS:]
            out[0], out[1], out[2] = min(cargo[slot], 4), distance / 10, distance == 0
            out[3], out[4], out[5], out[6] = down > 0, across > 0, down < 0, across < 0
            for direction in range(4):
                out[7 + direction] = out[3 + direction] * min(cargo[slot], 2)
            out[11], out[12] = np.exp(-max(left - distance, 0) / 8), progress
            out[13], out[14] = min(board[0, rules.OWN_BANK], 1), ships / 10
            out[15], out[16] = yards / 2, 4 * halite
            if masks[slot, rules.CONVERT] and (richest < 0 or cargo[slot] > cargo[richest]):
                richest = slot
            masks[slot, rules.CONVERT] *= 0 < yards < YARDS and distance >= _YARD_SPACING
            masks[slot, rules.SPAWN] *= slot < SHIPS or ships < SHIPS
        if yards == 0 and richest >= 0:
            masks[richest] = 0
            masks[richest, rules.CONVERT] = 1


class Fleet:
    """Converts between a Halite seat and its units: observations, orders and rewards."""

    roles = np.repeat([rules.SHIPS, rules.YARDS], [SHIPS, YARDS])
    are_pooled = False
    num_actions = rules.ORDERS

    def __init__(self, config: "halite.HaliteConfig", has_bearings: bool = False):
        """Describes the units of a game.

        Args:
            config: The game's settings.
            has_bearings: Whether a unit observes its own cell and the features of `bearings`, in
                place of a window of the board.
        """
        self._config, self._has_bearings = config, has_bearings
        window = len(_PLANES) * (2 * RADIUS + 1) ** 2
        self.size = (len(_PLANES) + bearings.SIZE if has_bearings else window) + _NUM_SCALARS
        self._side, self._max_moves = config.size, config.episodeSteps - 1
        self._costs = config.spawnCost / 500, config.convertCost / 500

    @functools.cached_property
    def feature_sets(self) -> dict[str, "Fleet"]:
        """The fleets by feature set: `default` shows a window, and `bearings` describes moves."""
        return {"default": self, "bearings": Fleet(self._config, has_bearings=True)}

    def survey(self, observation: "interfaces.OLT") -> Survey:
        """Returns the units in K seats' observations, whose arrays have the leading axis K."""
        count, area = len(observation.observation), self._side**2
        boards = np.ascontiguousarray(observation.observation, np.float32)
        boards = boards.reshape(count, area, rules.PLANES)
        legal = np.ascontiguousarray(observation.legal_actions, np.float32)
        shape = count, len(self.roles)
        rows, masks = (np.zeros((*shape, x), np.float32) for x in (self.size, self.num_actions))
        units = bodies.Bodies(rows, masks, np.zeros(shape, bool))
        survey = Survey(units, np.zeros(shape, np.int64), np.zeros(shape, np.float32))
        slots.fill(boards, legal.reshape(count, 2, area, rules.ORDERS), SHIPS, survey)
        describe(boards, survey, self._side, self._max_moves, self._has_bearings)
        return survey

    def reconcile(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        """Returns the orders, [K, N], with those that break the fleet's restrictions set to 0.

        It drops spawns beyond `SHIPS`, all conversions but the first, and orders that would make
        two of the fleet's ships collide.
        """
        orders = np.where(survey.bodies.alive, orders, 0).astype(np.int64)
        slots.reconcile(survey.cells, survey.bodies.alive, SHIPS, self._side, orders)
        return orders

    def action(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        """Returns the seats' actions, grids [K, 2, size, size], for the units' orders [K, N]."""
        grids = np.zeros((len(orders), 2, self._side**2), np.int32)
        seats, units = alive = np.nonzero(survey.bodies.alive)
        grids[seats, self.roles[units], survey.cells[alive]] = orders[alive]
        return grids.reshape(len(orders), 2, self._side, self._side)

    def orders(self, survey: Survey, action: np.ndarray) -> np.ndarray:
        """Returns the units' orders, [K, N], in K actions. A shipyard's order is SPAWN or 0."""
        grids = np.reshape(action, (len(action), 2, self._side**2))
        orders = grids[np.arange(len(grids))[:, None], self.roles, survey.cells]
        is_order = (self.roles == rules.SHIPS) | (orders == rules.SPAWN)
        return np.where(survey.bodies.alive & is_order, orders, 0)

    def credit(
        self,
        before: Survey,
        orders: np.ndarray,
        after: Survey,
        is_last: np.ndarray,
        reward: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Links the slots of two consecutive steps, and assigns the step's rewards to the units.

        A ship is rewarded for the halite that it mines and banks, and a unit pays for its
        conversion or spawn. A unit's return includes the returns of the units that it creates, so
        over a game the rewards add up to the change in the bank.

        Args:
            before: The fleets before the step.
            orders: The orders that were played, [K, N].
            after: The fleets after the step, before any reset.
            is_last: Whether each game has ended, which makes unbanked cargo worthless, [K].
            reward: Each seat's reward, [K], which is not needed here.

        Returns:
            For each slot of `after`, the slot in `before` of the same unit or its creator, or -1;
            and the reward of each slot of `before`. Both have shape [K, N].
        """
        orders, is_last = np.asarray(orders, np.int64), np.asarray(is_last, bool)
        parents, rewards = np.full(orders.shape, -1), np.zeros(orders.shape, np.float32)
        slots.link(before, orders, after, SHIPS, self._side, parents)
        slots.pay(before, orders, after, parents, is_last, SHIPS, *self._costs, rewards)
        return parents, rewards
