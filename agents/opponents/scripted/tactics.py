"""The kernels of `Miner`, which mines, guards its shipyards, and hunts when mining does not pay.

Each ship gets a goal. The cost of each of its five moves is the remaining distance to the goal plus
the risk of the destination cell. The fleet then takes the cheapest assignment of moves that puts no
two ships on one cell.

The *chart* is an array with a `_CELL` record for each cell, and the *fleet* has a `_SHIP` record
for each of the seat's ships.
"""

from typing import Any

import numpy as np

from mrl.agents.opponents.scripted import assignment
from mrl.environments.games import torus
from mrl.environments.games.halite import rules
from mrl.kernels.jit import njit

FAR = 1000  # The distance to a shipyard or ship that does not exist.
MINING, HOMING, GUARDING, HUNTING, CONVERTING = range(5)
SHIPS_A_YARD, MOST_YARDS = 7, 4
HARVEST = 55  # The number of final steps in which the cells that were left to grow are mined too.

_CELL = np.dtype(
    (
        np.record,
        [
            ("threat", np.float64),  # The least cargo of an enemy that can be here next.
            ("pressure", np.float64),  # A distance-weighted count of nearby empty enemies.
            ("worth", np.float64),  # The cell's halite, discounted by the pressure.
            *((name, np.int32) for name in ("row", "column", "home", "way_home", "claimed")),
        ],
    )
)
# A ship's `goal` is a cell, and its `urge` is the cost of each step of distance from that cell.
_SHIP = np.dtype(
    (
        np.record,
        [("cargo", np.float64), *((name, np.int32) for name in ("cell", "job", "goal", "urge"))],
    )
)


@njit
def apart(state: Any, chart: np.ndarray, one: int, other: int) -> int:
    """Returns the distance between two cells."""
    down = torus.gap(chart[one].row, chart[other].row, state.side)
    return down + torus.gap(chart[one].column, chart[other].column, state.side)


@njit
def reached(state: Any, cell: int, order: int) -> int:
    """Returns the cell to which an order takes a ship."""
    return cell if order == rules.MINE else torus.neighbour(cell, order - 1, state.side, state.side)


@njit
def survey(state: Any, seat: int, chart: np.ndarray) -> int:
    """Fills the chart for a seat, and returns the number of the seat's shipyards."""
    side, left, yards = state.side, state.max_moves - state.step, 0
    for cell in range(len(chart)):
        spot = chart[cell]
        spot.threat, spot.pressure, spot.claimed = np.inf, 0.0, False
        spot.home, spot.way_home = cell, FAR
    for i in range(state.ships):
        if state.ship_owner[i] != seat:
            for order in range(rules.CONVERT):
                spot = chart[reached(state, state.ship_cell[i], order)]
                spot.threat = min(spot.threat, state.cargo[i])
        if state.ship_owner[i] != seat and state.cargo[i] < 20:
            at = chart[state.ship_cell[i]]
            for down in range(-3, 4):
                row = (at.row + down) % side * side
                for across in range(abs(down) - 3, 4 - abs(down)):
                    near = 1 / max(abs(down) + abs(across), 1)
                    chart[row + (at.column + across) % side].pressure += near
    for i in range(state.yards):
        yard = state.yard_cell[i]
        if state.yard_owner[i] != seat:
            chart[yard].threat = -1.0
            for order in range(rules.NORTH, rules.CONVERT):
                chart[reached(state, yard, order)].pressure += 0.5
            continue
        yards += 1
        for cell in range(len(chart)):
            way = apart(state, chart, cell, yard)
            if way < chart[cell].way_home:
                chart[cell].home, chart[cell].way_home = yard, way
    ripe = min(3.0 * (state.step - 60), 0.8 * state.max_cell_halite) * (left > HARVEST)
    for cell in range(len(chart)):
        spot = chart[cell]
        grows = spot.way_home <= 2 and state.halite[cell] < ripe and spot.threat == np.inf
        spot.worth = 0.0 if grows else state.halite[cell] / (1 + spot.pressure)
    return yards


@njit
def guard(state: Any, seat: int, chart: np.ndarray, fleet: np.ndarray) -> None:
    """Sends the nearest ship to guard each shipyard that an enemy could reach almost as soon."""
    for i in range(state.yards):
        yard, enemy, chosen, way = state.yard_cell[i], FAR, -1, FAR
        for other in range(state.ships if state.yard_owner[i] == seat else 0):
            if state.ship_owner[other] != seat and state.cargo[other] < 100:
                enemy = min(enemy, apart(state, chart, state.ship_cell[other], yard))
        for number in range(len(fleet)):
            own = apart(state, chart, fleet[number].cell, yard)
            if own < way and fleet[number].job < GUARDING:
                chosen, way = number, own
        if chosen >= 0 and enemy <= min(way + 1, 4) and len(fleet) > 3:
            fleet[chosen].job, fleet[chosen].goal, fleet[chosen].urge = GUARDING, yard, 8


@njit
def settle(state: Any, chart: np.ndarray, fleet: np.ndarray, yards: int, bank: float) -> float:
    """Picks the ships that convert to shipyards, and returns the halite left for spawning."""
    left, chosen, best = state.max_moves - state.step, -1, -np.inf
    is_wanted = yards < min(1 + (len(fleet) - 3) // SHIPS_A_YARD, MOST_YARDS) and left > 90
    for number in range(len(fleet)):
        ship, spot = fleet[number], chart[fleet[number].cell]
        escapes = 0
        for order in range(rules.CONVERT):
            escapes += chart[reached(state, ship.cell, order)].threat > ship.cargo
        if state.yard_at[ship.cell] >= 0:
            continue
        is_lost = escapes == 0 or (left == 1 and spot.way_home > 1)
        if is_lost and ship.cargo > state.convert_cost and len(fleet) > 1:
            ship.job = CONVERTING
        # The last ship may convert only if the bank can then pay for a new ship.
        funds = bank + ship.cargo - state.convert_cost - state.spawn_cost * (len(fleet) == 1)
        is_site = yards == 0 or (is_wanted and 5 <= spot.way_home <= 8 and spot.pressure < 0.7)
        score = ship.cargo - state.halite[ship.cell] - 300 * spot.pressure
        if is_site and funds >= 0 and left > 10 and spot.threat == np.inf and score > best:
            chosen, best = number, score
    if chosen < 0:
        # A large fleet that wants a shipyard saves up for it.
        return bank - state.convert_cost * (is_wanted and len(fleet) > 12)
    fleet[chosen].job = CONVERTING
    return bank + min(fleet[chosen].cargo - state.convert_cost, 0.0)


@njit
def prospect(state: Any, chart: np.ndarray, ship: Any) -> float:
    """Gives a ship the goal that earns the most halite per step, and returns that rate."""
    here, left = chart[ship.cell], state.max_moves - state.step
    ship.job, ship.goal, ship.urge = HOMING, here.home, 2
    if here.way_home < FAR and ship.cargo > 0:
        is_chased = here.threat < ship.cargo or here.pressure * ship.cargo > 90
        if left <= here.way_home + 5 or is_chased:
            return np.inf
    is_needed = state.step < 80  # Early halite buys ships, which bring more.
    best = (0.25 if is_needed else 0.15) * ship.cargo / (here.way_home + 1)
    share = 1 - (1 - state.collect_rate) ** 3  # The fraction of a cell mined in three steps.
    for cell in range(len(chart)):
        spot = chart[cell]
        if spot.worth * share > 3 * best and not spot.claimed and spot.threat > ship.cargo:
            way, back = apart(state, chart, ship.cell, cell), min(spot.way_home, state.side)
            rate = spot.worth * share / (way + 3 + 0.4 * back)
            if rate > best and (way + back + 2 < left or here.way_home == FAR):
                ship.job, ship.goal, ship.urge, best = MINING, cell, 1, rate
    return best


@njit
def stalk(state: Any, seat: int, chart: np.ndarray, ship: Any, rate: float, pack: Any) -> None:
    """Sends an empty ship after an enemy with cargo, if that promises more per step than `rate`.

    Up to four ships hunt one enemy, and `pack` counts the hunters of each. Each hunter heads for
    the nearest free cell next to the enemy.
    """
    for other in range(state.ships):
        if state.ship_owner[other] != seat and state.cargo[other] > 0 and pack[other] < 4:
            cell = state.ship_cell[other]
            way = apart(state, chart, ship.cell, cell)
            prize = (state.cargo[other] + 300) * (1 + 0.5 * pack[other])
            hope = 0.12 * prize / (way + 3) / (1 + 0.1 * min(chart[cell].way_home, state.side))
            if hope > rate and way <= 7:
                ship.job, ship.goal, rate = HUNTING, other, hope
    if ship.job == HUNTING:
        pack[ship.goal] += 1
        prey, nearest = state.ship_cell[ship.goal], FAR
        ship.goal = prey
        for order in range(rules.CONVERT):
            cell = reached(state, prey, order)
            way = apart(state, chart, ship.cell, cell)
            way = 0 if cell == prey and way == 1 else way + (cell == prey)
            if way < nearest and not chart[cell].claimed and chart[cell].threat > 0:
                ship.goal, nearest = cell, way


@njit
def cost_of(state: Any, seat: int, chart: np.ndarray, ship: Any, cell: int) -> float:
    """Returns the cost of moving a ship to a cell: the distance to its goal, plus the risk."""
    spot, goal = chart[cell], chart[ship.goal]
    down = torus.gap(spot.row, goal.row, state.side)
    across = torus.gap(spot.column, goal.column, state.side)
    # The second term prefers cells from which two directions still lead towards the goal.
    cost = ship.urge * (down + across) + 0.02 * abs(down - across)
    if spot.way_home == 0:
        return cost + 30.0 * (spot.threat < ship.cargo)
    if spot.threat < 0:
        return cost + 200.0
    if spot.threat < ship.cargo:
        is_there = state.ship_at[cell] >= 0 and state.ship_owner[state.ship_at[cell]] != seat
        cost += (60 + ship.cargo / 10) * (0.8 if is_there else 1.0)
    elif spot.threat == ship.cargo:
        cost += 2.5 if spot.way_home <= 1 else 12.0
    mines = cell == ship.cell and state.halite[cell] * state.collect_rate >= 1
    if mines and not (ship.job == MINING and cell == ship.goal):
        cost += 2.5 if ship.cargo == 0 else 0.3  # An empty ship is safe, and can hunt.
    return cost + 0.7 * spot.pressure * (ship.cargo > 0)


@njit(allocates=True)
def steer(state: Any, seat: int, chart: np.ndarray, fleet: np.ndarray, orders: np.ndarray) -> None:
    """Writes the ships' cheapest collision-free orders, and marks their destinations `claimed`."""
    cells, costs = np.empty((len(fleet), 5), np.int64), np.empty((len(fleet), 5))
    moves, left = np.zeros(len(fleet), np.int64), state.max_moves - state.step
    for number in range(len(fleet)):
        ship = fleet[number]
        for order in range(rules.CONVERT):
            cell = cells[number, order] = reached(state, ship.cell, order)
            costs[number, order] = cost_of(state, seat, chart, ship, cell)
            # At the very end ships may share a shipyard: the one that is left banks all cargo.
            docks = left <= 4 and chart[cell].way_home == 0 and ship.cargo > 0
            if ship.job == CONVERTING or docks:
                cells[number, order] = len(chart) + number
    assignment.cheapest(cells, costs, len(chart) + len(fleet) + 1, moves)
    for cell in range(len(chart)):
        chart[cell].claimed = False
    for number in range(len(fleet)):
        ship, spot = fleet[number], chart[fleet[number].cell]
        order = rules.CONVERT if ship.job == CONVERTING else moves[number]
        orders[rules.SHIPS, spot.row, spot.column] = order
        chart[reached(state, ship.cell, order % rules.CONVERT)].claimed = True


@njit(allocates=True)
def command(state: Any, seat: int, orders: np.ndarray, chart: np.ndarray, max_ships: int) -> None:
    """Writes a seat's `orders` [2, size, size]: conversions, then moves, and then spawns."""
    yards, left = survey(state, seat, chart), state.max_moves - state.step
    fleet, count = np.zeros(state.ships, _SHIP), 0
    for i in range(state.ships):
        if state.ship_owner[i] == seat:
            place, count = count, count + 1
            while place and fleet[place - 1].cargo < state.cargo[i]:  # Sorts by falling cargo.
                fleet[place].cell, fleet[place].cargo = (
                    fleet[place - 1].cell,
                    fleet[place - 1].cargo,
                )
                place -= 1
            fleet[place].cell, fleet[place].cargo = state.ship_cell[i], state.cargo[i]
    fleet, pack = fleet[:count], np.zeros(state.ships, np.int64)
    bank = settle(state, chart, fleet, yards, state.banks[seat])
    if left > 8:
        guard(state, seat, chart, fleet)
    for number in range(count):
        ship = fleet[number]
        if ship.job == MINING:
            rate = prospect(state, chart, ship)
            if ship.cargo == 0 and state.step > 50 and count > 6:
                stalk(state, seat, chart, ship, rate, pack)
            chart[ship.goal].claimed = True
    steer(state, seat, chart, fleet, orders)
    for i in range(state.yards):
        spot = chart[state.yard_cell[i]]
        is_bare = spot.threat < np.inf and left > 30 and (yards == 1 or left > 80)
        is_wanted = (count < max_ships and left > 130) or (count < 6 and left > 50) or is_bare
        is_able = state.yard_owner[i] == seat and not spot.claimed and bank >= state.spawn_cost
        if is_able and (count == 0 or (is_wanted and count < max_ships + is_bare)):
            orders[rules.YARDS, spot.row, spot.column] = rules.SPAWN
            bank, count = bank - state.spawn_cost, count + 1


@njit(allocates=True)
def command_each(states: np.ndarray, seats: np.ndarray, out: np.ndarray, max_ships: int) -> None:
    chart = np.zeros(out.shape[2] * out.shape[3], _CELL)
    for cell in range(len(chart)):
        chart[cell].row, chart[cell].column = divmod(cell, out.shape[3])
    for i in range(len(states)):
        command(states[i], seats[i], out[i], chart, max_ships)
