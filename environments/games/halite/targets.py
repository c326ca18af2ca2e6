"""Halite's feature set `targets`, in which the fleet shares out cells, prey and guard duties.

Each ship is offered a cell to mine that no other ship was offered, a post beside an enemy with more
cargo, and the way home. For each of its five moves it sees how much closer the move brings it to
each of these targets, and what the move risks. The network decides which target to follow.

A ship's four directions are ordered by the way home, so that a situation looks the same wherever on
the board it occurs and whichever way it faces. `turn_compass` gives the order.

Amounts are in halite. The module `charts` describes the *chart*, and `plans` the *marks* and the
records of units and enemies. A `survey` is a `fleet.TargetSurvey`, and `terms` are `fleet.Terms`.
"""

from typing import Any

import numpy as np

from mrl.environments.games.halite import charts, plans, rules
from mrl.environments.games.halite.charts import HOME, PRESSURE, THREAT, WAY_HOME
from mrl.environments.games.halite.slots import in_halite
from mrl.kernels.jit import njit

SHIPS, YARDS = 32, 6
MOVES = rules.CONVERT
# The features of one move begin with the danger on its destination cell:
#   LIGHTER, EQUAL: whether an enemy ship with less cargo, or with as much, can be there next.
#   ATTACKERS, BLOCKED: how many such ships there are, and whether one is on the cell.
#   ESCAPES: the fraction of the moves from there that no such ship threatens.
#   SURE_ESCAPES: the fraction that no such ship can threaten a step later.
#   CHASERS, CROWDING: the lighter enemies nearby, and the nearly empty ones, by their closeness.
LIGHTER, EQUAL, ATTACKERS, BLOCKED, ESCAPES, SURE_ESCAPES, CHASERS, CROWDING = range(8)
# The contents of the cell follow:
#   HALITE, UNRIPE: its halite, and whether that should be left to grow.
#   YARD, ENEMY_YARD: whether the seat's shipyard or an enemy's is there.
#   FRIEND, WANTED: whether another of the seat's ships is there, and how likely any is to come.
HALITE, UNRIPE, YARD, ENEMY_YARD, FRIEND, WANTED = range(8, 14)
# Then the hunt:
#   CATCH, ON_PREY: the chance that a heavier enemy is there next, and whether one is there now.
#   PREY: the heavier enemies nearby, by their closeness and their lack of escapes.
CATCH, ON_PREY, PREY = range(14, 17)
# Last comes the progress towards the cell to mine, the post, the home and the shipyard to guard.
# The first three are weighted by the target's share of the ship's prospects. TO_YARD is not.
TO_MINE, TO_POST, TO_HOME, TO_GUARD, TO_YARD, PER_MOVE = range(17, 23)
PER_SHIP, PER_FLEET = 18, 14
SIZE = MOVES * PER_MOVE + PER_SHIP + PER_FLEET

_SIGHT = 5  # Enemies up to this distance from a ship count in the features of its moves.
_YARD_SPACING, _SHIPS_A_YARD = 5, 6


@njit(inline=True)
def shares(ship: Any) -> tuple[float, float, float]:
    """Returns the shares of mining, hunting and homing in a ship's prospects, sharpened."""
    mining, hunting, homing = ship.mining**4, ship.hunting**4, ship.homing**4
    total = mining + hunting + homing + 1e-9
    return mining / total, hunting / total, homing / total


@njit
def remoteness(chart: np.ndarray, side: int, cell: int, goal: int) -> float:
    """Returns the distance to a goal, and a little more if few of the shortest ways remain."""
    down = charts.gap(chart[charts.ROW, cell], chart[charts.ROW, goal], side)
    across = charts.gap(chart[charts.COLUMN, cell], chart[charts.COLUMN, goal], side)
    return down + across + 0.15 * abs(down - across)


@njit
def turn_compass(chart: np.ndarray, side: int, cell: int, compass: np.ndarray) -> None:
    """Writes the directions that a ship's choices 1 to 4 stand for.

    Choice 1 leads home along the axis on which home is farther, and choice 2 along the other axis.
    Choices 3 and 4 are their opposites.
    """
    home, half = int(chart[HOME, cell]), side // 2
    down = int(chart[charts.ROW, home] - chart[charts.ROW, cell])
    across = int(chart[charts.COLUMN, home] - chart[charts.COLUMN, cell])
    down, across = (
        charts.wrapped(down + half, side) - half,
        charts.wrapped(across + half, side) - half,
    )
    vertical, sideways = (1, 2) if abs(down) >= abs(across) else (2, 1)
    compass[vertical + 2 * (down > 0)], compass[vertical + 2 * (down <= 0)] = (
        rules.NORTH,
        rules.SOUTH,
    )
    compass[sideways + 2 * (across < 0)] = rules.EAST
    compass[sideways + 2 * (across >= 0)] = rules.WEST


@njit
def show_progress(
    chart: np.ndarray, side: int, ship: Any, compass: np.ndarray, marks: Any, out: np.ndarray
) -> None:
    """Writes the features from TO_MINE on for each move, and marks where the ship may well go."""
    goals = ship.mine, ship.post, int(chart[HOME, ship.cell]), ship.guard
    weights = (*shares(ship), 1.0)
    for kind in range(len(goals)):
        if goals[kind] >= 0 and weights[kind] > 0.01:
            before = remoteness(chart, side, ship.cell, goals[kind])
            for move in range(MOVES):
                cell = charts.reached(chart, ship.cell, compass[move])
                progress = before - remoteness(chart, side, cell, goals[kind]) + (before == 0)
                out[move * PER_MOVE + TO_MINE + kind] = progress * weights[kind]
    for move in range(MOVES):
        cell, first = charts.reached(chart, ship.cell, compass[move]), move * PER_MOVE
        out[first + TO_YARD] = chart[WAY_HOME, ship.cell] - chart[WAY_HOME, cell]
        pull = out[first + TO_MINE] + out[first + TO_POST] + out[first + TO_HOME]
        pull = max(out[first + TO_GUARD] if ship.guard >= 0 else pull, 0.0)
        marks[plans.WANTED, cell] += pull
        out[first + WANTED] = -pull  # `show_cell` adds the whole fleet's.


@njit
def show_cell(
    chart: np.ndarray, marks: Any, cell: int, cargo: float, later: float, out: Any
) -> None:
    """Writes what the chart says of a move's cell, for a ship whose cargo will become `later`."""
    threat, escapes, sure_escapes = chart[THREAT, cell], 0, 0
    for order in range(MOVES):
        beyond = charts.reached(chart, cell, order)
        escapes += chart[THREAT, beyond] > later
        sure_escapes += marks[plans.LATER_THREAT, beyond] > later
    out[LIGHTER], out[EQUAL] = threat < cargo, threat == cargo
    out[ESCAPES], out[SURE_ESCAPES] = escapes / MOVES, sure_escapes / MOVES
    out[CROWDING], out[HALITE] = (
        min(chart[PRESSURE, cell], 4) / 2,
        np.sqrt(marks[plans.HALITE, cell]) / 12,
    )
    out[UNRIPE] = (chart[charts.WORTH, cell] == 0) & (marks[plans.HALITE, cell] > 0)
    out[YARD], out[ENEMY_YARD] = chart[WAY_HOME, cell] == 0, threat < 0
    out[FRIEND], out[WANTED] = (
        marks[plans.FRIEND, cell],
        min(out[WANTED] + marks[plans.WANTED, cell], 2),
    )


@njit
def show_enemies(
    chart: np.ndarray, side: int, near: Any, cell: int, cargo: float, later: float, out: np.ndarray
) -> None:
    """Writes the features of a move that sum over the enemies `near` the ship."""
    attackers = blocked = chasers = catch = on_prey = prey = 0.0
    for enemy in near:
        way = charts.apart(chart, side, enemy.cell, cell)
        is_prey, closeness = enemy.cargo > cargo, 1 / max(way * way, 2)
        attackers += (not is_prey) & (way <= 1)
        blocked += (not is_prey) & (way == 0)
        chasers += (enemy.cargo < later) * closeness
        on_prey += is_prey & (way == 0)
        trapped = is_prey / (1 + 2 * enemy.escapes)
        catch += trapped * (way <= 1)
        prey += (trapped + 0.3 * is_prey) * closeness
    out[ATTACKERS], out[BLOCKED], out[CHASERS] = attackers / 2, blocked, 1.5 * chasers
    out[CATCH], out[ON_PREY], out[PREY] = 2 * catch, on_prey, 2 * prey


@njit(inline=True)
def ramp(value: float, width: float) -> float:
    """Returns a step from 0 to 1 at a `value` of 0, smoothed over `width` on either side."""
    return min(max(0.5 + 0.5 * value / width, 0.0), 1.0)


@njit
def show_ship(chart: np.ndarray, side: int, left: int, ship: Any, out: np.ndarray) -> None:
    """Writes the PER_SHIP features of a unit's cargo, its prospects and its way home."""
    way_home = min(chart[WAY_HOME, ship.cell], side)
    out[0], out[1], out[2] = ship.cargo == 0, np.sqrt(ship.cargo) / 15, min(ship.cargo / 500, 3)
    out[3], out[4] = way_home / 6, ramp(way_home - 4.5, 0.5) * ramp(8.5 - way_home, 0.5)
    out[5], out[6] = ramp(way_home + 5.5 - left, 1), ramp(way_home + 10 - left, 10)
    out[7], out[8], out[9] = shares(ship)
    out[10], out[11] = np.log1p(ship.mining) / 2, np.log1p(ship.hunting) / 2
    out[12], out[13], out[14] = np.log1p(ship.homing) / 2, ship.guard >= 0, ship.pack / 2
    out[15] = charts.apart(chart, side, ship.cell, ship.mine) / 6 * (ship.mine >= 0)
    out[16] = charts.apart(chart, side, ship.cell, ship.post) / 4 * (ship.post >= 0)
    out[17] = min(chart[PRESSURE, ship.cell] * ship.cargo / 90, 2)


@njit
def show_fleet(
    board: np.ndarray, step: int, left: int, ships: int, yards: int, enemies: int, out: np.ndarray
) -> None:
    """Writes the PER_FLEET features of the time, the banks, the fleets' sizes and the halite."""
    halite, bank = 0.0, board[0, rules.OWN_BANK]
    for cell in range(len(board)):
        halite += board[cell, rules.HALITE]
    out[0], out[1], out[2] = board[0, rules.PROGRESS], ramp(step - 50, 5), ramp(step - 100, 50)
    out[3], out[4], out[5] = ramp(130 - left, 10), ramp(80 - left, 30), ramp(20 - left, 20)
    out[6], out[7] = min(5 * bank, 1), min(max(bank - board[0, rules.BEST_OTHER_BANK], -1), 1)
    out[8], out[9], out[10] = ships / 20, ramp(ships - 29.5, 2), yards / 3
    out[11] = ramp(ships - 2.5 - 7 * yards, 3)
    out[12], out[13] = enemies / 60, 8 * halite / len(board)


@njit
def restrict(
    chart: np.ndarray, left: int, bank: float, terms: Any, ships: Any, yards: int, masks: np.ndarray
) -> None:
    """Applies the fleet's restrictions on conversions and spawns to its masks [N, ORDERS]."""
    has_room = yards < min(1 + len(ships) // _SHIPS_A_YARD, YARDS - 1) and left > charts.HARVEST
    richest = -1
    for slot in range(len(ships)):
        ship, way_home = ships[slot], chart[WAY_HOME, ships[slot].cell]
        if masks[slot, rules.CONVERT] and (richest < 0 or ship.cargo > ships[richest].cargo):
            richest = slot
        is_lost = left == 1 or chart[THREAT, ship.cell] < ship.cargo
        cashes_in = is_lost and ship.cargo > terms.convert_cost
        masks[slot, rules.CONVERT] *= cashes_in or (has_room and way_home >= _YARD_SPACING)
    if yards == 0 and richest >= 0:
        # The last ship may convert only if the bank can then pay for a new ship.
        funds = bank + ships[richest].cargo - terms.convert_cost
        if len(ships) == 1 and funds < terms.spawn_cost:
            masks[richest, rules.CONVERT] = 0
        elif left > 10:
            for order in range(rules.ORDERS):
                masks[richest, order] = order == rules.CONVERT
    for slot in range(SHIPS, SHIPS + YARDS):
        masks[slot, rules.SPAWN] *= len(ships) < SHIPS


@njit
def reluctance(move: np.ndarray, cargo: float, later: float) -> float:
    """Returns the cost of giving a ship a move that it did not choose, from the move's features."""
    danger = 20 * move[LIGHTER] + 20 * move[ENEMY_YARD] + 4 * move[EQUAL] * (1 - move[YARD])
    progress = move[TO_MINE] + move[TO_POST] + move[TO_HOME] + move[TO_GUARD]
    is_spoiled = later > cargo and (cargo == 0 or move[UNRIPE] > 0)
    return max(2 + danger + is_spoiled + move[CHASERS] - 0.5 * progress, 1)


@njit
def show_moves(
    chart: np.ndarray,
    terms: Any,
    marks: np.ndarray,
    unit: Any,
    enemies: np.ndarray,
    near: np.ndarray,
    compass: np.ndarray,
    row: np.ndarray,
    reluctances: np.ndarray,
) -> None:
    """Writes the features before TO_MINE, and the reluctance, of each of a unit's moves."""
    count, mined = 0, np.floor(marks[plans.HALITE, unit.cell] * terms.collect_rate)
    for enemy in enemies:
        copy = near[count]
        copy.cell, copy.cargo, copy.escapes = enemy.cell, enemy.cargo, enemy.escapes
        count += charts.apart(chart, terms.side, unit.cell, enemy.cell) <= _SIGHT
    for move in range(MOVES):
        cell, out = charts.reached(chart, unit.cell, compass[move]), row[move * PER_MOVE :]
        later = (unit.cargo + mined * (move == rules.MINE)) * (chart[WAY_HOME, cell] > 0)
        show_cell(chart, marks, cell, unit.cargo, later, out)
        show_enemies(chart, terms.side, near[:count], cell, unit.cargo, later, out)
        reluctances[move] = reluctance(out, unit.cargo, later)


@njit
def describe_seat(
    board: np.ndarray,
    survey: Any,
    k: int,
    terms: Any,
    chart: Any,
    marks: Any,
    plan: Any,
    lists: Any,
) -> None:
    """Completes the survey of seat `k`. The last four arguments are room for the work."""
    alive, rows, compass = survey.bodies.alive[k], survey.bodies.observation[k], survey.compass[k]
    side, step = terms.side, int(np.rint(board[0, rules.PROGRESS] * terms.max_moves))
    left = survey.left[k] = terms.max_moves - step
    bank = survey.bank[k] = in_halite(10.0 * board[0, rules.OWN_BANK])
    num_ships = num_yards = 0
    for slot in range(len(plan)):
        unit = plan[slot]
        unit.cell, unit.cargo = survey.cells[k, slot], in_halite(survey.cargo[k, slot])
        unit.mine = unit.post = unit.guard = -1
        unit.mining = unit.hunting = unit.homing = unit.pack = 0
        num_ships += alive[slot] and slot < SHIPS
        num_yards += alive[slot] and slot >= SHIPS
        for order in range(rules.ORDERS):
            compass[slot, order] = order
    ships, yards = plan[:num_ships], plan[SHIPS : SHIPS + num_yards]
    enemies = lists[0][: plans.read_board(board, side, chart, marks, lists[0])]
    ripe = charts.ripeness(step, left, terms.max_halite)
    charts.appraise(chart, side, marks[plans.HALITE], ripe, terms.collect_rate)
    plans.count_escapes(chart, marks, ships, enemies)
    plans.offer_guards(chart, side, ships, yards, enemies)
    plans.offer_targets(chart, side, step, left, ships, enemies)
    restrict(chart, left, bank, terms, ships, num_yards, survey.bodies.legal_actions[k])
    for slot in range(num_ships):
        turn_compass(chart, side, ships[slot].cell, compass[slot])
        show_progress(chart, side, ships[slot], compass[slot], marks, rows[slot])
    first = 0 if num_ships else SHIPS
    of_fleet = rows[first, SIZE - PER_FLEET :]
    if alive[first]:
        show_fleet(board, step, left, num_ships, num_yards, len(enemies), of_fleet)
    for slot in range(len(plan)):
        if alive[slot]:
            unit, row, costs = plan[slot], rows[slot], survey.reluctance[k, slot]
            show_moves(chart, terms, marks, unit, enemies, lists[1], compass[slot], row, costs)
            show_ship(chart, side, left, unit, row[MOVES * PER_MOVE :])
            for feature in range(PER_FLEET):
                row[SIZE - PER_FLEET + feature] = of_fleet[feature]
            survey.halite[k, slot] = marks[plans.HALITE, unit.cell]
            survey.way_home[k, slot] = chart[WAY_HOME, unit.cell]


@njit(allocates=True)
def describe(boards: np.ndarray, survey: Any, terms: Any) -> None:
    """Completes the survey of K seats, whose units `slots.fill` has found."""
    chart, marks = charts.blank(terms.side), np.empty((plans.MARKS, boards.shape[1]))
    plan, lists = np.empty(SHIPS + YARDS, plans.UNIT), np.empty((2, boards.shape[1]), plans.ENEMY)
    for k in range(len(boards)):
        describe_seat(boards[k], survey, k, terms, chart, marks, plan, lists)
