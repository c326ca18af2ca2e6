"""Kernels that reward the units of K fleets for one step, in units of 500 halite.

`before` and `after` are the fleets' surveys, and `parents` links their slots, as in `Fleet.credit`.
The first `ships` of the N slots are for ships.
"""

from typing import Any, NamedTuple

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.halite import charts, collisions, rules
from mrl.environments.games.halite.slots import destination, in_halite
from mrl.kernels.jit import njit

_MINED_SHARE = 0.5  # The fraction of halite that `pay_halite` rewards on mining.
_HUNTERS, _GUARDS = 2, 3  # Units up to these distances share in a capture, and in a lost shipyard.


class Prices(NamedTuple):
    """What `pay_wealth` takes a fleet's possessions to be worth.

    The prices of ships and shipyards, and the bounty, fall to 0 as the game ends.

    Attributes:
        cargo: The worth of a unit of cargo, which may yet be lost. Banking it pays the rest.
        ship: The worth of a ship, as a multiple of the cost of a spawn.
        yard: The worth of a shipyard, as a multiple of the cost of a spawn and a conversion. At 1
            or less ships stop converting, since a shipyard pays off only through other ships.
        toll: The charge for each unit of halite mined from a nearly bare cell by a shipyard, where
            it would have grown. It falls to 0 as the cell ripens.
        bounty: The halite that sinking an enemy is worth beyond the cargo that it yields.
    """

    cargo: float = 0.6
    ship: float = 1.0
    yard: float = 1.3
    toll: float = 2.0
    bounty: float = 200.0


@njit
def pay_halite(
    before: Any,
    orders: np.ndarray,
    after: Any,
    parents: np.ndarray,
    is_last: np.ndarray,
    ships: int,
    spawn_cost: float,
    convert_cost: float,
    rewards: np.ndarray,
) -> None:
    """Writes the reward of each unit of `before`: what it mined and banked, less what it spent."""
    for k in range(len(orders)):
        for slot in range(orders.shape[1]):
            cargo, order = before.cargo[k, slot], orders[k, slot]
            rewards[k, slot] = -_MINED_SHARE * cargo
            if order == rules.CONVERT:
                rewards[k, slot] += cargo - convert_cost
            elif slot >= ships and order == rules.SPAWN:
                rewards[k, slot] -= spawn_cost
        for slot in range(ships):
            parent = parents[k, slot]
            if parent >= 0:
                rewards[k, parent] += _MINED_SHARE * after.cargo[k, slot] * (not is_last[k])
                for yard in range(ships, orders.shape[1]):
                    if after.bodies.alive[k, yard] and after.cells[k, yard] == after.cells[k, slot]:
                        rewards[k, parent] += before.cargo[k, parent]


@njit
def share_out(
    cells: np.ndarray, alive: np.ndarray, side: int, cell: int, radius: int, amount: float, out: Any
) -> None:
    """Divides an amount equally among the units within `radius` of a cell, and adds it to `out`."""
    count = 0
    for slot in range(len(cells)):
        count += alive[slot] and torus.distance(cells[slot], cell, side, side) <= radius
    for slot in range(len(cells)):
        if alive[slot] and torus.distance(cells[slot], cell, side, side) <= radius:
            out[slot] += amount / count


@njit
def toll(halite: float, way_home: float, left: int, terms: Any, prices: Any) -> float:
    """Returns the charge for each unit of halite that a ship mines from a cell."""
    ripe = 1.2 * charts.ripeness(terms.max_moves - left, left, terms.max_halite)
    return prices.toll * (1 - halite / ripe) if way_home <= charts.FARM and halite < ripe else 0.0


@njit(allocates=True)
def pay_wealth(
    before: Any,
    orders: np.ndarray,
    after: Any,
    parents: np.ndarray,
    is_last: np.ndarray,
    ships: int,
    terms: Any,
    prices: Any,
    rewards: np.ndarray,
) -> None:
    """Writes the reward of each unit of `before`: the change that it made to its fleet's wealth.

    Wealth is the bank, plus the cargo, ships, shipyards and growing halite at their `Prices`.
    """
    side, heirs = terms.side, np.empty((2, orders.shape[1]), np.int64)
    for k in range(len(orders)):
        cells, alive, out, left = (
            before.cells[k],
            before.bodies.alive[k],
            rewards[k],
            before.left[k],
        )
        use = min(max((left - 20) / 150, 0.0), 1.0)
        ship_price = prices.ship * terms.spawn_cost * use
        yard_price = prices.yard * (terms.convert_cost + terms.spawn_cost) * use
        for slot in range(len(out)):
            heirs[rules.SHIPS, slot] = heirs[rules.YARDS, slot] = -1
        for slot in range(len(out)):
            if parents[k, slot] >= 0:
                heirs[int(slot >= ships), parents[k, slot]] = slot
        for slot in range(len(out)):
            if not alive[slot]:
                continue
            ship, has_yard = heirs[rules.SHIPS, slot], heirs[rules.YARDS, slot] >= 0
            order, cargo = orders[k, slot], in_halite(before.cargo[k, slot])
            out[slot] += ship_price * (int(ship >= 0) - int(slot < ships)) - prices.cargo * cargo
            cell = destination(cells[slot], order, slot < ships, side)
            is_home = ship >= 0 and after.way_home[k, ship] == 0
            if slot >= ships:
                out[slot] -= terms.spawn_cost * (order == rules.SPAWN)
                if not has_yard:
                    share_out(cells, alive, side, cells[slot], _GUARDS, -yard_price, out)
            elif order == rules.CONVERT:
                out[slot] += cargo - terms.convert_cost + yard_price * has_yard
            elif is_home or collisions.docks(before, k, ships, slot, cell):
                out[slot] += cargo
            elif ship >= 0 and not is_last[k]:
                halite, held = before.halite[k, slot], in_halite(after.cargo[k, ship])
                mined = np.floor(halite * terms.collect_rate) * (order == rules.MINE)
                out[slot] -= mined * toll(halite, before.way_home[k, slot], left, terms, prices)
                taken = held - cargo - mined if held > cargo + mined + 1 else 0.0
                out[slot] += prices.cargo * (held - taken)
                if taken:
                    prize = prices.cargo * taken + prices.bounty * use
                    share_out(cells[:ships], alive, side, cell, _HUNTERS, prize, out)
        for slot in range(len(out)):
            out[slot] /= 500
