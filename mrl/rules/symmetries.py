"""Testing a game's symmetries on random games, and finding those of a board."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces

_GAMES, _MOST_MOVES = 24, 200


class _Moment(NamedTuple):
    """All that shows of B games at one step."""

    rows: np.ndarray  # [B, S, D]; zeros for a seat that is not to act.
    masks: np.ndarray  # [B, S, A]
    scores: np.ndarray  # [B, S]

    def turned(self, columns: np.ndarray, actions: np.ndarray) -> "_Moment":
        return _Moment(self.rows[..., columns], self.masks[..., actions], self.scores)

    def equals(self, other: "_Moment") -> bool:
        return all(map(np.allclose, self, other))


def _moment(game: interfaces.Game, states: np.ndarray) -> _Moment:
    rows = np.zeros((len(states), game.num_seats, game.features.size), np.float32)
    places, seats = np.nonzero(game.acting(states))
    if len(places):
        rows[places, seats] = game.features.rows(states, places, seats)
    return _Moment(rows, game.legal(states), states["scores"].copy())


class Trial:
    """Random games, to be played again with every move turned.

    Attributes:
        has_chance: whether the same moves led elsewhere under other seeds.
    """

    def __init__(self, game: interfaces.Game):
        self._game, self._moves = game, list[np.ndarray]()
        states, rng = game.start(range(_GAMES)), np.random.default_rng(0)
        self._moments = [_moment(game, states)]
        while len(self._moves) < _MOST_MOVES and not states["over"].all():
            self._moves.append(game.random_moves(states, rng))
            game.step(states, self._moves[-1])
            self._moments.append(_moment(game, states))
        self._certain = self._agreement(np.arange(game.features.size), np.arange(game.num_actions))
        self.has_chance = self._certain < len(self._moments)

    def turned(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Returns the rows [N, D] of the games and of the turned ones, if those are games too."""
        theirs = []
        for ours, moment in zip(self._moments, self._replayed(actions)):
            if not moment.equals(_Moment(moment.rows, ours.masks[..., actions], ours.scores)):
                return None
            theirs.append(moment.rows[moment.masks.any(-1)])
        return np.vstack([x.rows[x.masks.any(-1)] for x in self._moments]), np.vstack(theirs)

    def refutation(self, columns: np.ndarray, actions: np.ndarray) -> str | None:
        """Says how a symmetry fails, if it can be seen to.

        Turned games are compared up to the first chance, unless the turn changes the start. Beyond
        that, a turned board must have the turned moves wherever it happens to be met.
        """
        if 0 < (steps := self._agreement(columns, actions)) < self._certain:
            return f"the turned moves do not lead to the turned position by move {steps}"
        cells, met = math.prod(self._game.features.board), dict[bytes, set[bytes]]()
        rows, masks, _ = map(np.concatenate, zip(*self._moments))
        rows, masks = rows[masks.any(-1)], masks[masks.any(-1)]
        for row, mask in zip(rows, masks):
            met.setdefault(row[:cells].tobytes(), set()).add(mask.tobytes())
        if all(len(each) == 1 for each in met.values()):
            for row, mask in zip(rows[:, columns[:cells]], masks[:, actions]):
                if mask.tobytes() not in met.get(row.tobytes(), [mask.tobytes()]):
                    return "a turned observation has other legal actions than the turned ones"
        return None

    def _agreement(self, columns: np.ndarray, actions: np.ndarray) -> int:
        """Returns for how many moments the turned games are the games, turned."""
        pairs = enumerate(zip(self._moments, self._replayed(actions)))
        differing = (n for n, (ours, its) in pairs if not its.equals(ours.turned(columns, actions)))
        return next(differing, len(self._moments))

    def _replayed(self, actions: np.ndarray) -> Iterator[_Moment]:
        """Plays the games with every move turned, and with other seeds."""
        game, turned = self._game, np.argsort(actions)
        yield _moment(game, states := game.start(range(_GAMES, 2 * _GAMES)))
        for joint in self._moves:
            game.step(states, turned[joint])
            yield _moment(game, states)


def of(game: interfaces.Game) -> interfaces.Symmetries:
    """Returns those that a game gives; if none, the turns and flips that random games confirm."""
    given = game.features.symmetries()
    if len(given.columns) > 1 or not isinstance(game.features, interfaces.MaskedFeatures):
        return given
    found = list(_confirmed(game))
    return interfaces.MaskedFeatures(game, lambda observation, policy: found).symmetries()


def _confirmed(game: interfaces.Game) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields orders of the observation and of the actions. A turn may also swap whole planes."""
    guesses = list(_board_turns(game.features.board, game.num_actions))
    if not guesses or (trial := Trial(game)).has_chance:
        return
    for planes, cells, actions in guesses:
        if (rows := trial.turned(actions)) is None:
            continue
        unused, order = list(planes[:, cells]), np.empty(planes.size, int)
        for plane in planes:
            fits = [np.array_equal(rows[0][:, each], rows[1][:, plane]) for each in unused]
            if not any(fits):
                break
            order[plane] = unused.pop(fits.index(True))
        if not unused:
            yield order, actions


def _board_turns(shape: tuple[int, ...], num_actions: int) -> Iterator[tuple[Any, Any, Any]]:
    """Takes an observation for a board whose cells (and a pass), or whose columns, are the actions.

    Yields the places [P, cells] of its planes, with each order of the cells and of the actions.
    """
    places, side = np.arange(math.prod(shape)), math.isqrt(num_actions)
    for rows, columns in sorted({(side, side), *itertools.pairwise(shape)}):
        if min(rows, columns) < 2 or len(places) % (count := rows * columns):
            continue
        grid, turns = np.arange(count).reshape(rows, columns), []
        if num_actions == columns:
            turns.append((grid[:, ::-1].ravel(), np.arange(columns)[::-1]))
        for k in range(1, 8) if 0 <= num_actions - count < 2 else ():
            if (turned := np.rot90(grid[:: 1 if k < 4 else -1], k)).shape == grid.shape:
                turns.append(
                    (turned.ravel(), np.append(turned, range(count, num_actions)).astype(int))
                )
        for planes in places.reshape(-1, count), places.reshape(count, -1).T:
            yield from ((planes, *turn) for turn in turns)
