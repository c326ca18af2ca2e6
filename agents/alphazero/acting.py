"""Self-play: a worker moves a batch of games on, and returns what can be learned from them.

A worker keeps nothing between tasks and never loads TensorFlow, so any process may take any task.
Shapes: T moves, B games, S seats, A actions.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces, seeding
from mrl.agents.alphazero import config as config_lib
from mrl.environments import native
from mrl.interfaces import table
from mrl.networks import frozen
from mrl.search import forest, games, guide, planning

_CACHE_SIZE = 1 << 17
_CURRENT, _PAST, _RANDOM = -1, -2, -3  # Who has a seat, where it is no fighter of the pool.


class Task(NamedTuple):
    program: dict[str, Any]  # The network, frozen.
    past: dict[str, Any]  # An earlier one.
    states: np.ndarray  # uint8 [B, bytes]
    keys: np.ndarray  # uint64 [B]: each game's seed, which decides who plays it.
    seed: int


class Harvest(NamedTuple):
    """Examples, the games as they now stand, and the results of those that ended."""

    examples: dict[str, np.ndarray]  # See `columns`.
    states: np.ndarray
    keys: np.ndarray
    results: list[tuple[float, int, int]]  # The home seat's return, its outcome, and the length.
    asked: int
    evaluated: int


def columns(game: interfaces.Game) -> dict[str, tuple[tuple[int, ...], Any]]:
    """The shape and type of each part of an example."""
    return {
        "states": ((game.dtype.itemsize,), np.uint8),
        "policies": ((game.num_seats, game.num_actions), np.float16),  # -1 where ruled out.
        "values": ((game.num_seats,), np.float32),
        "seats": ((game.num_seats,), bool),  # Those that there is something to learn from.
    }


def as_bytes(states: np.ndarray) -> np.ndarray:
    return states.view(np.uint8).reshape(len(states), -1)


def as_states(game: interfaces.Game, raw: np.ndarray) -> np.ndarray:
    return raw.reshape(-1).view(game.dtype)


def value_targets(
    values: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, traces: np.ndarray
) -> np.ndarray:
    """Returns lambda-returns [T, B, S] on the searches' values; `discounts` are 0 at an end.

    The last move of a game that goes on has nothing to lean on, and keeps its search's value.
    """
    targets, later = values.copy(), np.zeros(values.shape[1:])
    for t in reversed(range(len(values))):
        trace = traces[t] * (discounts[t] == 0) if t == len(values) - 1 else traces[t]
        targets[t] += trace[:, None] * (rewards[t] + discounts[t][:, None] * later - values[t])
        later = targets[t]
    return targets


class SelfPlay:
    """Every position is searched for every seat. A guest or a random move may then replace the
    search's, which changes the positions that are seen but not what they are taken to be worth.
    """

    def __init__(
        self,
        game: interfaces.Game,
        config: config_lib.AlphaZeroConfig,
        pool: Sequence[interfaces.Fighter | None],
        weights: Sequence[float],
        load: Callable[[dict[str, Any]], guide.RowNetwork] = frozen.Frozen.load,
    ):
        """`pool` has the opponents, with `None` for itself. `load` makes a program run."""
        self._game = game
        self._config = config
        self._search = config.self_play_search()
        self._pool = pool
        self._cumulative = np.cumsum(weights) / np.sum(weights)
        self._load = load
        self._seating = native.seating(game)

    def __call__(self, task: Task) -> Harvest:
        game, config, rng = self._game, self._config, np.random.default_rng(task.seed)
        current = guide.Guide(game.features, self._load(task.program), _CACHE_SIZE * config.cache)
        past = guide.Guide(game.features, self._load(task.past))
        states, keys = as_states(game, task.states.copy()), task.keys.copy()
        steps, results = [], []
        for _ in range(config.moves_per_batch):
            seeds = rng.integers(2**64, size=len(states), dtype=np.uint64)
            # A search must not know the luck to come, nor, in a game that hides some, the truth.
            seen = game.redraw(states, game.acting(states).argmax(1), seeds)
            plans = planning.search(game, seen, seeds, self._search, current)
            moves = self._moves(states, keys, plans, past, rng)
            before, worth = as_bytes(game.copy(states)), self._worth(states)
            game.step(states, moves)
            follows = (moves == plans.moves).all(1) & ~plans.proven
            rewards, discounts = self._worth(states) - worth, config.discount * ~states["over"]
            steps.append((before, *plans, rewards, discounts, config.trace * follows))
            if len(ended := np.flatnonzero(states["over"])):
                results += self._results(states.take(ended), keys[ended])
                keys[ended] = rng.integers(2**64, size=len(ended), dtype=np.uint64)
                as_bytes(states)[ended] = as_bytes(game.start(keys[ended]))
        examples = self._examples(*map(np.stack, zip(*steps)))
        return Harvest(examples, as_bytes(states), keys, results, current.asked, current.evaluated)

    def _worth(self, states: np.ndarray) -> np.ndarray:
        out = np.empty((len(states), self._game.num_seats))
        self._game.lookahead.worths(states, games.is_ranked(self._game), out)
        return out

    def _home(self, keys: np.ndarray) -> np.ndarray:
        """Returns the seat in each game that is never a guest's."""
        return (_uniform(keys, 0) * self._game.num_seats).astype(np.int64)

    def _sitters(self, states: np.ndarray, keys: np.ndarray, rng: Any) -> np.ndarray:
        """Returns who chooses each seat's move, [B, S]."""
        config, seats = self._config, np.arange(self._game.num_seats)
        drawn = np.searchsorted(self._cumulative, _uniform(keys, 1), side="right")
        itself = np.where(_uniform(keys, 2) < config.past_share, _PAST, _CURRENT)
        guests = np.where(np.array([each is None for each in self._pool])[drawn], itself, drawn)
        sitters = np.where(seats == self._home(keys)[:, None], _CURRENT, guests[:, None])
        opening = states["step"] < np.floor(_uniform(keys, 3) * (config.opening_moves + 1))
        sitters[opening[:, None] | (rng.random(sitters.shape) < config.epsilon)] = _RANDOM
        return np.where(self._game.acting(states), sitters, _CURRENT)

    def _moves(
        self, states: np.ndarray, keys: np.ndarray, plans: forest.Plans, past: guide.Guide, rng: Any
    ) -> np.ndarray:
        moves, sitters = plans.moves.copy(), self._sitters(states, keys, rng)
        for sitter in set(np.unique(sitters).tolist()) - {_CURRENT}:
            places, seats = np.nonzero(sitters == sitter)
            seeds = seeding.derive_each(keys[places], states["step"][places] * 256 + seats)
            views = native.GameViews(self._seating, states.take(places), seats, seeds)
            if sitter == _RANDOM:
                draws = np.random.default_rng(seeds).random(views.legal.shape)
                moves[places, seats] = (draws * views.legal).argmax(1)
            elif sitter == _PAST:
                bare = self._config.search(num_simulations=0)
                chosen = planning.search(self._game, views.states, seeds, bare, past).moves
                moves[places, seats] = chosen[np.arange(len(places)), seats]
            else:
                fighter: Any = self._pool[sitter]
                moves[places, seats] = fighter.act(views)
        return moves

    def _results(self, states: np.ndarray, keys: np.ndarray) -> list[tuple[float, int, int]]:
        home = np.arange(len(states)), self._home(keys)
        outcomes = table.outcomes(table.standings(states["scores"], states["forfeits"]))
        parts = states["scores"][home], outcomes[home], states["step"]
        return list(zip(*(part.tolist() for part in parts)))

    def _examples(self, states: np.ndarray, *rest: np.ndarray) -> dict[str, np.ndarray]:
        plans = forest.Plans(*rest[:-3])
        allowed = (plans.priors > 0) | (plans.policies > 0)
        # With foresight a search never asks the network about a forced move or a decided one.
        least = 2 if planning.foresees(self._game, self._search) else 1
        seats = (allowed.sum(-1) >= least) & (plans.simulations > 0)[..., None]
        found = {
            "states": states,
            "policies": np.where(allowed, plans.policies, -1).astype(np.float16),
            "values": value_targets(plans.values, *rest[-3:]).astype(np.float32),
            "seats": seats,
        }
        return {name: column[seats.any(-1)] for name, column in found.items()}


def _uniform(keys: np.ndarray, purpose: int) -> np.ndarray:
    return (seeding.derive_each(keys, np.array(purpose, ndmin=1)) >> np.uint64(11)) * 2.0**-53
