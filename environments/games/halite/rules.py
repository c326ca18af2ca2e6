"""The rules of Halite IV.

Ships and shipyards are two lists in order of creation, each stored as parallel arrays. A unit's id
is Kaggle's `step-number`, stored as `step * ID_BASE + number`. `ship_at` and `yard_at` give the
index of each cell's unit, or -1.

An action has shape [2, size, size]: for each cell, an order for the ship and one for the shipyard.
"""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.kernels.jit import njit

SHIPS, YARDS = 0, 1  # The layers of an action.
MINE, NORTH, EAST, SOUTH, WEST, CONVERT, ORDERS = range(7)
IDLE, SPAWN = 0, 1
GONE = -1  # The owner of a destroyed unit, until `index_units` removes the unit from its list.
ID_BASE = 1 << 20

# The planes of an observation. Halite is in units of 500, and banks in units of 5,000.
HALITE, OWN_SHIPS, OWN_CARGO, OWN_YARDS, OTHER_SHIPS, OTHER_CARGO, OTHER_YARDS = range(7)
OWN_BANK, BEST_OTHER_BANK, PROGRESS, PLANES = range(7, 11)


@njit
def start(state: Any) -> None:
    """Does nothing. `Halite.start` makes the map, which needs Python's and NumPy's generators."""


@njit
def acts(state: Any, seat: int) -> bool:
    return True


@njit
def index_units(state: Any) -> None:
    """Removes destroyed units from both lists, and rebuilds `ship_at` and `yard_at`."""
    for cell in range(state.side * state.side):
        state.ship_at[cell] = state.yard_at[cell] = -1
    kept = 0
    for i in range(state.ships):
        if state.ship_owner[i] != GONE:
            state.ship_owner[kept], state.ship_cell[kept] = state.ship_owner[i], state.ship_cell[i]
            state.ship_id[kept], state.cargo[kept] = state.ship_id[i], state.cargo[i]
            state.ship_at[state.ship_cell[kept]] = kept
            kept += 1
    state.ships, kept = kept, 0
    for i in range(state.yards):
        if state.yard_owner[i] != GONE:
            state.yard_owner[kept], state.yard_cell[kept] = state.yard_owner[i], state.yard_cell[i]
            state.yard_id[kept] = state.yard_id[i]
            state.yard_at[state.yard_cell[kept]] = kept
            kept += 1
    state.yards = kept


@njit
def can_convert(state: Any, ship: int) -> bool:
    funds = state.cargo[ship] + state.banks[state.ship_owner[ship]]
    return state.yard_at[state.ship_cell[ship]] < 0 and funds >= state.convert_cost


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    """Marks the legal orders, each as if it were the only one. Doing nothing is always legal."""
    side = state.side
    for layer in range(2):
        for row in range(side):
            for column in range(side):
                mask[layer, row, column, IDLE] = True
    for i in range(state.ships):
        if state.ship_owner[i] == seat:
            row, column = divmod(state.ship_cell[i], side)
            for order in range(NORTH, CONVERT):
                mask[SHIPS, row, column, order] = True
            mask[SHIPS, row, column, CONVERT] = can_convert(state, i)
    for i in range(state.yards):
        if state.yard_owner[i] == seat:
            row, column = divmod(state.yard_cell[i], side)
            mask[YARDS, row, column, SPAWN] = state.banks[seat] >= state.spawn_cost


@njit
def is_valid(orders: np.ndarray) -> bool:
    strays = 0
    for order in orders.flat:
        strays += (order < 0) | (order >= ORDERS)
    return strays == 0


@njit
def give_orders(state: Any, seat: int, orders: np.ndarray, next_id: int) -> int:
    """Spawns, converts and moves one seat's units, and returns the next unused id."""
    ships, surplus = state.ships, 0.0
    for i in range(state.yards):
        row, column = divmod(state.yard_cell[i], state.side)
        ordered = state.yard_owner[i] == seat and orders[YARDS, row, column] == SPAWN
        if ordered and state.banks[seat] >= state.spawn_cost:
            state.banks[seat] -= state.spawn_cost
            new = state.ships
            state.ship_owner[new], state.ship_cell[new] = seat, state.yard_cell[i]
            state.ship_id[new], state.cargo[new], state.moved[new] = next_id, 0.0, False
            state.ships, next_id = new + 1, next_id + 1
    for i in range(ships):
        if state.ship_owner[i] != seat:
            continue
        cell = state.ship_cell[i]
        order = orders[SHIPS, cell // state.side, cell % state.side]
        if order == CONVERT and can_convert(state, i):
            # Cargo beyond the cost is banked only after this seat's other conversions.
            change = state.cargo[i] - state.convert_cost
            surplus += max(change, 0.0)
            state.banks[seat] += min(change, 0.0)
            new = state.yard_at[cell] = state.yards
            state.yard_owner[new], state.yard_cell[new], state.yard_id[new] = seat, cell, next_id
            state.yards, next_id = new + 1, next_id + 1
            state.ship_owner[i], state.halite[cell] = GONE, 0.0
        elif NORTH <= order <= WEST:
            state.ship_cell[i] = torus.neighbour(cell, order - NORTH, state.side, state.side)
            state.cargo[i] *= 1 - state.move_cost
            state.moved[i] = True
    state.banks[seat] += surplus
    return next_id


@njit
def collide(state: Any) -> None:
    """Resolves collisions: the ship with the least cargo takes all cargo, and a tie sinks all."""
    for cell in range(state.side * state.side):
        state.ship_at[cell] = -1
    for i in range(state.ships):
        if state.ship_owner[i] != GONE:
            cell = state.ship_cell[i]
            lightest = state.ship_at[cell]
            if lightest < 0 or state.cargo[i] < state.cargo[lightest]:
                state.ship_at[cell], state.tied[cell] = i, False
            elif state.cargo[i] == state.cargo[lightest]:
                state.tied[cell] = True
    for seat in range(len(state.banks)):  # Kaggle's order, which affects floating-point sums.
        for i in range(state.ships):
            cell = state.ship_cell[i]
            if state.ship_owner[i] == seat and (state.tied[cell] or state.ship_at[cell] != i):
                state.ship_owner[i] = GONE
                state.cargo[state.ship_at[cell]] += state.cargo[i]


@njit
def dock(state: Any) -> None:
    """Unloads each ship on its seat's shipyard. A ship on an enemy shipyard destroys both."""
    for i in range(state.yards):
        ship = state.ship_at[state.yard_cell[i]]
        if ship < 0 or state.ship_owner[ship] == GONE:
            continue
        if state.ship_owner[ship] == state.yard_owner[i]:
            state.banks[state.yard_owner[i]] += state.cargo[ship]
            state.cargo[ship] = 0.0
        else:
            state.ship_owner[ship] = state.yard_owner[i] = GONE


@njit
def mine(state: Any) -> None:
    for i in range(state.ships):
        if state.ship_owner[i] != GONE and not state.moved[i]:  # A shipyard's cell holds nothing.
            taken = np.floor(state.halite[state.ship_cell[i]] * state.collect_rate)
            state.cargo[i] += taken
            state.halite[state.ship_cell[i]] -= taken


@njit
def round_to_thousandths(value: float) -> float:
    """Returns Python's `round(value, 3)`, which rounds the exact value and not `value * 1000`.

    The two can differ only if the floating-point product ends in exactly one half. Dekker's
    splitting then gives the product's exact rounding error, whose sign decides.
    """
    scaled = value * 1000.0
    spread = value * 134217729.0
    high = spread - (spread - value)
    error = (high * 1000.0 - scaled) + (value - high) * 1000.0
    is_half = scaled - np.floor(scaled) == 0.5
    return np.rint(scaled + np.sign(error) * 0.25 * is_half) / 1000.0


@njit
def regenerate(state: Any) -> None:
    growth, limit = 1 + state.regen_rate, state.max_cell_halite
    for cell in range(state.side * state.side):
        grown = min(round_to_thousandths(state.halite[cell] * growth), limit)
        state.halite[cell] = grown if state.ship_at[cell] < 0 else state.halite[cell]


@njit
def can_go_on(state: Any, seat: int) -> bool:
    """Returns whether a seat has a ship, or a shipyard and enough halite to spawn one."""
    for i in range(state.ships):
        if state.ship_owner[i] == seat:
            return True
    for i in range(state.yards):
        if state.yard_owner[i] == seat and state.banks[seat] >= state.spawn_cost:
            return True
    return False


@njit
def remove(state: Any, seat: int) -> None:
    """Removes the units, bank and score of a seat that forfeited."""
    for i in range(state.ships):
        if state.ship_owner[i] == seat:
            state.ship_owner[i] = GONE
    for i in range(state.yards):
        if state.yard_owner[i] == seat:
            state.yard_owner[i] = GONE
    index_units(state)
    state.banks[seat] = state.scores[seat] = 0.0
    state.done[seat] = True


@njit
def settle(state: Any) -> None:
    """Eliminates the seats that cannot go on and, unless that ends the game, scores the others."""
    seats, playing = len(state.banks), 0
    for seat in range(seats):
        if state.done[seat]:
            continue
        if state.forfeits[seat]:
            remove(state, seat)
        elif can_go_on(state, seat):
            playing += 1
        else:
            state.scores[seat], state.done[seat] = state.step - state.max_moves - 1, True
    state.over = playing < min(seats, 2)
    for seat in range(seats):
        if not state.over and not state.done[seat]:
            state.scores[seat] = state.banks[seat]


@njit
def step(state: Any, actions: np.ndarray) -> None:
    next_id = (state.step + 1) * ID_BASE + 1
    for i in range(state.ships):
        state.moved[i] = False
    for seat in range(len(state.banks)):
        if state.step == 0:  # The first reward includes the starting bank, as on Kaggle.
            state.scores[seat] = state.banks[seat]
        if not state.done[seat]:
            state.forfeits[seat] = not is_valid(actions[seat])
            if not state.forfeits[seat]:
                next_id = give_orders(state, seat, actions[seat], next_id)
    collide(state)
    dock(state)
    mine(state)
    index_units(state)
    regenerate(state)
    settle(state)


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    best = 0.0
    for other in range(len(state.banks)):
        best = best if other == seat else max(best, state.banks[other])
    own, progress = state.banks[seat] / 5000, state.step / state.max_moves
    for row in range(state.side):
        for column in range(state.side):
            out[row, column, HALITE] = state.halite[row * state.side + column] * 0.002
            out[row, column, OWN_BANK] = own
            out[row, column, BEST_OTHER_BANK] = best / 5000
            out[row, column, PROGRESS] = progress
    for i in range(state.ships):
        row, column = divmod(state.ship_cell[i], state.side)
        is_own = state.ship_owner[i] == seat
        out[row, column, OWN_SHIPS if is_own else OTHER_SHIPS] = 1
        out[row, column, OWN_CARGO if is_own else OTHER_CARGO] = state.cargo[i] * 0.002
    for i in range(state.yards):
        row, column = divmod(state.yard_cell[i], state.side)
        out[row, column, OWN_YARDS if state.yard_owner[i] == seat else OTHER_YARDS] = 1


@njit
def redraw(state: Any, seat: int) -> None:
    pass
