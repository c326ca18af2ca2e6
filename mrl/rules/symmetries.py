"""Testing a game's symmetries on random games, and finding those of a board."""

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

    def confirms(self, columns: np.ndarray, actions: np.ndarray) -> bool:
        """Whether every game, turned, is a game too."""
        return not self.has_chance and self._agreement(columns, actions) == len(self._moments)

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
        """Returns for how many moments turned games, with other seeds, are the games turned."""
        game, turned = self._game, np.argsort(actions)
        states = game.start(range(_GAMES, 2 * _GAMES))
        for step, moment in enumerate(self._moments):
            if not _moment(game, states).equals(moment.turned(columns, actions)):
                return step
            if step < len(self._moves):
                game.step(states, turned[self._moves[step]])
        return len(self._moments)


def of(game: interfaces.Game) -> interfaces.Symmetries:
    """Returns those that a game gives; if none, the turns and flips that random games confirm."""
    given = game.features.symmetries()
    if len(given.columns) > 1 or not isinstance(game.features, interfaces.MaskedFeatures):
        return given
    guesses = interfaces.MaskedFeatures(game, _board_turns).symmetries()
    if len(guesses.columns) == 1:
        return given
    trial = Trial(game)
    kept = [0, *(g for g in range(1, len(guesses[0])) if trial.confirms(*(x[g] for x in guesses)))]
    return interfaces.Symmetries(guesses.columns[kept], guesses.actions[kept])


def _board_turns(observation: np.ndarray, policy: np.ndarray) -> Iterator[tuple[Any, Any]]:
    """Takes the observation for a board whose cells (and a pass), or columns, are the actions."""
    side = math.isqrt(len(policy))
    sides = {(side, side), *zip(observation.shape, observation.shape[1:])}
    for rows, columns in sorted(sides):
        if min(rows, columns) < 2 or observation.size % (rows * columns):
            continue
        cells = rows * columns
        for shape, axes in ((-1, rows, columns), (1, 2)), ((rows, columns, -1), (0, 1)):
            board = observation.reshape(shape)
            if len(policy) == columns:
                yield np.flip(board, axes[1]), policy[::-1]
            for k in (
                range(0, 8, 1 if rows == columns else 2) if 0 <= len(policy) - cells < 2 else ()
            ):
                grid = policy[:cells].reshape(rows, columns)
                flipped = (np.flip(board, axes[0]), grid[::-1]) if k >= 4 else (board, grid)
                moves = np.append(np.rot90(flipped[1], k), policy[cells:])
                yield np.rot90(flipped[0], k, axes), moves
