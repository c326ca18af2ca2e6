"""The cached evaluation of a game's search leaves by a network.

A *request* is a pair of a leaf and a seat whose evaluation is needed, as marked in `Leaves.asks`. V
is the number of values that the network returns for a request: 1 or S.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mrl.base import errors
from mrl.inference import frozen
from mrl.interfaces import features as features_lib
from mrl.kernels import jit
from mrl.kernels.jit import njit
from mrl.rules import survey
from mrl.search.expanders import base

#: Takes rows of features, float32 [K, D]; returns logits [K, A] and values [K, 1] or [K, S].
RowNetwork = Callable[[np.ndarray], Sequence[np.ndarray]]

_CACHE_FLOATS = 1 << 24  # The limit on cache entries times the number of actions.


@njit
def list_asks(leaves: np.ndarray, asks: np.ndarray, out: np.ndarray) -> int:
    """Writes each request's leaf index, node and seat into `out` [3, K * S]; returns the count."""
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
    """Looks up K feature rows in the cache, and returns the number of misses.

    `words` are the rows' bits. The function writes each row's hash to `hashes`, the cached outputs
    to `out` [K, A + V], and the indices of the rows that are not cached to `misses`. The hash is a
    sum of random multiples (Carter and Wegman 1979).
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
    """Writes the outputs of the missed rows into the cache, replacing any entry in their slots."""
    for k in misses:
        slot = (hashes[k] >> np.uint64(32)) % np.uint64(len(keys))
        keys[slot] = hashes[k]
        for j in range(out.shape[1]):
            table[slot, j] = out[k, j]


@njit
def spread(
    logits: np.ndarray,
    estimates: np.ndarray,
    asks: np.ndarray,
    temperature: float,
    rivalry: tuple[float, float],
    masks: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
) -> None:
    """Converts each request's logits [A] and value estimates [V] to its leaf's priors and values.

    The priors are not normalised. The estimates start with the requested seat and continue in seat
    order. If seats take turns and V = 1, each other seat gets the value
    `rivalry[0] * estimate + rivalry[1]`.
    """
    width, seats, sharpness = logits.shape[1], values.shape[1], np.float32(1 / temperature)
    takes_turns = masks.shape[1] == width
    for i in range(len(logits)):
        k, seat = asks[0, i], asks[2, i]
        first, top = 0 if takes_turns else seat * width, np.float32(-np.inf)
        for action in range(width):
            if masks[k, first + action]:
                top = max(top, logits[i, action])
        for action in range(width):
            if masks[k, first + action]:
                priors[k, first + action] = np.exp((logits[i, action] - top) * sharpness)
        values[k, seat] = estimates[i, 0]
        for later in range(1, seats if takes_turns else 0):
            own = rivalry[0] * estimates[i, 0] + rivalry[1]
            if estimates.shape[1] > 1:
                own = estimates[i, later]
            values[k, seat + later if seat + later < seats else seat + later - seats] = own


class NetworkEvaluator:
    """Evaluates leaves by passing their features to a network, with an optional cache.

    The cache takes the place of reusing a subtree at the next move, since what reuse saves is the
    evaluations. The network's weights must not change while the guide is in use.

    Attributes:
        asked: The number of feature rows whose evaluation was requested.
        evaluated: The number of feature rows that were passed to the network.
    """

    def __init__(
        self, features: features_lib.Features, network: RowNetwork, cache_size: int = 0
    ) -> None:
        self._features, self._network, self._game = features, network, features.game
        cache_size *= jit.COMPILED  # Hashing in Python would cost more than the network.
        self._keys = np.zeros(min(cache_size, _CACHE_FLOATS // self._game.num_actions), np.uint64)
        self._table = np.zeros((0, 0), np.float32)  # The first output sets its width.
        self._factors = np.random.default_rng(0).integers(2**64, size=features.size, dtype="u8")
        self.asked = self.evaluated = 0

    def evaluate(
        self, expander: base.GameExpander, temperature: float, leaves: base.Leaves
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the leaves' priors [K, M * A], from logits / `temperature`, and values [K, S]."""
        priors, values = np.zeros(leaves.masks.shape, np.float32), np.zeros(leaves.asks.shape)
        asks = np.empty((3, leaves.asks.size), np.int64)
        if count := list_asks(leaves.nodes, leaves.asks, asks):
            rows = expander.rows(self._features, leaves, asks[:, :count])
            width = self._game.num_actions
            answers = self._answers(rows)
            logits, estimates = answers[:, :width], answers[:, width:]
            rivalry = survey.rivalry(self._game) if estimates.shape[1] == 1 else (0.0, 0.0)
            spread(logits, estimates, asks, temperature, rivalry, leaves.masks, priors, values)
            expander.balance(leaves, values)
        return priors, values

    def policies(self, states: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Returns the network's own policy [B, A] for `seats` [B] in `states` [B]."""
        rows = self._features.rows(states, np.arange(len(states)), seats)
        logits = self._answers(rows)[:, : self._game.num_actions]
        return frozen.masked_softmax(logits, self._game.legal(states, seats))

    def _answers(self, rows: np.ndarray) -> np.ndarray:
        """Returns each row's logits followed by its values, [K, A + V], using the cache."""
        self.asked += len(rows)
        if len(self._keys) == 0:
            return self._infer(rows)
        if len(self._table) == 0:
            self._table = np.zeros((len(self._keys), self._infer(rows[:1]).shape[1]), np.float32)
        out = np.empty((len(rows), self._table.shape[1]), np.float32)
        hashes, misses = np.empty(len(rows), np.uint64), np.empty(len(rows), np.int64)
        cache = self._keys, self._table, hashes
        if count := look_up(rows.view(np.uint32), self._factors, *cache, misses, out):
            misses = misses[:count]
            out[misses] = self._infer(rows.take(misses, 0))
            store(*cache, misses, out)
        return out

    def _infer(self, rows: np.ndarray) -> np.ndarray:
        count, game = len(rows), self._game
        self.evaluated += count
        logits, values = map(np.asarray, self._network(rows))
        sizes = count, count * game.num_seats
        if logits.shape != (count, game.num_actions) or values.size not in sizes:
            raise errors.UsageError(
                f"the network must return {game.num_actions} logits for each row, and one value "
                "or one for each seat"
            )
        return np.concatenate([logits, values.reshape(count, -1)], 1, dtype=np.float32)
