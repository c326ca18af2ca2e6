"""The kernels of `Miner`, which mines, guards its shipyards, and hunts when mining does not pay.

Each ship gets a goal. The cost of each of its five moves is the remaining distance to the goal plus
the risk of the destination cell. The fleet then takes the cheapest assignment of moves that puts no
two ships on one cell.

The module `charts` describes the *chart*. The *fleet* has a `_SHIP` record for each of the seat's
ships, and the *prey* has a `_PREY` record for each enemy ship with cargo.
"""

from typing import Any

import numpy as np

from mrl.environments.games import assignment
from mrl.environments.games.halite import charts, rules
from mrl.environments.games.halite.charts import CLAIMED, FAR, PRESSURE, THREAT, WAY_HOME
from mrl.kernels.jit import njit

MINING, HOMING, GUARDING, HUNTING, CONVERTING = range(5)
SHIPS_A_YARD, MOST_YARDS = 7, 4

# A ship's `goal` is a cell, and its `urge` is the cost of each step of distance from that cell.
_SHIP = np.dtype(
    (
        np.record,
        [("cargo", np.float64), *((name, np.int32) for name in ("cell", "job", "goal", "urge"))],
    )
)
_PREY = np.dtype((np.record, [("cargo", np.float64), ("cell", np.int32), ("hunters", np.int32)]))


@njit
def survey(state: Any, seat: int, chart: np.ndarray) -> int:
    """Fills the chart for a seat, and returns the number of the seat's shipyards."""
    charts.clear(chart)
    for i in range(state.ships):
        if state.ship_owner[i] != seat:
            charts.add_enemy_ship(chart, state.side, state.ship_cell[i], state.cargo[i])
    yards = 0
    for i in range(state.yards):
        if state.yard_owner[i] == seat:
            charts.add_own_yard(chart, state.side, state.yard_cell[i])
            yards += 1
        else:
            charts.add_enemy_yard(chart, state.yard_cell[i])
    ripe = charts.ripeness(state.step, state.max_moves - state.step, state.max_cell_halite)
    charts.appraise(chart, state.side, state.halite, ripe, state.collect_rate)
    return yards


@njit
def guard(state: Any, seat: int, chart: np.ndarray, fleet: np.ndarray) -> None:
    """Sends the nearest ship to guard each shipyard that an enemy could reach almost as soon."""
    for i in range(state.yards):
        if state.yard_owner[i] != seat:
            continue
        yard, enemy, chosen, way = state.yard_cell[i], float(FAR), -1, float(FAR)
        for other in range(state.ships):
            distance = charts.apart(chart, state.side, state.ship_cell[other], yard)
            is_raider = (state.ship_owner[other] != seat) & (state.cargo[other] < 100)
            enemy = min(enemy, distance + FAR * (not is_raider))
        for number in range(len(fleet)):
            own = charts.apart(chart, state.side, fleet[number].cell, yard)
            if own < way and fleet[number].job < GUARDING:
                chosen, way = number, own
        if chosen >= 0 and enemy <= min(way + 1, 4) and len(fleet) > 3:
            fleet[chosen].job, fleet[chosen].goal, fleet[chosen].urge = GUARDING, yard, 8


@njit
def is_trapped(chart: np.ndarray, ship: Any) -> bool:
    """Returns whether every move of a ship risks a collision that it would not survive."""
    for order in range(rules.CONVERT):
        if chart[THREAT, charts.reached(chart, ship.cell, order)] > ship.cargo:
            return False
    return True


@njit
def settle(state: Any, chart: np.ndarray, fleet: np.ndarray, yards: int, bank: float) -> float:
    """Picks the ships that convert to shipyards, and returns the halite left for spawning."""
    left, chosen, best = state.max_moves - state.step, -1, -np.inf
    is_wanted = yards < min(1 + (len(fleet) - 3) // SHIPS_A_YARD, MOST_YARDS) and left > 90
    for number in range(len(fleet)):
        ship = fleet[number]
        if state.yard_at[ship.cell] >= 0:
            continue
        way_home, pressure = chart[WAY_HOME, ship.cell], chart[PRESSURE, ship.cell]
        can_cash_in = ship.cargo > state.convert_cost and len(fleet) > 1
        if can_cash_in and (is_trapped(chart, ship) or (left == 1 and way_home > 1)):
            ship.job = CONVERTING
        # The last ship may convert only if the bank can then pay for a new ship.
        funds = bank + ship.cargo - state.convert_cost - state.spawn_cost * (len(fleet) == 1)
        is_site = yards == 0 or (is_wanted and 5 <= way_home <= 8 and pressure < 0.7)
        score = ship.cargo - state.halite[ship.cell] - 300 * pressure
        is_safe = chart[THREAT, ship.cell] == np.inf
        if is_site and funds >= 0 and left > 10 and is_safe and score > best:
            chosen, best = number, score
    if chosen < 0:
        # A large fleet that wants a shipyard saves up for it.
        return bank - state.convert_cost * (is_wanted and len(fleet) > 12)
    fleet[chosen].job = CONVERTING
    return bank + min(fleet[chosen].cargo - state.convert_cost, 0.0)


@njit
def prospect(state: Any, chart: np.ndarray, ship: Any) -> float:
    """Gives a ship the goal that earns the most halite per step, and returns that rate."""
    way_home, left = chart[WAY_HOME, ship.cell], state.max_moves - state.step
    ship.job, ship.goal, ship.urge = HOMING, int(chart[charts.HOME, ship.cell]), 2
    if way_home < FAR and ship.cargo > 0:
        is_exposed = chart[PRESSURE, ship.cell] * ship.cargo > 90
        if left <= way_home + 5 or chart[THREAT, ship.cell] < ship.cargo or is_exposed:
            return np.inf
    is_needed = state.step < 80  # Early halite buys ships, which bring more.
    homing = (0.25 if is_needed else 0.15) * ship.cargo / (way_home + 1)
    cell, rate = charts.best_cell(chart, state.side, ship.cell, ship.cargo, left, homing)
    if cell >= 0:
        ship.job, ship.goal, ship.urge = MINING, cell, 1
    return rate


@njit
def stalk(chart: np.ndarray, side: int, ship: Any, rate: float, prey: np.ndarray) -> None:
    """Sends an empty ship after an enemy with cargo, if that promises more per step than `rate`.

    Up to four ships hunt one enemy. Each heads for the nearest free cell next to the enemy.
    """
    chosen = -1
    for number in range(len(prey)):
        enemy = prey[number]
        way = charts.apart(chart, side, ship.cell, enemy.cell)
        hope = charts.hunting_rate(chart, side, way, enemy.cell, enemy.cargo, enemy.hunters)
        if (hope > rate) & (way <= 7) & (enemy.hunters < 4):
            chosen, rate = number, hope
    if chosen >= 0:
        prey[chosen].hunters += 1
        ship.job = HUNTING
        ship.goal = charts.hunting_post(chart, side, ship.cell, prey[chosen].cell)


@njit(inline=True)
def cost_of(state: Any, seat: int, chart: np.ndarray, ship: Any, cell: int) -> float:
    """Returns the cost of moving a ship to a cell: the distance to its goal, plus the risk."""
    threat, way_home = chart[THREAT, cell], chart[WAY_HOME, cell]
    down = charts.gap(chart[charts.ROW, cell], chart[charts.ROW, ship.goal], state.side)
    across = charts.gap(chart[charts.COLUMN, cell], chart[charts.COLUMN, ship.goal], state.side)
    # The second term prefers cells from which two directions still lead towards the goal.
    cost = ship.urge * (down + across) + 0.02 * abs(down - across)
    if way_home == 0:
        return cost + 30.0 * (threat < ship.cargo)
    if threat < 0:
        return cost + 200.0
    if threat < ship.cargo:
        is_there = state.ship_at[cell] >= 0 and state.ship_owner[state.ship_at[cell]] != seat
        cost += (60 + ship.cargo / 10) * (0.8 if is_there else 1.0)
    elif threat == ship.cargo:
        cost += 2.5 if way_home <= 1 else 12.0
    mines = cell == ship.cell and state.halite[cell] * state.collect_rate >= 1
    if mines and not (ship.job == MINING and cell == ship.goal):
        cost += 2.5 if ship.cargo == 0 else 0.3  # An empty ship is safe, and can hunt.
    return cost + 0.7 * chart[PRESSURE, cell] * (ship.cargo > 0)


@njit(allocates=True)
def steer(state: Any, seat: int, chart: np.ndarray, fleet: np.ndarray, orders: np.ndarray) -> None:
    """Writes the ships' cheapest collision-free orders, and marks their destinations `CLAIMED`."""
    cells, costs = np.empty((len(fleet), 5), np.int64), np.empty((len(fleet), 5))
    moves, left = np.zeros(len(fleet), np.int64), state.max_moves - state.step
    side, area = state.side, chart.shape[1]
    for number in range(len(fleet)):
        ship = fleet[number]
        for order in range(rules.CONVERT):
            cell = cells[number, order] = charts.reached(chart, ship.cell, order)
            costs[number, order] = cost_of(state, seat, chart, ship, cell)
            # At the very end ships may share a shipyard: the one that is left banks all cargo.
            docks = left <= 4 and chart[WAY_HOME, cell] == 0 and ship.cargo > 0
            if ship.job == CONVERTING or docks:
                cells[number, order] = area + number
    assignment.cheapest(cells, costs, area + len(fleet) + 1, moves)
    for cell in range(area):
        chart[CLAIMED, cell] = 0.0
    for number in range(len(fleet)):
        ship = fleet[number]
        order = rules.CONVERT if ship.job == CONVERTING else moves[number]
        orders[rules.SHIPS, ship.cell // side, ship.cell % side] = order
        chart[CLAIMED, charts.reached(chart, ship.cell, order)] = 1.0


@njit(allocates=True)
def muster(state: Any, seat: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the fleet, in order of falling cargo, and the prey."""
    fleet, prey = np.zeros(state.ships, _SHIP), np.zeros(state.ships, _PREY)
    own = others = 0
    for i in range(state.ships):
        if state.ship_owner[i] == seat:
            place, own = own, own + 1
            while place and fleet[place - 1].cargo < state.cargo[i]:
                fleet[place].cell = fleet[place - 1].cell
                fleet[place].cargo = fleet[place - 1].cargo
                place -= 1
            fleet[place].cell, fleet[place].cargo = state.ship_cell[i], state.cargo[i]
        elif state.cargo[i] > 0:
            prey[others].cell, prey[others].cargo = state.ship_cell[i], state.cargo[i]
            others += 1
    return fleet[:own], prey[:others]


@njit(allocates=True)
def command(state: Any, seat: int, orders: np.ndarray, chart: np.ndarray, max_ships: int) -> None:
    """Writes a seat's `orders` [2, size, size]: conversions, then moves, and then spawns."""
    yards, left = survey(state, seat, chart), state.max_moves - state.step
    fleet, prey = muster(state, seat)
    count, bank = len(fleet), settle(state, chart, fleet, yards, state.banks[seat])
    if left > 8:
        guard(state, seat, chart, fleet)
    for number in range(count):
        ship = fleet[number]
        if ship.job == MINING:
            rate = prospect(state, chart, ship)
            if ship.cargo == 0 and state.step > 50 and count > 6:
                stalk(chart, state.side, ship, rate, prey)
            chart[CLAIMED, ship.goal] = 1.0
    steer(state, seat, chart, fleet, orders)
    for i in range(state.yards):
        yard = state.yard_cell[i]
        is_bare = chart[THREAT, yard] < np.inf and left > 30 and (yards == 1 or left > 80)
        is_wanted = (count < max_ships and left > 130) or (count < 6 and left > 50) or is_bare
        is_free = state.yard_owner[i] == seat and not chart[CLAIMED, yard]
        is_able = is_free and bank >= state.spawn_cost
        if is_able and (count == 0 or (is_wanted and count < max_ships + is_bare)):
            orders[rules.YARDS, yard // state.side, yard % state.side] = rules.SPAWN
            bank, count = bank - state.spawn_cost, count + 1


@njit(allocates=True)
def command_each(states: np.ndarray, seats: np.ndarray, out: np.ndarray, max_ships: int) -> None:
    chart = charts.blank(out.shape[3])
    for i in range(len(states)):
        command(states[i], seats[i], out[i], chart, max_ships)
