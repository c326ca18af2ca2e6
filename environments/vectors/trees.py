"""B games in progress as nodes of an enumerated tree, which is far faster than rules in Python."""

import numpy as np

from mrl import interfaces
from mrl.environments.vectors import tables
from mrl.equilibria import trees
from mrl.kernels import chance
from mrl.kernels.jit import njit


@njit
def _follow(nodes: trees.Nodes, branch: int, seed: np.uint64) -> int:
    """Draws one of the nodes that can follow a branch."""
    left = float(seed >> np.uint64(11)) * 2.0**-53
    for node in range(nodes.children[branch], nodes.children[branch + 1]):
        left -= nodes.probabilities[node]
        if left < 0:
            break
    return node


@njit
def _play(
    nodes: trees.Nodes,
    starts: np.ndarray,
    actions: np.ndarray,
    at: np.ndarray,
    seeds: np.ndarray,
    games: np.ndarray,
    joint: np.ndarray,
) -> None:
    """Moves the nodes `at` [B] of K games by legal joint actions [K, S], or starts without any."""
    for k, game in enumerate(games):
        branch = 0
        for seat in range(joint.shape[1]):
            index = nodes.sets[at[game], seat]
            if index >= 0:
                legal = actions[starts[index] : starts[index + 1]]
                branch = branch * len(legal) + min(_rank(legal, joint[k, seat]), len(legal) - 1)
        branch += nodes.branches[at[game]] if joint.shape[1] else 0
        seeds[game] = chance.mix(seeds[game], 0)
        at[game] = _follow(nodes, branch, seeds[game])


@njit
def _rank(legal: np.ndarray, action: int) -> int:
    rank = 0
    for each in legal:
        rank += each < action
    return rank


@njit
def _mark_legal(starts: np.ndarray, actions: np.ndarray, sets: np.ndarray, out: np.ndarray) -> None:
    for k, index in enumerate(sets):
        for sequence in range(starts[index], starts[index + 1] if index >= 0 else 0):
            out[k, actions[sequence]] = 1


class TreeTables(tables.Tables):
    """Plays games for a learner that has all seats and makes only legal moves.

    It has no views for fighters, and a seat that is not to act observes zeros.
    """

    def __init__(self, table: interfaces.Table, tree: trees.Tree, size: int):
        super().__init__([table])
        self._nodes, self._sets, self._game = tree.nodes, tree.sets, tree.sets.walker.game
        self._at, self._seeds = np.zeros(size, np.int64), np.zeros(size, np.uint64)

    def start(self, games: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[games] = seeds
        self.play(games, np.zeros((len(games), 0), np.int64))

    def acting(self, games: np.ndarray) -> np.ndarray:
        return self._nodes.sets[self._at[games]] >= 0

    def put(self, joint: np.ndarray, games: np.ndarray, seats: np.ndarray, actions: object) -> None:
        joint[games, seats] = actions

    def play(self, games: np.ndarray, joint: np.ndarray) -> None:
        _play(
            self._nodes, self._sets.starts, self._sets.actions, self._at, self._seeds, games, joint
        )

    def observe(self, games: np.ndarray, seats: np.ndarray) -> interfaces.OLT:
        sets, spec = self._sets, self._game.observation_spec
        indices = self._nodes.sets[self._at[games], seats]
        seen = sets.observations[sets.seen[indices]]
        seen[indices < 0] = 0
        masks = np.zeros((len(games), self._game.num_actions), np.float32)
        _mark_legal(sets.starts, sets.actions, indices, masks)
        is_over = ~self.acting(games).any(1, keepdims=True)
        return interfaces.OLT(seen.reshape(-1, *spec.shape), masks, is_over.astype(np.float32))

    def scores(self, games: np.ndarray) -> np.ndarray:
        return self._nodes.scores[self._at[games]]

    def standings(self, games: np.ndarray) -> np.ndarray:
        return self.scores(games)

    def final_discounts(self, games: np.ndarray) -> np.ndarray:
        return np.zeros((len(games), self.num_seats), np.float32)

    def goals(self, game: int) -> None:
        return None
