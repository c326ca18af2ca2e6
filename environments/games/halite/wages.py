"""The rewards of the units of the feature set `targets`.

A unit is rewarded for the change that it makes to the whole fleet's wealth. That wealth counts the
cargo, the ships, the shipyards and the growing halite around them as well as the bank. Amounts are
in halite, and rewards in units of 500. A survey is a `fleet.TargetSurvey`.
"""

from typing import Any, NamedTuple

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.halite import charts, rules, slots
from mrl.environments.games.halite.targets import SHIPS, in_halite
from mrl.kernels.jit import njit


class Prices(NamedTuple):
    cargo: float = 0.6
    ship: float = 1.0
    toll: float = 2.0
    ripe: float = 1.2
    bounty: float = 200.0
    yard: float = 1.0
    fade: float = 150.0


@njit(inline=True)
def distance(one: int, other: int, side: int) -> int:
    return torus.distance(one, other, side, side)


@njit
def share_out(before: Any, k: int, cell: int, radius: int, side: int, amount: float, out: Any) -> None:
    """Divides an amount equally among the ships within `radius` of a cell."""
    count = 0
    for slot in range(SHIPS):
        count += before.bodies.alive[k, slot] and distance(before.cells[k, slot], cell, side) <= radius
    for slot in range(SHIPS):
        if before.bodies.alive[k, slot] and distance(before.cells[k, slot], cell, side) <= radius:
            out[slot] += amount / count


@njit(allocates=True)
def pay(
    before: Any,
    orders: np.ndarray,
    after: Any,
    parents: np.ndarray,
    is_last: np.ndarray,
    terms: Any,
    prices: Any,
    rewards: np.ndarray,
) -> None:
    """Writes the reward of each unit of `before`, [K, N]."""
    side, heirs = terms.side, np.empty(orders.shape[1], np.int64)
    for k in range(len(orders)):
        out, left = rewards[k], before.left[k]
        use = min(max((left - 20) / prices.fade, 0.0), 1.0)
        ship_price = prices.ship * terms.spawn_cost * use
        yard_price = prices.yard * (terms.convert_cost + terms.spawn_cost) * use
        ripe = prices.ripe * charts.ripeness(terms.max_moves - left, left, terms.max_halite)
        for slot in range(len(heirs)):
            heirs[slot] = -1
        for slot in range(len(heirs)):
            if parents[k, slot] >= 0:
                heirs[parents[k, slot]] = slot
        for slot in range(len(heirs)):
            if not before.bodies.alive[k, slot]:
                continue
            order, cargo, heir = orders[k, slot], in_halite(before.cargo[k, slot]), heirs[slot]
            if slot >= SHIPS:
                out[slot] += (ship_price - terms.spawn_cost) * (order == rules.SPAWN)
                if heir < SHIPS:
                    share_out(before, k, before.cells[k, slot], 3, side, -yard_price, out)
                continue
            out[slot] -= prices.cargo * cargo + ship_price * (heir < 0 or heir >= SHIPS)
            cell = slots.destination(before.cells[k, slot], order, True, side)
            if order == rules.CONVERT:
                out[slot] += cargo - terms.convert_cost + yard_price * (heir >= 0)
                continue
            for yard in range(SHIPS, len(heirs)):
                if after.bodies.alive[k, yard] and after.cells[k, yard] == cell:
                    out[slot] += cargo * (heir >= 0 or left <= 4)
            if heir >= 0 and after.way_home[k, heir] > 0 and not is_last[k]:
                halite = before.halite[k, slot]
                mined = np.floor(halite * terms.collect_rate) * (order == rules.MINE)
                out[slot] += prices.cargo * (cargo + mined)
                if before.way_home[k, slot] <= charts.FARM and halite < ripe:
                    out[slot] -= prices.toll * mined * (1 - halite / ripe)
                taken = in_halite(after.cargo[k, heir]) - cargo - mined
                if taken > 1:
                    share_out(before, k, cell, 2, side, prices.cargo * taken + prices.bounty * use, out)
        for slot in range(len(heirs)):
            out[slot] /= 500
