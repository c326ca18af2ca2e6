"""The network's input for a game state in self-play, and the symmetries of that input."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mrl.base import errors

if TYPE_CHECKING:
    from mrl.interfaces.game import Game

#: Yields an observation and a policy transformed by each symmetry, like `Rules.symmetries`.
SymmetryFn = Callable[[np.ndarray, np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]]

_MAX_MASK_SIZE = 512


class Symmetries(NamedTuple):
    """The G symmetries of a game, as permutations of features and actions.

    The first symmetry is the identity.

    Attributes:
        columns: Permutations of the D features, shape [G, D]. Symmetry `g` maps a feature vector
            `row` to `row[columns[g]]`.
        actions: Permutations of the A actions, shape [G, A]. Symmetry `g` maps a policy to
            `policy[actions[g]]`.
    """

    columns: np.ndarray
    actions: np.ndarray


class Features:
    """Encodes what one seat sees as a flat feature vector (a *row*) for a network.

    A row holds a flattened board, followed by any other numbers. This base class uses the
    observation as the board. A game's subclass may add features that are easy to compute from the
    rules and hard for a small network to learn.

    Attributes:
        game: The game whose states are encoded.
        board: The shape of the leading part of a row. A convolution can read it if it is [H, W, C].
        size: The length of a row, D.
    """

    def __init__(self, game: "Game", board: tuple[int, ...] | None = None, extras: int = 0):
        """Sets the layout of a row.

        Args:
            game: The game whose states are encoded.
            board: The shape of the leading part of a row. The default is the observation's shape.
            extras: The number of features that follow the board.
        """
        self.game = game
        self.board = board or game.observation_spec.shape
        self.size = math.prod(self.board) + extras

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Returns the rows of K pairs of a state and a seat, float32 [K, D].

        The search of a compiled game calls this method. The arguments are not validated.

        Args:
            states: The game's states, shape [B].
            places: Indices into `states`, shape [K].
            seats: The observing seat for each index, shape [K].
        """
        out = np.zeros((len(places), *self.board), self.game.observation_spec.dtype)
        self.game.kernels.observe_at(states, places, seats, out)
        return out.reshape(len(out), -1).astype(np.float32, copy=False)

    def compose(self, observations: np.ndarray, masks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Builds the same rows as `rows` from observations instead of states, float32 [K, D].

        The search of a game written in Python calls this method.

        Args:
            observations: The observations, shape [K, ...].
            masks: The legal actions of the observing seats, bool [K, A].
            seats: The observing seats, shape [K].
        """
        return observations.reshape(len(seats), -1).astype(np.float32, copy=False)

    def symmetries(self) -> Symmetries:
        """Returns the symmetries of a row. The base class returns only the identity."""
        return self._turned([(lambda board: board, np.arange(self.game.num_actions))])

    def _turned(self, turns: Sequence[tuple[Callable[[Any], Any], Any]]) -> Symmetries:
        """Builds `Symmetries` from pairs of a board transformation and an action permutation."""
        places = np.arange(self.size)
        board, extras = np.split(places, [math.prod(self.board)])
        columns = [np.append(turn(board.reshape(self.board)), extras) for turn, _ in turns]
        return Symmetries(np.array(columns), np.array([actions for _, actions in turns]))


class _FeaturesWithMasks(Features):
    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        masks = self.game.legal(states.take(places), seats)
        return self.compose(super().rows(states, places, seats), masks, seats)


class Observations(_FeaturesWithMasks):
    """The rows of a flattened `OLT`, on which a network trains in a one-seat environment."""

    def __init__(self, game: "Game"):
        super().__init__(game, extras=game.num_actions + 1)

    def compose(self, observations: np.ndarray, masks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        parts = observations.reshape(len(seats), -1), masks, np.zeros((len(seats), 1))
        return np.concatenate(parts, 1, dtype=np.float32)


class MaskedFeatures(_FeaturesWithMasks):
    """Features that join the observation, the legal-action mask and a one-hot seat.

    Games written in Python use these features. The mask is left out if there are over 512 actions.
    """

    def __init__(self, game: "Game", symmetries: SymmetryFn = lambda observation, policy: ()):
        """Sets the layout of a row.

        Args:
            game: The game whose states are encoded.
            symmetries: A function with the contract of `Rules.symmetries`. The default yields none.
        """
        self._mask_size = game.num_actions if game.num_actions <= _MAX_MASK_SIZE else 0
        super().__init__(game, extras=self._mask_size + game.num_seats)
        self._transforms, self._one_hot = (symmetries, np.eye(game.num_seats, dtype=np.float32))

    def compose(self, observations: np.ndarray, masks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        flat = observations.reshape(len(seats), -1)
        parts = flat, masks[:, : self._mask_size], self._one_hot[seats]
        return np.concatenate(parts, 1, dtype=np.float32)

    def symmetries(self) -> Symmetries:
        cells, actions = np.arange(math.prod(self.board)), np.arange(self.game.num_actions)
        pairs = [(cells, actions)]
        for number, pair in enumerate(self._transforms(cells.reshape(self.board), actions.copy())):
            board, policy = map(np.ravel, pair)
            if not all(map(np.array_equal, (np.sort(board), np.sort(policy)), pairs[0])):
                raise errors.RulesError(
                    f"symmetry {number} of {self.game.name} must only rearrange the observation "
                    "and the policy, with every number once"
                )
            pairs.append((board.astype(int), policy.astype(int)))
        seats = np.arange(self.size - self.game.num_seats, self.size)
        orders = {
            (*board, *(len(cells) + policy[: self._mask_size]), *seats): policy
            for board, policy in pairs
        }
        return Symmetries(np.array(list(orders)), np.array(list(orders.values())))
