"""Geese."""

import dataclasses
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.scripted import specialist
from mrl.environments.games import torus
from mrl.environments.games.hungry_geese import rules
from mrl.kernels import chance
from mrl.kernels.jit import njit


@njit
def food_distance(state: Any, cell: int) -> int:
    nearest = state.rows + state.columns
    for i in range(state.food_count):
        nearest = min(nearest, torus.distance(cell, state.food[i], state.rows, state.columns))
    return nearest


@njit
def survey(state: Any, seat: int, free_at: np.ndarray, contested: np.ndarray) -> None:
    """Fills in the first move on which each cell is sure to be free, and where heads may come."""
    free_at[:], contested[:] = 0, False
    for goose in range(len(state.lengths)):
        length, head = state.lengths[goose], state.bodies[goose, 0]
        if length == 0:
            continue
        may_grow = goose != seat and food_distance(state, head) == 1
        for i in range(length):
            free_at[state.bodies[goose, i]] = length - i + may_grow
        for direction in range(4):
            if goose != seat and not rules.reverses(state, goose, direction):
                contested[torus.neighbour(head, direction, state.rows, state.columns)] = True


@njit
def room(
    state: Any, start: int, free_at: np.ndarray, contested: np.ndarray, scratch: np.ndarray
) -> int:
    """Counts the cells that can be reached from `start`, each no sooner than it is free."""
    arrival, queue = scratch[0], scratch[1]
    arrival[:] = 0
    arrival[start], queue[0], visited, found = 1, start, 0, 1
    while visited < found:
        cell = queue[visited]
        visited += 1
        for direction in range(4):
            other = torus.neighbour(cell, direction, state.rows, state.columns)
            time = arrival[cell] + 1
            if (
                not arrival[other]
                and free_at[other] <= time
                and not (contested[other] and time < 4)
            ):
                arrival[other], queue[found] = time, other
                found += 1
    return found


@njit(allocates=True)
def steer(states: np.ndarray, seats: np.ndarray, out: np.ndarray, floods: bool) -> None:
    cells = states[0].rows * states[0].columns
    free_at, contested = np.empty(cells, np.int64), np.empty(cells, np.bool_)
    scratch = np.empty((2, cells), np.int64)
    for i in range(len(states)):
        state, seat, best = states[i], seats[i], -np.inf
        survey(state, seat, free_at, contested)
        length = state.lengths[seat]
        for direction in range(4):
            if rules.reverses(state, seat, direction):
                continue
            cell = torus.neighbour(state.bodies[seat, 0], direction, state.rows, state.columns)
            score = 0.5 * chance.uniform(state) - food_distance(state, cell)
            score -= 1e4 * (free_at[cell] > 1) + 300 * contested[cell]
            if floods:
                space = room(state, cell, free_at, contested, scratch)
                score -= 1000 * max(1 - space / (length + 2), 0.0)  # A dead end.
                score += 40 * min(space / (2 * length + 4), 1.0)
            if score > best:
                best, out[i] = score, direction


@dataclasses.dataclass(frozen=True)
class Greedy(specialist.Specialist):
    """Heads for the nearest food, round bodies and the cells that other heads can reach."""

    name, game = "greedy", "hungry_geese"

    def act(self, views: interfaces.Views) -> np.ndarray:
        return self._run(steer, views, False)


@dataclasses.dataclass(frozen=True)
class FloodFill(specialist.Specialist):
    """Like `Greedy`, but first of all keeps room to move, counting on tails to make way."""

    name, game = "flood_fill", "hungry_geese"

    def act(self, views: interfaces.Views) -> np.ndarray:
        return self._run(steer, views, True)
