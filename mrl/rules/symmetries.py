"""Tests of a game's declared symmetries on random games, and detection of board symmetries."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces

_NUM_GAMES, _MAX_MOVES = 24, 200


class _Frame(NamedTuple):
    """The features, legal actions and scores of B games at one step."""

    rows: np.ndarray  # [B, S, D]; zeros for a seat that is not to act.
    masks: np.ndarray  # [B, S, A]
    scores: np.ndarray  # [B, S]

    def permute(self, columns: np.ndarray, actions: np.ndarray) -> "_Frame":
        return _Frame(self.rows[..., columns], self.masks[..., actions], self.scores)

    def equals(self, other: "_Frame") -> bool:
        return all(map(np.allclose, self, other))


def _frame(game: interfaces.Game, states: np.ndarray) -> _Frame:
    rows = np.zeros((len(states), game.num_seats, game.features.size), np.float32)
    places, seats = np.nonzero(game.acting(states))
    if len(places):
        rows[places, seats] = game.features.rows(states, places, seats)
    return _Frame(rows, game.legal(states), states["scores"].copy())


class SymmetryTest:
    """Records random games, and tests a symmetry by replaying them with permuted actions.

    Attributes:
        has_chance: Whether the same moves gave different positions under different seeds.
    """

    def __init__(self, game: interfaces.Game):
        self._game, self._moves = game, list[np.ndarray]()
        states, rng = game.start(range(_NUM_GAMES)), np.random.default_rng(0)
        self._frames = [_frame(game, states)]
        while len(self._moves) < _MAX_MOVES and not states["over"].all():
            self._moves.append(game.random_moves(states, rng))
            game.step(states, self._moves[-1])
            self._frames.append(_frame(game, states))
        identity = np.arange(game.features.size), np.arange(game.num_actions)
        self._num_certain = self._num_matching(*identity)
        self.has_chance = self._num_certain < len(self._frames)

    def permuted_rows(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Replays the games under the permutation `actions` [A].

        Returns:
            The feature rows [N, D] of the original games and of the replayed games, or `None` if
            the legal actions or the scores show that the permutation is not a symmetry.
        """
        theirs = []
        for ours, frame in zip(self._frames, self._replay_permuted(actions)):
            if not frame.equals(_Frame(frame.rows, ours.masks[..., actions], ours.scores)):
                return None
            theirs.append(frame.rows[frame.masks.any(-1)])
        return np.vstack([x.rows[x.masks.any(-1)] for x in self._frames]), np.vstack(theirs)

    def counterexample(self, columns: np.ndarray, actions: np.ndarray) -> str | None:
        """Describes how a symmetry fails on the random games, or returns `None` if it holds.

        The permuted games are compared with the originals up to the first chance event, unless the
        symmetry changes the initial position. In addition, wherever a permuted board happens to
        occur in the random games, it must have the permuted legal actions.

        Args:
            columns: The symmetry's permutation of the features, shape [D].
            actions: The symmetry's permutation of the actions, shape [A].
        """
        if 0 < (steps := self._num_matching(columns, actions)) < self._num_certain:
            return f"the turned moves do not lead to the turned position by move {steps}"
        features, masks_by_board = self._game.features, dict[bytes, set[bytes]]()
        # The legal actions may depend on the features beside the board, unless those are the mask.
        has_mask = isinstance(features, interfaces.MaskedFeatures)
        cells = math.prod(features.board) if has_mask else features.size
        rows, masks, _ = map(np.concatenate, zip(*self._frames))
        rows, masks = rows[masks.any(-1)], masks[masks.any(-1)]
        for row, mask in zip(rows, masks):
            masks_by_board.setdefault(row[:cells].tobytes(), set()).add(mask.tobytes())
        if all(len(each) == 1 for each in masks_by_board.values()):
            for row, mask in zip(rows[:, columns[:cells]], masks[:, actions]):
                if mask.tobytes() not in masks_by_board.get(row.tobytes(), [mask.tobytes()]):
                    return "a turned observation has other legal actions than the turned ones"
        return None

    def _num_matching(self, columns: np.ndarray, actions: np.ndarray) -> int:
        """Returns for how many initial frames the replayed games equal the permuted originals."""
        for n, (original, permuted) in enumerate(zip(self._frames, self._replay_permuted(actions))):
            if not permuted.equals(original.permute(columns, actions)):
                return n
        return len(self._frames)

    def _replay_permuted(self, actions: np.ndarray) -> Iterator[_Frame]:
        """Yields the frames of the games replayed with permuted actions and different seeds."""
        game, turned = self._game, np.argsort(actions)
        yield _frame(game, states := game.start(range(_NUM_GAMES, 2 * _NUM_GAMES)))
        for joint in self._moves:
            game.step(states, turned[joint])
            yield _frame(game, states)


def of(game: interfaces.Game) -> interfaces.Symmetries:
    """Returns a game's declared symmetries, or else the board symmetries found by random play."""
    given = game.features.symmetries()
    if len(given.columns) > 1 or not isinstance(game.features, interfaces.MaskedFeatures):
        return given
    found = list(_confirmed_symmetries(game))
    return interfaces.MaskedFeatures(game, lambda observation, policy: found).symmetries()


def _confirmed_symmetries(game: interfaces.Game) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields confirmed permutations of the observation and the actions, which may swap planes."""
    candidates = list(_candidates(game.features.board, game.num_actions))
    if not candidates or (test := SymmetryTest(game)).has_chance:
        return
    for planes, cells, actions in candidates:
        if (rows := test.permuted_rows(actions)) is None:
            continue
        unused, order = list(planes[:, cells]), np.empty(planes.size, int)
        for plane in planes:
            fits = [np.array_equal(rows[0][:, each], rows[1][:, plane]) for each in unused]
            if not any(fits):
                break
            order[plane] = unused.pop(fits.index(True))
        if not unused:
            yield order, actions


def _candidates(shape: tuple[int, ...], num_actions: int) -> Iterator[tuple[Any, Any, Any]]:
    """Yields the rotations and reflections of every board that an observation might hold.

    A board qualifies if the actions are its columns, or its cells and an optional pass.

    Yields:
        The indices [P, cells] of the board's P planes in the flat observation, a permutation of the
        cells, and the matching permutation of the actions.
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
                actions = np.append(turned, range(count, num_actions)).astype(int)
                turns.append((turned.ravel(), actions))
        for planes in places.reshape(-1, count), places.reshape(count, -1).T:
            yield from ((planes, *turn) for turn in turns)
