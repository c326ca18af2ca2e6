"""The rules of Hungry Geese. `bodies[seat, : lengths[seat]]` are a goose's cells, head first."""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.kernels import chance
from mrl.kernels.jit import njit

# The planes of an observation, which is shifted around the torus to centre the seat's head.
OWN, OTHERS, HEADS, NECKS, TAILS, STAY, FOOD, HUNGER, PLANES = range(9)


@njit
def count_occupants(state: Any) -> None:
    """Fills the scratch field `crowd` with the number of geese on each cell."""
    for cell in range(state.rows * state.columns):
        state.crowd[cell] = 0
    for seat in range(len(state.lengths)):
        for i in range(state.lengths[seat]):
            state.crowd[state.bodies[seat, i]] += 1


@njit
def take_free_cell(state: Any) -> int:
    """Picks a random cell whose `crowd` is 0, marks it and returns it; -1 if there is none."""
    cells, free = state.rows * state.columns, 0
    for cell in range(cells):
        free += state.crowd[cell] == 0
    skip = chance.below(state, free)
    for cell in range(cells):
        skip -= state.crowd[cell] == 0
        if skip < 0:
            state.crowd[cell] = 1
            return cell
    return -1


@njit
def start(state: Any) -> None:
    count_occupants(state)
    for seat in range(len(state.lengths)):
        state.bodies[seat, 0] = take_free_cell(state)
        state.lengths[seat] = 1
        state.headings[seat] = -1
    restock(state)


@njit
def restock(state: Any) -> None:
    """Adds food on random free cells until there are `min_food` pieces or the board is full."""
    count_occupants(state)
    for i in range(state.food_count):
        state.crowd[state.food[i]] += 1
    while state.food_count < state.min_food:
        cell = take_free_cell(state)
        if cell < 0:
            return
        state.food[state.food_count] = cell
        state.food_count += 1


@njit
def acts(state: Any, seat: int) -> bool:
    return True


@njit
def reverses(state: Any, seat: int, direction: int) -> bool:
    return state.headings[seat] == direction ^ 2


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    """Marks every move except reversing, which does not forfeit but always kills the goose."""
    for direction in range(4):
        mask[direction] = not reverses(state, seat, direction)


@njit
def sensible(state: Any, seat: int, mask: np.ndarray) -> None:
    """Marks the legal moves that do not run into a body, or all legal moves if there are none."""
    count = 0
    for direction in range(4):
        cell = torus.neighbour(state.bodies[seat, 0], direction, state.rows, state.columns)
        is_open = not reverses(state, seat, direction)
        for goose in range(len(state.lengths)):
            for i in range(state.lengths[goose] - 1):
                is_open &= state.bodies[goose, i] != cell
        mask[direction] = is_open
        count += int(is_open)
    if count == 0:
        legal(state, seat, mask)


@njit
def food_distance(state: Any, cell: int) -> int:
    nearest = state.rows + state.columns
    for i in range(state.food_count):
        nearest = min(nearest, torus.distance(cell, state.food[i], state.rows, state.columns))
    return nearest


@njit
def eat(state: Any, cell: int) -> bool:
    """Removes the food on a cell, and returns whether there was any."""
    for i in range(state.food_count):
        if state.food[i] == cell:
            state.food_count -= 1
            for later in range(i, state.food_count):
                state.food[later] = state.food[later + 1]
            return True
    return False


@njit
def advance(state: Any, seat: int, direction: int) -> int:
    """Moves one goose as if it were alone, and returns its new length, which is 0 if it died."""
    if reverses(state, seat, direction):
        return 0
    state.headings[seat] = direction
    body = state.bodies[seat]
    head = torus.neighbour(body[0], direction, state.rows, state.columns)
    length = state.lengths[seat] - (0 if eat(state, head) else 1)
    for i in range(length):
        if body[i] == head:
            return 0
    length = min(length + 1, state.max_length)
    for i in range(length - 1, 0, -1):
        body[i] = body[i - 1]
    body[0] = head
    return length - 1 if (state.step + 1) % state.hunger_rate == 0 else length


@njit
def step(state: Any, actions: np.ndarray) -> None:
    seats = len(state.lengths)
    # The geese move in seat order, so the lowest seat gets contested food.
    for seat in range(seats):
        if not state.done[seat]:
            state.forfeits[seat] = not 0 <= actions[seat] < 4
            state.lengths[seat] = 0 if state.forfeits[seat] else advance(state, seat, actions[seat])
    count_occupants(state)
    alive = 0
    for seat in range(seats):
        if state.lengths[seat] and state.crowd[state.bodies[seat, 0]] == 1:
            state.scores[seat] = (state.step + 2) * (state.max_length + 1.0) + state.lengths[seat]
            alive += 1
        else:
            state.lengths[seat], state.done[seat] = 0, True
    if state.food_count < state.min_food:
        restock(state)
    state.over = alive < 2


@njit
def shifted(state: Any, cell: int, down: int, right: int) -> tuple[int, int]:
    """Returns a cell's row and column after a wrapping shift that is smaller than the board."""
    row, column = divmod(cell, state.columns)
    row, column = row + down, column + right
    return row - state.rows * (row >= state.rows), column - state.columns * (
        column >= state.columns
    )


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    centre = state.bodies[seat, 0] if state.lengths[seat] else 0
    down = (state.rows // 2 - centre // state.columns) % state.rows
    right = (state.columns // 2 - centre % state.columns) % state.columns
    for goose in range(len(state.lengths)):
        length, head = state.lengths[goose], state.bodies[goose, 0]
        for i in range(length):
            planes = out[shifted(state, state.bodies[goose, i], down, right)]
            planes[OWN if goose == seat else OTHERS] = 1
            planes[HEADS] = i == 0
            planes[TAILS] = i == length - 1
            planes[STAY] = (length - i) * 0.0625  # Moves until the cell is free again.
        if length and state.headings[goose] >= 0:
            neck = torus.neighbour(head, state.headings[goose] ^ 2, state.rows, state.columns)
            out[shifted(state, neck, down, right)][NECKS] = 1
    for i in range(state.food_count):
        out[shifted(state, state.food[i], down, right)][FOOD] = 1
    hunger = (state.step % state.hunger_rate + 1) / state.hunger_rate
    for row in range(state.rows):
        for column in range(state.columns):
            out[row, column, HUNGER] = hunger


@njit
def redraw(state: Any, seat: int) -> None:
    pass
