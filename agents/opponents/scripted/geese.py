"""Scripted fighters for Hungry Geese."""

import dataclasses
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.environments.games import torus
from mrl.environments.games.hungry_geese import rules
from mrl.environments.games.hungry_geese.rules import food_distance
from mrl.kernels import chance
from mrl.kernels.jit import njit

NEVER = 1 << 20  # The arrival time of a cell that is not reached.


@njit
def survey(state: Any, seat: int, free_at: np.ndarray, rival_at: np.ndarray) -> None:
    """Computes when each cell becomes free, and where the opponents can move next.

    `free_at` gets the first move on which each cell is sure to be free. `rival_at` gets 1 for the
    cells that another head can enter on the next move, and `NEVER` for the rest.
    """
    free_at[:], rival_at[:] = 0, NEVER
    for goose in range(len(state.lengths)):
        length, head = state.lengths[goose], state.bodies[goose, 0]
        may_grow = length > 0 and goose != seat and food_distance(state, head) == 1
        for i in range(length):
            free_at[state.bodies[goose, i]] = length - i + may_grow
    for goose in range(len(state.lengths)):
        for direction in range(4 if goose != seat and state.lengths[goose] else 0):
            cell = torus.neighbour(state.bodies[goose, 0], direction, state.rows, state.columns)
            if not rules.reverses(state, goose, direction) and free_at[cell] <= 2:
                rival_at[cell] = 1


@njit
def flood(
    state: Any, arrival: np.ndarray, free_at: np.ndarray, before: np.ndarray, queue: np.ndarray
) -> int:
    """Runs a breadth-first search from the cells whose `arrival` is 1, and counts the cells found.

    A cell is entered on move t only if `free_at[cell] <= t < before[cell]`, and `arrival[cell]` is
    then set to t. `queue` is scratch.
    """
    visited = found = 0
    for cell in range(len(arrival)):
        queue[found] = cell
        found += arrival[cell] == 1
    while visited < found:
        cell, time = queue[visited], arrival[queue[visited]] + 1
        visited += 1
        for direction in range(4):
            other = torus.neighbour(cell, direction, state.rows, state.columns)
            if arrival[other] == NEVER and free_at[other] <= time < before[other]:
                arrival[other], queue[found] = time, other
                found += 1
    return found


@njit(allocates=True)
def steer(states: np.ndarray, seats: np.ndarray, out: np.ndarray, floods: bool) -> None:
    """Writes the best-scoring direction for each state to `out`.

    The score favours nearby food and penalises collisions. With `floods` it also rewards the number
    of cells that the goose can reach, and the number that it reaches before any opponent.
    """
    cells = states[0].rows * states[0].columns
    free_at, rival_at, arrival, queue = np.empty((4, cells), np.int64)
    never = np.full(cells, NEVER)
    for i in range(len(states)):
        state, seat, best = states[i], seats[i], -np.inf
        survey(state, seat, free_at, rival_at)
        flood(state, rival_at, free_at, never, queue)
        need = state.lengths[seat] + 2
        for direction in range(4):
            if rules.reverses(state, seat, direction):
                continue
            cell = torus.neighbour(state.bodies[seat, 0], direction, state.rows, state.columns)
            score = 0.5 * chance.uniform(state) - food_distance(state, cell)
            score -= 1e4 * (free_at[cell] > 1) + 300 * (rival_at[cell] == 1)
            if floods:
                arrival[:], arrival[cell] = NEVER, 1
                room = flood(state, arrival, free_at, never, queue)
                arrival[:], arrival[cell] = NEVER, 1
                territory = flood(state, arrival, free_at, rival_at, queue)
                score += 1000 * min(room / need, 1.0) + 100 * min(territory / (2 * need), 1.0)
            if score > best:
                best, out[i] = score, direction


@dataclasses.dataclass(frozen=True)
class Greedy(specialist.Specialist):
    """Heads for the nearest food, avoiding bodies and the cells that other heads can reach."""

    name, game = "greedy", "hungry_geese"

    def act(self, views: interfaces.Views) -> np.ndarray:
        return self._run(steer, views, False)


@dataclasses.dataclass(frozen=True)
class FloodFill(specialist.Specialist):
    """Avoids dead ends first, then seeks cells that it reaches before the others, and then food."""

    name, game = "flood_fill", "hungry_geese"

    def act(self, views: interfaces.Views) -> np.ndarray:
        return self._run(steer, views, True)
