"""The exact values of a policy's moves in a small game of imperfect information."""

import numpy as np

from mrl import interfaces
from mrl.environments import native
from mrl.equilibria import information, policies, trees


def next_key(views: interfaces.Views, key: np.ndarray | None, action: int | None) -> np.ndarray:
    """Returns the key [1] of a seat's information set, given its previous key and action if any."""
    digests = information.digests(*views.observations[:2])
    if key is None:
        return information.key(views.seats, 0 * views.seats, digests)
    return information.key(key, np.array([action]), digests)


class MoveValues:
    """The expected return of each move at each information set, if all seats play one policy."""

    def __init__(self, tree: trees.Tree, policy: np.ndarray):
        self._sets, self._keys = tree.sets, tree.sets.keys()
        self._values = tree.action_values(policy)

    @classmethod
    def of(cls, fighter: interfaces.Fighter, game: interfaces.Game) -> "MoveValues | None":
        """Returns a fighter's values, unless it gives no probabilities or the game is too large."""
        table = native.GameTable(game)
        first = table.view(table.acting()[0], 0)
        if fighter.probabilities_after(first, None, None)[0] is None:
            return None
        if (tree := trees.if_small(game)) is None:
            return None
        policy = policies.Reader(tree.sets, table).policy(fighter)
        return None if policy is None else cls(tree, policy)

    def added_to(
        self, found: interfaces.Analysis, views: interfaces.Views, key: np.ndarray
    ) -> interfaces.Analysis | None:
        """Returns an analysis with values, or `None` if the seat's information set is unknown."""
        sets, matches = self._sets, np.flatnonzero(self._keys == key[0])
        if not len(matches):  # The earlier turns are unknown, and the observation may be enough.
            is_same = sets.digests[sets.seen] == information.digests(*views.observations[:2])[0]
            matches = np.flatnonzero(is_same & (sets.seats == views.seats[0]))
        if len(matches) != 1:
            return None
        span = slice(*sets.starts[matches[0] : matches[0] + 2])
        to_come = self._values[span] - views.scores[0]
        by_action = dict(zip(sets.actions[span].tolist(), to_come.tolist()))
        moves = [move._replace(value=by_action[move.action]) for move in found.moves]
        value = sum(by_action[move.action] * (move.probability or 0) for move in moves)
        return found._replace(value=value, moves=moves)
