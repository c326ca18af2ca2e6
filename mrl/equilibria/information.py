"""Information sets under perfect recall.

An *information set* is one turn of a seat, together with all that the seat knows then: its
observations and legal actions at this turn and its earlier ones, and the actions that it took. A
*sequence* is an information set followed by one of its actions. Each of the S seats also has an
empty sequence, whose index is the seat.

Shapes: I information sets, Q sequences, and O distinct observations of D numbers.
"""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import seeding
from mrl.equilibria import walking


def digest(observation: bytes, legal: Sequence[int] | np.ndarray) -> int:
    """Returns a 64-bit hash of an observation's float32 bytes and of the legal actions.

    Stored strategies depend on this function and on `key`.
    """
    content = observation + np.asarray(legal, "<i8").tobytes()
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")


def digests(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Returns the `digest` of each of B observations with its mask [B, A], as uint64 [B]."""
    rows = np.asarray(observations, np.float32).reshape(len(masks), -1) + 0
    pairs = zip(rows, masks)
    return np.array([digest(row.tobytes(), mask.nonzero()[0]) for row, mask in pairs], np.uint64)


def key(previous: Any, action: Any, seen: Any) -> Any:
    """Returns the 64-bit name of an information set, or those of arrays of them.

    Args:
        previous: The key of the seat's previous information set; at its first turn, the seat.
        action: The action that the seat took there; at its first turn, 0.
        seen: The `digest` of the present turn.
    """
    if isinstance(seen, np.ndarray):
        return seeding.derive_each(seeding.derive_each(previous, action), seen)
    return seeding.derive(previous, int(action), seen)


def spans(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns all sequences of some information sets: the index into `chosen`, and the sequence."""
    counts = starts[chosen + 1] - starts[chosen]
    rows = np.arange(len(chosen)).repeat(counts)
    return rows, np.arange(len(rows)) + (starts[chosen + 1] - counts.cumsum())[rows]


@dataclasses.dataclass(frozen=True, eq=False)
class InformationSets:
    """Information sets of one game, ordered by seat and then by the seat's number of turns.

    Attributes:
        walker: The game's walker.
        seats: The seat of each, [I].
        depths: The number of earlier turns of that seat, [I].
        parents: The seat's previous sequence, [I].
        starts: The first sequence of each, and lastly Q; [I + 1].
        actions: The last action of each sequence, or 0 if it is empty; [Q].
        seen: The index of each one's observation, [I]. Those with other legal actions differ.
        observations: The flat observations, float32 [O, D].
        digests: Their digests, uint64 [O].
        histories: One history in each information set.
    """

    walker: walking.Walker
    seats: np.ndarray
    depths: np.ndarray
    parents: np.ndarray
    starts: np.ndarray
    actions: np.ndarray
    seen: np.ndarray
    observations: np.ndarray
    digests: np.ndarray
    histories: list[walking.History]

    def __len__(self) -> int:
        return len(self.seats)

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """The information set of each sequence, or -1 for an empty one; [Q]."""
        return np.arange(-1, len(self)).repeat(np.diff(self.starts, prepend=0))

    @functools.cached_property
    def levels(self) -> list[np.ndarray]:
        """For each depth from 0 on, the indices of its information sets."""
        order = np.argsort(self.depths, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.depths))[:-1])

    @property
    def uniform(self) -> np.ndarray:
        """The policy that plays uniformly: a probability for each sequence's last action, [Q]."""
        return np.append(1 / np.diff(self.starts), 1)[self.owners]

    def states(self, chosen: Any) -> np.ndarray:
        """Returns a state of the game in each of K information sets, [K]."""
        return self.walker.states([self.histories[index] for index in chosen])

    def keys(self, with_seats: bool = True, with_actions: bool = True) -> np.ndarray:
        """Returns each information set's `key`, [I]; or one that ignores seats or actions."""
        keys = (self.seats * with_seats).astype(np.uint64)
        for depth, level in enumerate(self.levels):
            parents = self.parents[level]
            previous = keys[self.owners[parents] if depth else level]
            actions = self.actions[parents] * with_actions
            keys[level] = key(previous, actions, self.digests[self.seen[level]])
        return keys

    @functools.cached_property
    def observations_recall(self) -> bool:
        """Whether a seat's observation alone tells its information sets apart."""
        return len(np.unique(self.seats * len(self.digests) + self.seen)) == len(self)

    @property
    def observations_show_actions(self) -> bool:
        """Whether a seat's sequence of observations does, without the actions that it took."""
        return len(np.unique(self.keys(with_actions=False))) == len(self)

    @property
    def observations_show_seats(self) -> bool:
        """Whether no two seats ever have the same observation."""
        return len(np.unique(self.seats * len(self.digests) + self.seen)) == len(self.digests)


class Builder:
    """Numbers information sets and sequences in the order in which they are met.

    Attributes:
        starts: As in `InformationSets`, in that order.
    """

    def __init__(self, walker: walking.Walker):
        self._walker, num_seats = walker, walker.game.num_seats
        self._observations: dict[tuple[bytes, tuple[int, ...]], int] = {}
        self._indices: dict[tuple[int, int], int] = {}  # By the parent and the observation.
        self._seats: list[int] = []
        self._histories: list[walking.History] = []
        self._turns = [0] * num_seats  # The number of turns in each sequence.
        self._actions = [0] * num_seats
        self.starts = [num_seats]

    def __len__(self) -> int:
        return len(self._seats)

    def index(self, history: walking.History, seat: int, parent: int) -> int:
        """Returns the information set of a seat that is to act, after its sequence `parent`."""
        legal = history.legal[seat]
        observation = self._walker.observation_bytes(history, seat), legal
        seen = self._observations.setdefault(observation, len(self._observations))
        index = self._indices.setdefault((parent, seen), len(self._seats))
        if index == len(self._seats):
            self._seats.append(seat)
            self._histories.append(history)
            self._actions += legal
            self._turns += [self._turns[parent] + 1] * len(legal)
            self.starts.append(len(self._actions))
        return index

    def finish(self) -> tuple[InformationSets, np.ndarray, np.ndarray]:
        """Returns the information sets, and the new index of each of them and of each sequence."""
        parents, seen = np.array(list(self._indices), np.int64).reshape(-1, 2).T
        seats, depths = np.array(self._seats, np.int64), np.array(self._turns)[parents]
        order, starts = np.lexsort((depths, seats)), np.array(self.starts)
        indices, counts = np.argsort(order), np.diff(starts)
        new_starts = np.cumsum([starts[0], *counts[order]])
        shifts = np.append(
            np.zeros(starts[0], int), (new_starts[indices] - starts[:-1]).repeat(counts)
        )
        sequences = np.arange(starts[-1]) + shifts
        content = b"".join(observation for observation, _ in self._observations)
        size = int(np.prod(self._walker.game.observation_spec.shape))
        sets = InformationSets(
            self._walker,
            seats[order],
            depths[order],
            sequences[parents[order]],
            new_starts,
            np.array(self._actions, np.int64)[np.argsort(sequences)],
            seen[order],
            np.frombuffer(content, np.float32).reshape(len(self._observations), size),
            np.array(list(itertools.starmap(digest, self._observations)), np.uint64),
            [self._histories[index] for index in order.tolist()],
        )
        return sets, indices, sequences


def in_games(
    game: interfaces.Game,
    seeds: Sequence[int],
    max_moves: int,
    new_player: Callable[[], Callable[[walking.History, int], int]],
) -> InformationSets:
    """Returns the information sets that occur in some games.

    Args:
        game: The rules.
        seeds: The seed of each game's chance.
        max_moves: The number of moves after which a game is abandoned.
        new_player: Returns a player for one seat of one game. Given a history and its seat, the
            player returns a legal action.
    """
    builder = Builder(walker := walking.of(game))
    for seed in seeds:
        walker.seed(seed)
        history, sequences = walker.sample(None, {}), list(range(game.num_seats))
        players = [new_player() for _ in sequences]
        while history.legal and history.step < max_moves:
            move = {seat: players[seat](history, seat) for seat in history.legal}
            for seat, legal in history.legal.items():
                first = builder.starts[builder.index(history, seat, sequences[seat])]
                sequences[seat] = first + legal.index(move[seat])
            walker.seed(seeding.derive(seed, history.step))
            history = walker.sample(history, move)
    return builder.finish()[0]
