"""A network's evaluation of a native game's leaves, with a cache in front of it."""

from collections.abc import Callable, Sequence

import numpy as np

from mrl import errors
from mrl.interfaces import features as features_lib
from mrl.kernels import jit
from mrl.kernels.jit import njit
from mrl.search import forest as forest_lib
from mrl.search import games

#: Takes rows of features, float32 [K, D]; returns logits [K, A] and values [K, 1].
RowNetwork = Callable[[np.ndarray], Sequence[np.ndarray]]


@njit
def list_asks(leaves: np.ndarray, asks: np.ndarray, out: np.ndarray) -> int:
    """Fills the rows of `out` [3, K * S] with each ask's leaf number, node and seat."""
    count = 0
    for k in range(len(leaves)):
        for seat in range(asks.shape[1]):
            if asks[k, seat]:
                out[0, count], out[1, count], out[2, count] = k, leaves[k], seat
                count += 1
    return count


@njit
def look_up(
    words: np.ndarray,
    factors: np.ndarray,
    keys: np.ndarray,
    table: np.ndarray,
    hashes: np.ndarray,
    misses: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fills `out` [K, A + 1] for the rows that the table has, and lists and counts the others.

    `words` are the rows' bits. The hash is a sum of random multiples (Carter and Wegman 1979).
    """
    count = 0
    for k in range(len(words)):
        key = np.uint64(1)
        for i in range(len(factors)):
            word = np.uint64(words[k, i])
            key += (word ^ (word >> np.uint64(23))) * factors[i]  # A float's low bits are often 0.
        hashes[k] = key
    for k in range(len(words)):
        slot = (hashes[k] >> np.uint64(32)) % np.uint64(len(keys))
        misses[count] = k
        count += int(keys[slot] != hashes[k])
        for j in range(out.shape[1]):
            out[k, j] = table[slot, j]
    return count


@njit
def store(
    keys: np.ndarray, table: np.ndarray, hashes: np.ndarray, misses: np.ndarray, out: np.ndarray
) -> None:
    for k in misses:
        slot = (hashes[k] >> np.uint64(32)) % np.uint64(len(keys))
        keys[slot] = hashes[k]
        for j in range(out.shape[1]):
            table[slot, j] = out[k, j]


@njit
def spread(
    answers: np.ndarray,
    owners: np.ndarray,
    seats: np.ndarray,
    temperature: float,
    masks: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
) -> None:
    """Turns each ask's logits and value into its leaf's priors, not normalised, and values.

    Where seats take turns, the others share the opposite of the mover's value.
    """
    width = answers.shape[1] - 1
    takes_turns = masks.shape[1] == width
    for i in range(len(answers)):
        k, first, top = owners[i], 0 if takes_turns else seats[i] * width, -np.inf
        for action in range(width):
            if masks[k, first + action]:
                top = max(top, answers[i, action])
        for action in range(width):
            if masks[k, first + action]:
                gap = np.float32((answers[i, action] - top) / temperature)
                priors[k, first + action] = np.exp(gap)
        for seat in range(values.shape[1] if takes_turns and values.shape[1] > 1 else 0):
            values[k, seat] = -answers[i, width] / (values.shape[1] - 1)
        values[k, seats[i]] = answers[i, width]


class Guide:
    """Shows a network the features of leaves.

    The cache also does the work of keeping a tree for the next move: what a kept subtree would
    save is its evaluations. The network's weights must not change while the guide is in use.

    Attributes:
        asked, evaluated: how many rows were wanted, and how many of them reached the network.
    """

    def __init__(
        self, features: features_lib.Features, network: RowNetwork, cache_size: int = 0
    ) -> None:
        self._features = features
        self._network = network
        self._width = features.game.num_actions + 1
        cache_size *= jit.COMPILED  # Hashing in Python would cost more than the network.
        self._keys = np.zeros(cache_size, np.uint64)
        self._table = np.zeros((cache_size, self._width), np.float32)
        self._factors = np.random.default_rng(0).integers(2**64, size=features.size, dtype="u8")
        self.asked = self.evaluated = 0

    def evaluate(
        self, expander: games.GameExpander, temperature: float, leaves: forest_lib.Leaves
    ) -> tuple[np.ndarray, np.ndarray]:
        priors, values = np.zeros(leaves.masks.shape, np.float32), np.zeros(leaves.asks.shape)
        asks = np.empty((3, leaves.asks.size), np.int64)
        if count := list_asks(leaves.nodes, leaves.asks, asks):
            owners, nodes, seats = asks[0, :count], asks[1, :count], asks[2, :count]
            answers = self._answers(self._features.rows(expander.states, nodes, seats))
            spread(answers, owners, seats, temperature, leaves.masks, priors, values)
            expander.balance(leaves, values)
        return priors, values

    def _answers(self, rows: np.ndarray) -> np.ndarray:
        self.asked += len(rows)
        if len(self._keys) == 0:
            return self._ask(rows)
        out = np.empty((len(rows), self._width), np.float32)
        hashes, misses = np.empty(len(rows), np.uint64), np.empty(len(rows), np.int64)
        cache = self._keys, self._table, hashes
        if count := look_up(rows.view(np.uint32), self._factors, *cache, misses, out):
            misses = misses[:count]
            out[misses] = self._ask(rows.take(misses, 0))
            store(*cache, misses, out)
        return out

    def _ask(self, rows: np.ndarray) -> np.ndarray:
        self.evaluated += len(rows)
        logits, values = self._network(rows)
        if np.shape(logits) != (len(rows), self._width - 1) or np.size(values) != len(rows):
            raise errors.UsageError(
                f"the network must return {self._width - 1} logits and one value for each row"
            )
        return np.concatenate([logits, np.reshape(values, (-1, 1))], 1, dtype=np.float32)
