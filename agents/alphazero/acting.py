"""Self-play: a worker moves a batch of games on, and returns what can be learned from them.

A worker keeps nothing between requests and never loads TensorFlow, so any process may take any.
Shapes: T moves, B games, S seats, A actions.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.agents.alphazero import examples as examples_lib
from mrl.base import errors, seeding
from mrl.environments import native
from mrl.interfaces import table
from mrl.networks import frozen
from mrl.search import forest, games, guide, planning

_CACHE_SIZE = 1 << 17
_CURRENT, _PAST, _RANDOM = -1, -2, -3  # Who has a seat, where it is no fighter of the pool.
_MOST_RESTARTS = 1000  # Of a game that chance may end before its first move.


class Request(NamedTuple):
    """Some games to move on, and the networks to do it with."""

    program: dict[str, Any]  # The present network, frozen.
    past: dict[str, Any]  # An earlier one.
    states: np.ndarray  # As `Game.pack` returns them.
    keys: np.ndarray  # uint64 [B]: each game's seed, which also decides who plays it.
    seed: int


class Trajectories(NamedTuple):
    """Examples, the games as they now stand, and the results of those that ended."""

    examples: dict[str, np.ndarray]  # See `examples.columns`.
    states: np.ndarray
    keys: np.ndarray
    results: list[tuple[float, int, int]]  # The home seat's return, its outcome, and the length.
    asked: int
    evaluated: int


class _Step(NamedTuple):
    """One move of B games."""

    states: np.ndarray
    policies: np.ndarray
    seats: np.ndarray
    values: np.ndarray  # The search's, [B, S].
    rewards: np.ndarray
    discounts: np.ndarray
    lambdas: np.ndarray  # 0 where the move played was not the search's.


def value_targets(
    values: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, traces: np.ndarray
) -> np.ndarray:
    """Returns lambda-returns [T, B, S] on the searches' values; `discounts` are 0 at an end.

    `traces` [T, B] has each move's lambda. The last move of a game that goes on has nothing to
    bootstrap from, and keeps its search's value.
    """
    targets, later = values.copy(), np.zeros(values.shape[1:])
    for t in reversed(range(len(values))):
        trace = traces[t] * (discounts[t] == 0) if t == len(values) - 1 else traces[t]
        targets[t] += trace[:, None] * (rewards[t] + discounts[t][:, None] * later - values[t])
        later = targets[t]
    return targets


def search_fairly(
    game: interfaces.Game,
    states: np.ndarray,
    seeds: np.ndarray,
    config: planning.PlanConfig,
    guiding: guide.Guide,
) -> forest.Plans:
    """Searches for every acting seat, in a state with all that this seat cannot know redrawn.

    Seats that move at once share one search, unless the game hides something from them.
    """
    if game.takes_turns or not game.redraws:
        seen = game.redraw(states, game.acting(states).argmax(1), seeds)
        return planning.search(game, seen, seeds, config, guiding)
    plans, *others = (
        planning.search(game, game.redraw(states, seat, seeds), seeds + seat, config, guiding)
        for seat in range(game.num_seats)
    )
    for seat, its in enumerate(others, 1):
        plans.policies[:, seat], plans.priors[:, seat] = its.policies[:, seat], its.priors[:, seat]
        plans.values[:, seat], plans.moves[:, seat] = its.values[:, seat], its.moves[:, seat]
    return plans


class SelfPlay:
    """Searches every position for every acting seat.

    Opponents and random moves only vary the positions. Training targets always come from the
    learner's own search.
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
        self._pool = pool
        self._cumulative = np.cumsum(weights) / np.sum(weights)
        self._load = load
        self._seating = native.seating(game)

    def __call__(self, request: Request) -> Trajectories:
        game, config, rng = self._game, self._config, np.random.default_rng(request.seed)
        search = config.self_play_search(request.program)
        current = guide.Guide(
            game.features, self._load(request.program), _CACHE_SIZE * config.cache
        )
        past = guide.Guide(game.features, self._load(request.past))
        states, keys = game.unpack(request.states), request.keys.copy()
        # With foresight a search never asks the network about a forced move or a decided one.
        least_choices = 2 if games.foresees(game, search) else 1
        steps, results = [], self._restart(states, keys, rng)
        for _ in range(config.moves_per_batch):
            seeds = rng.integers(2**64, size=len(states), dtype=np.uint64)
            plans = search_fairly(game, states, seeds, search, current)
            moves = self._moves(states, keys, plans, past, rng)
            before, worth = examples_lib.stored(game, states), game.worths(states)
            game.step(states, moves)
            allowed = (plans.priors > 0) | (plans.policies > 0)
            step = _Step(
                states=before,
                policies=np.where(allowed, plans.policies, -1).astype(np.float16),
                seats=(allowed.sum(-1) >= least_choices) & (plans.simulations > 0)[:, None],
                values=plans.values,
                rewards=game.worths(states) - worth,
                discounts=config.discount * ~states["over"],
                lambdas=config.td_lambda * ((moves == plans.moves).all(1) & ~plans.proven),
            )
            steps.append(step)
            results += self._restart(states, keys, rng)
        examples = _examples(_Step(*map(np.stack, zip(*steps))))
        counts = current.asked, current.evaluated
        return Trajectories(examples, game.pack(states), keys, results, *counts)

    def _restart(self, states: np.ndarray, keys: np.ndarray, rng: Any) -> list[Any]:
        """Replaces the finished games by new ones, and returns their results."""
        results: list[Any] = []
        for _ in range(_MOST_RESTARTS):
            if len(ended := np.flatnonzero(states["over"])) == 0:
                return results
            results += self._results(states.take(ended), keys[ended])
            keys[ended] = rng.integers(2**64, size=len(ended), dtype=np.uint64)
            states.put(ended, self._game.start(keys[ended]))
        raise errors.RulesError(f"{self._game.name} is nearly always over before its first move")

    def _home(self, keys: np.ndarray) -> np.ndarray:
        """Returns the seat in each game that is never an opponent's."""
        return (_uniform(keys, 0) * self._game.num_seats).astype(np.int64)

    def _players(self, states: np.ndarray, keys: np.ndarray, rng: Any) -> np.ndarray:
        """Returns who chooses each seat's move, [B, S]."""
        config, seats = self._config, np.arange(self._game.num_seats)
        drawn = np.searchsorted(self._cumulative, _uniform(keys, 1), side="right")
        itself = np.where(_uniform(keys, 2) < config.past_share, _PAST, _CURRENT)
        opponents = np.where(np.array([each is None for each in self._pool])[drawn], itself, drawn)
        players = np.where(seats == self._home(keys)[:, None], _CURRENT, opponents[:, None])
        opening = states["step"] < np.floor(_uniform(keys, 3) * (config.opening_moves + 1))
        players[opening[:, None] | (rng.random(players.shape) < config.epsilon)] = _RANDOM
        return np.where(self._game.acting(states), players, _CURRENT)

    def _moves(
        self, states: np.ndarray, keys: np.ndarray, plans: forest.Plans, past: guide.Guide, rng: Any
    ) -> np.ndarray:
        moves, players = plans.moves.copy(), self._players(states, keys, rng)
        for player in set(np.unique(players).tolist()) - {_CURRENT}:
            places, seats = np.nonzero(players == player)
            seeds = seeding.derive_each(keys[places], states["step"][places] * 256 + seats)
            views = native.GameViews(self._seating, states.take(places), seats, seeds)
            if player == _RANDOM:
                draws = np.random.default_rng(seeds).random(views.legal.shape)
                moves[places, seats] = (draws * views.legal).argmax(1)
            elif player == _PAST:
                bare = self._config.search(num_simulations=0)
                chosen = planning.search(self._game, views.states, seeds, bare, past).moves
                moves[places, seats] = chosen[np.arange(len(places)), seats]
            else:
                fighter: Any = self._pool[player]
                moves[places, seats] = fighter.act(views)
        return moves

    def _results(self, states: np.ndarray, keys: np.ndarray) -> list[tuple[float, int, int]]:
        home = np.arange(len(states)), self._home(keys)
        outcomes = table.outcomes(table.standings(states["scores"], states["forfeits"]))
        parts = states["scores"][home], outcomes[home], states["step"]
        return list(zip(*(part.tolist() for part in parts)))


def _examples(steps: _Step) -> dict[str, np.ndarray]:
    """Takes T steps, stacked."""
    values = value_targets(steps.values, steps.rewards, steps.discounts, steps.lambdas)
    found = {
        "states": steps.states,
        "policies": steps.policies,
        "values": values.astype(np.float32),
        "seats": steps.seats,
    }
    return {name: column[steps.seats.any(-1)] for name, column in found.items()}


def _uniform(keys: np.ndarray, purpose: int) -> np.ndarray:
    return (seeding.derive_each(keys, np.array(purpose, ndmin=1)) >> np.uint64(11)) * 2.0**-53
