"""What a network is shown of a state in self-play, and the symmetries of that."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors

#: Yields an observation and a policy as they are under each symmetry.
Turning = Callable[[np.ndarray, np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]]

_MOST_ACTIONS_SHOWN = 512


class Symmetries(NamedTuple):
    """G ways to turn a position into an equal one. The first changes nothing.

    Attributes:
        columns: [G, D]; `row[columns[g]]` is the turned row.
        actions: [G, A]; `policy[actions[g]]` is its policy.
    """

    columns: np.ndarray
    actions: np.ndarray


class Features:
    """A flat row for one seat of a state: a board of planes, and then any other numbers.

    This base class shows the observation. A game's own may add what the rules make easy to count
    and a small network finds hard to learn.

    Attributes:
        board: the shape of the leading part, which is [H, W, C] if a convolution can read it.
        size: D, the length of a row.
    """

    def __init__(self, game: Any, board: tuple[int, ...] | None = None, extras: int = 0):
        self.game = game
        self.board = board or game.observation_spec.shape
        self.size = math.prod(self.board) + extras

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Returns float32 [K, D] for K places in `states`, each with a seat. Nothing is checked."""
        out = np.zeros((len(places), *self.board), self.game.observation_spec.dtype)
        self.game.kernels.observe_at(states, places, seats, out)
        return out.reshape(len(out), -1).astype(np.float32, copy=False)

    def compose(self, observations: np.ndarray, masks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Returns the same rows from K observations, their legal actions [K, A] and their seats.

        A game in Python is searched through this, and a compiled one through `rows`.
        """
        return observations.reshape(len(seats), -1).astype(np.float32, copy=False)

    def symmetries(self) -> Symmetries:
        """Returns the ways to turn a row. The base class knows none but to leave it alone."""
        return self._turned([(lambda board: board, np.arange(self.game.num_actions))])

    def _turned(self, turns: Sequence[tuple[Callable[[Any], Any], Any]]) -> Symmetries:
        """Takes functions that turn the board, each with its order of the actions."""
        places = np.arange(self.size)
        board, extras = np.split(places, [math.prod(self.board)])
        columns = [np.append(turn(board.reshape(self.board)), extras) for turn, _ in turns]
        return Symmetries(np.array(columns), np.array([actions for _, actions in turns]))


class _Composed(Features):
    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        masks = self.game.legal(states.take(places), seats)
        return self.compose(super().rows(states, places, seats), masks, seats)


class Observations(_Composed):
    """The rows that a network learns from in a one-seat view: those of an encoded `OLT`."""

    def __init__(self, game: Any):
        super().__init__(game, extras=game.num_actions + 1)

    def compose(self, observations: np.ndarray, masks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        parts = observations.reshape(len(seats), -1), masks, np.zeros((len(seats), 1))
        return np.concatenate(parts, 1, dtype=np.float32)


class MaskedFeatures(_Composed):
    """The observation, the legal actions (unless there are over 512) and the seat, one-hot.

    These are the features of a game in Python.
    """

    def __init__(self, game: Any, symmetries: Turning = lambda observation, policy: ()):
        """`symmetries` is as `Rules.symmetries`."""
        self._shown = game.num_actions if game.num_actions <= _MOST_ACTIONS_SHOWN else 0
        super().__init__(game, extras=self._shown + game.num_seats)
        self._turning, self._seats = symmetries, np.eye(game.num_seats, dtype=np.float32)

    def compose(self, observations: np.ndarray, masks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        parts = observations.reshape(len(seats), -1), masks[:, : self._shown], self._seats[seats]
        return np.concatenate(parts, 1, dtype=np.float32)

    def symmetries(self) -> Symmetries:
        cells, actions = np.arange(math.prod(self.board)), np.arange(self.game.num_actions)
        pairs = [(cells, actions)]
        for number, pair in enumerate(self._turning(cells.reshape(self.board), actions.copy())):
            board, policy = map(np.ravel, pair)
            if not all(map(np.array_equal, (np.sort(board), np.sort(policy)), pairs[0])):
                raise errors.RulesError(
                    f"symmetry {number} of {self.game.name} must only rearrange the observation "
                    "and the policy, with every number once"
                )
            pairs.append((board.astype(int), policy.astype(int)))
        seats = np.arange(self.size - self.game.num_seats, self.size)
        orders = {
            (*board, *(len(cells) + policy[: self._shown]), *seats): policy
            for board, policy in pairs
        }
        return Symmetries(np.array(list(orders)), np.array(list(orders.values())))
