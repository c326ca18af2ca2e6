"""The Hungry Geese feature set `digest`: a compact summary of a state for small networks.

It has a window around the goose's head, and flood-fill statistics for each move and each goose. A
goose's *room* is the set of cells that it could reach if the other geese only vacated cells. Its
*territory* is the part of its room that it reaches before any other goose.

Shapes: S is the number of seats, and T is `floods.HORIZON`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.hungry_geese import features as prospects
from mrl.environments.games.hungry_geese import floods, rules
from mrl.environments.games.hungry_geese.floods import HORIZON, Grid
from mrl.kernels.jit import njit

if TYPE_CHECKING:
    from mrl import interfaces

SIDE = 5  # The side length of the window around the head.
# The planes of the window:
#   OWN_STAY, OTHERS_STAY: the moves until a cell of this goose, or of another, becomes free.
#   HEADS: the other geese's heads.
#   THREAT: how soon another goose can reach the cell.
OWN_STAY, OTHERS_STAY, HEADS, THREAT, PLANES = range(5)
# The features of a move begin with two flood fills, of its ROOM and of its TERRITORY. Each has:
#   DIRECT: the number of cells reached by shortest paths. SHARE relates it to the goose's length.
#   CLOSE, AREA: the number of cells reached after three moves, and at the horizon.
#   LIFE: the length of the longest path that does not cross itself.
#   NEAR_OWN, NEAR_OTHER, NEAR_FOOD: how close the goose's body, another goose and food are.
#   MEALS: the amount of food reached.
DIRECT, SHARE, CLOSE, AREA, LIFE, NEAR_OWN, NEAR_OTHER, NEAR_FOOD, MEALS, PER_FLOOD = range(10)
ROOM, TERRITORY = 0, PER_FLOOD
# The features of the move's destination follow:
#   SENSIBLE: whether the move avoids certain death.
#   MEETS_LONGER, MEETS_OTHER: whether a longer goose, or one that is not longer, can move there.
#   HAZARD: the expected number of geese that move there if they choose at random.
#   TAIL: whether the cell holds a tail that stays if its goose eats.
#   EATS, FOOD_GAP: whether the cell has food, and its distance to the nearest food.
SENSIBLE, MEETS_LONGER, MEETS_OTHER, HAZARD, TAIL, EATS, FOOD_GAP = range(18, 25)
# Last comes the move's shortfall from the goose's best move, in territory SHARE and in FOOD_GAP.
LESS_SHARE, MORE_GAP, PER_MOVE = range(25, 28)
# The seat's goose is summarised first, and then the others from the longest down. A summary
# begins with the maximum of each of these features over the goose's moves.
_BEST = (LIFE, AREA, NEAR_OWN, NEAR_FOOD, *(TERRITORY + each for each in range(CLOSE, PER_FLOOD)))
# The summary continues with:
#   MOVES, SAFE_MOVES: the number of sensible moves, and of those with no risk of a collision.
#   NEAR: how close the goose's head is to the seat's.
#   LEADS: the seat's lead in length over the goose, on four scales.
MOVES, SAFE_MOVES, NEAR, LEADS, PER_GOOSE = *range(len(_BEST), len(_BEST) + 4), len(_BEST) + 7
GEESE, WAY = 4, 8  # The number of geese summarised, and the longest path that LIFE considers.
PER_STATE = prospects.PER_STATE + 3  # Adds the number of living opponents, one-hot.


@njit
def _nearness(moves: int) -> float:
    return 2 / (moves + 1) if moves else 0.0


@njit
def _explore(
    grid: Grid,
    start: floods.Cells,
    length: int,
    allowed: np.ndarray,
    room: np.ndarray,
    goals: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Flood-fills from `start` through `allowed` [T, 2], and writes `out` [PER_FLOOD].

    `goals` [3, 2] holds the cells of the goose's body, of the other geese and of the food.
    """
    reached, cells = work[0], floods.direct(grid, start, allowed)
    life = floods.roam(grid, start, allowed, reached)
    upper, lower = reached[-1, 0], reached[-1, 1]
    out[DIRECT], out[SHARE] = cells / 32, min(cells / (2 * length + 4), 1.0)
    out[CLOSE] = floods.size((reached[2, 0], reached[2, 1])) / 8
    out[AREA] = floods.size((upper, lower)) / 32
    out[LIFE] = floods.longest(grid, room, reached, min(life, WAY), work[1], work[2]) / WAY
    for goal in range(3):
        out[NEAR_OWN + goal] = _nearness(floods.arrival(reached, goals[goal]))
    out[MEALS] = floods.size((upper & goals[2, 0], lower & goals[2, 1])) / 2


@njit
def weigh_moves(
    state: Any, grid: Grid, chart: Any, seat: int, work: np.ndarray, out: np.ndarray
) -> None:
    """Writes the features of a goose's moves to `out` [4, PER_MOVE], using `work` [6, T, 2]."""
    room, territory, goals, length = work[3], work[4], work[5], state.lengths[seat]
    out[:], has_eaten, share, gap = 0, -1, 0.0, np.inf
    for word in range(2):
        goals[0, word], goals[1, word], goals[2, word] = (
            chart.bodies[seat, word],
            0,
            chart.food[word],
        )
        for goose in range(len(state.lengths)):
            goals[1, word] |= 0 if goose == seat else chart.bodies[goose, word]
    for direction in range(4):
        move, cell = out[direction], chart.ahead[seat, direction]
        if cell < 0:
            continue
        start = floods.single(grid, cell)
        eats = floods.meets(start, chart.food)
        if int(eats) != has_eaten:
            floods.allow(chart, seat, eats, room, territory)
            has_eaten = int(eats)
        move[SENSIBLE], move[TAIL], move[EATS] = 1, not floods.meets(start, room[0]), eats
        move[FOOD_GAP] = rules.food_distance(state, cell) / 8
        for goose in range(len(state.lengths)):
            if goose != seat and floods.meets(start, chart.claims[goose, 0]):
                move[MEETS_LONGER if state.lengths[goose] > length else MEETS_OTHER] = 1
                move[HAZARD] += 1 / chart.choices[goose]
        _explore(grid, start, length, room, room, goals, work, move[ROOM:])
        _explore(grid, start, length, territory, room, goals, work, move[TERRITORY:])
        share, gap = max(share, move[TERRITORY + SHARE]), min(gap, move[FOOD_GAP])
    for move in out:
        if move[SENSIBLE]:
            move[LESS_SHARE] = min(8 * (share - move[TERRITORY + SHARE]), 1.0)
            move[MORE_GAP] = 4 * (move[FOOD_GAP] - gap)


@njit
def sum_up_goose(state: Any, seat: int, goose: int, moves: np.ndarray, out: np.ndarray) -> None:
    """Summarises the features of a goose's `moves` in the zeroed `out` [PER_GOOSE]."""
    for move in moves:
        for place in range(len(_BEST)):
            out[place] = max(out[place], move[_BEST[place]])
        out[MOVES] += move[SENSIBLE] / 2
        out[SAFE_MOVES] += move[SENSIBLE] * (move[HAZARD] + move[TAIL] == 0) / 2
    lead, left = state.lengths[seat] - state.lengths[goose], state.max_moves - state.step
    heads = state.bodies[seat, 0], state.bodies[goose, 0]
    out[NEAR] = 2 / (1 + torus.distance(heads[0], heads[1], state.rows, state.columns))
    out[LEADS], out[LEADS + 1] = min(max(lead, -1), 1), min(max(lead, -3), 3) / 3
    out[LEADS + 2] = min(max(lead, -12), 12) / 6
    out[LEADS + 3] = min(max(lead / np.sqrt(left + 1.0), -1.0), 1.0) * 2


@njit
def draw_window(
    state: Any,
    grid: Grid,
    chart: Any,
    seat: int,
    stay: np.ndarray,
    sets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes the window around a seat's head to the zeroed `out` [SIDE, SIDE, PLANES].

    `stay` has the number of moves until each cell is free, and `sets` is scratch.
    """
    sets[:4] = 0  # Where the others can be after one to three moves, and their heads.
    for goose in range(len(state.lengths)):
        if goose != seat and state.lengths[goose]:
            floods.add(floods.single(grid, state.bodies[goose, 0]), sets[3])
            for time in range(3):
                floods.add((chart.claims[goose, time, 0], chart.claims[goose, time, 1]), sets[time])
    row, column = divmod(np.int64(state.bodies[seat, 0]), state.columns)
    row, column = (row - SIDE // 2) % state.rows, (column - SIDE // 2) % state.columns
    for down in range(SIDE):
        across = column
        for right in range(SIDE):
            planes, cell = out[down, right], row * state.columns + across
            bit, wait = floods.single(grid, cell), (stay[cell] > 0) * 0.5 + min(stay[cell], 8) / 8
            planes[OWN_STAY] = wait * floods.meets(bit, chart.bodies[seat])
            planes[OTHERS_STAY], planes[HEADS] = wait - planes[OWN_STAY], floods.meets(bit, sets[3])
            for time in range(3):
                planes[THREAT] += floods.meets(bit, sets[time]) / 4
            across = across + 1 if across + 1 < state.columns else 0
        row = row + 1 if row + 1 < state.rows else 0


@njit(allocates=True)
def show(
    states: np.ndarray,
    places: np.ndarray,
    seats: np.ndarray,
    charts: np.ndarray,
    windows: np.ndarray,
    moves: np.ndarray,
    geese: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Writes the features of K (state index, seat) pairs to the four zeroed output arrays.

    Consecutive pairs with the same state share its flood fills.
    """
    chart, count, grid = charts[0], len(states[0].lengths), floods.grid_of(states[0])
    work, stay = np.empty((6, HORIZON, 2), np.int64), np.empty(len(states[0].crowd), np.int64)
    weighed, order = np.empty((count, 4, PER_MOVE), np.float32), np.empty(count, np.int64)
    for k in range(len(places)):
        state, seat = states[places[k]], seats[k]
        if k == 0 or places[k] != places[k - 1]:
            floods.chart(state, grid, chart)
            stay[:] = 0
            for goose in range(count):
                weigh_moves(state, grid, chart, goose, work, weighed[goose])
                length, rank = state.lengths[goose], 0
                for i in range(length):
                    stay[state.bodies[goose, i]] = length - i
                for other in range(count):
                    rank += state.lengths[other] + (other < goose) > length
                order[rank] = goose
        if state.lengths[seat] == 0:
            continue
        draw_window(state, grid, chart, seat, stay, work[0], windows[k])
        for direction in range(4):
            for i in range(PER_MOVE):
                moves[k, direction, i] = weighed[seat, direction, i]
        sum_up_goose(state, seat, seat, weighed[seat], geese[k, 0])
        rivals = 0
        for rival in order:
            if rival != seat and state.lengths[rival] and rivals + 1 < GEESE:
                rivals += 1
                sum_up_goose(state, seat, int(rival), weighed[rival], geese[k, rivals])
        prospects.sum_up(state, seat, sums[k])
        sums[k, prospects.PER_STATE + max(rivals - 1, 0)] = 1


class Digest(prospects.HeadCentredFeatures):
    """A window around the head, and features of the four moves, each goose and the whole state."""

    def __init__(self, game: "interfaces.Game"):
        sizes = SIDE * SIDE * PLANES, 4 * PER_MOVE, GEESE * PER_GOOSE, PER_STATE
        super().__init__(game, (SIDE, SIDE, PLANES), extras=sum(sizes[1:]))
        ends = np.cumsum(sizes).tolist()
        self._parts = list(map(slice, [0, *ends], ends))
        self._moves, self._chart = self._parts[1], floods.chart_dtype(game.num_seats)

    def parts(self, rows: np.ndarray) -> list[np.ndarray]:
        """Splits features [K, D] into views of their four parts.

        Returns:
            The windows [K, SIDE, SIDE, PLANES], the moves [K, 4, PER_MOVE], the geese [K, GEESE,
            PER_GOOSE] and the state's features [K, PER_STATE].
        """
        shapes = self.board, (4, PER_MOVE), (GEESE, PER_GOOSE), (PER_STATE,)
        return [rows[:, at].reshape(len(rows), *shape) for at, shape in zip(self._parts, shapes)]

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        out = np.zeros((len(places), self.size), np.float32)
        if len(places):
            show(states, places, seats, np.empty(1, self._chart), *self.parts(out))
        return out
