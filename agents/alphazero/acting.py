"""Self-play: a worker advances a batch of games, and returns what can be learned from them.

A worker keeps nothing between requests and never loads TensorFlow, so any process may take any.
Shapes: T moves, B games, S seats, A actions.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.agents.alphazero import examples as examples_lib
from mrl.base import errors, seeding
from mrl.environments import native
from mrl.fighters import players as players_lib
from mrl.fighters import searching
from mrl.inference import frozen
from mrl.interfaces import moves as moves_lib
from mrl.interfaces import table
from mrl.learning import returns
from mrl.search import forest, games, guide, planning

_CACHE_SIZE = 1 << 17
_CURRENT, _PAST, _RANDOM = -1, -2, -3  # Who has a seat, where it is no fighter of the pool.
_MOST_RESTARTS = 1000  # Of a game that chance may end before its first move.
_MOST_BRANCHING_MOVES = 2
_MOST_FOLLOWING = 24  # Fighters with a memory at once. Each may be a process.


class Request(NamedTuple):
    """The games that a worker is to advance, and the networks that it plays them with."""

    graph: frozen.SavedGraph  # The present network.
    past: frozen.SavedGraph  # An earlier one.
    states: np.ndarray  # As `Game.pack` returns them.
    keys: np.ndarray  # uint64 [B]: each game's seed, which also decides who plays it.
    seed: int
    chances: Sequence[float] = ()  # Of each opponent, if not those that the worker was made with.


class Trajectories(NamedTuple):
    """Examples, the games as they now stand, and the results of those that ended."""

    examples: dict[str, np.ndarray]  # See `examples.columns`.
    states: np.ndarray
    keys: np.ndarray
    results: list[tuple[float, int, int]]  # The home seat's return, its outcome, and the length.
    asked: int
    evaluated: int
    moves: int
    meetings: list[tuple[int, float]]  # Each finished game's opponent, and the learner's score.


class _Step(NamedTuple):
    """One move of B games."""

    states: np.ndarray
    policies: np.ndarray
    seats: np.ndarray
    values: np.ndarray  # The search's, [B, S].
    rewards: np.ndarray
    discounts: np.ndarray
    lambdas: np.ndarray  # 0 where the move played was not the search's.


class SelfPlay:
    """Searches every position for every acting seat.

    Opponents and random moves only vary the positions. Training targets always come from the
    learner's own search.

    A fighter with a memory, such as a bot, cannot follow a game from one worker to the next. Its
    share of a request's moves is therefore played in whole games, apart from the batch.
    """

    def __init__(
        self,
        game: interfaces.Game,
        config: config_lib.AlphaZeroConfig,
        pool: Sequence[interfaces.Fighter | None],
        weights: Sequence[float],
        load: Callable[
            [frozen.SavedGraph], Callable[..., frozen.Outputs]
        ] = frozen.FrozenGraph.load,
    ):
        """`pool` has the opponents, with `None` for the agent itself. `load` runs a graph."""
        self._game = game
        self._config = config
        self._pool = pool
        self._weights = weights
        self._remembers = np.array([bool(each and not each.stateless) for each in pool])
        self._load = lambda graph: searching.evaluator(load(graph))
        self._seating = native.seating(game)

    def __call__(self, request: Request) -> Trajectories:
        game, config = self._game, self._config
        self._rng = np.random.default_rng(request.seed)
        self._search = config.self_play_search(request.graph)
        shown = config.feature_set(game)
        self._current = guide.NetworkEvaluator(
            shown, self._load(request.graph), _CACHE_SIZE * config.cache
        )
        self._past = guide.NetworkEvaluator(shown, self._load(request.past))
        self._ended: list[Any] = []
        self._archived: list[np.ndarray] = []  # The positions before each of the batch's moves.
        self._meetings: list[tuple[int, float]] = []
        self._following: dict[tuple[int, int], interfaces.Fighter] = {}
        states, keys = game.unpack(request.states), request.keys.copy()
        chances = np.array(request.chances or self._weights) / sum(request.chances or self._weights)
        share, parts = chances[self._remembers].sum(), []
        if length := round((1 - share) * config.moves_per_batch):
            self._draw_among(chances * ~self._remembers)
            parts.append(self._move_on(states, keys, length))
        moves = length * len(states)
        while share and moves < config.moves_per_batch * len(states):
            self._draw_among(chances * self._remembers)
            self._archived = []  # A fighter with a memory must see its game from the start.
            examples, count = self._whole_games()
            parts, moves = [*parts, examples], moves + count
        examples = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        counts = self._current.asked, self._current.evaluated, moves
        return Trajectories(examples, game.pack(states), keys, self._ended, *counts, self._meetings)

    def _draw_among(self, chances: np.ndarray) -> None:
        self._cumulative = np.cumsum(chances) / np.cumsum(chances)[-1]

    def _move_on(self, states: np.ndarray, keys: np.ndarray, length: int) -> dict[str, np.ndarray]:
        steps = []
        self._restart(states, keys)
        for _ in range(length):
            if self._config.archive_share:
                self._archived.append(self._game.copy(states))
            steps.append(self._step(states, keys))
            self._restart(states, keys)
        return self._examples(steps)

    def _whole_games(self) -> tuple[dict[str, np.ndarray], int]:
        """Plays whole games against fighters with a memory; returns examples and the move count."""
        count = min(self._config.games_per_batch, -(-_MOST_FOLLOWING // self._game.num_seats))
        keys = self._rng.integers(2**64, size=count, dtype=np.uint64)
        states, steps = self._game.start(keys), []
        self._restart(states, keys)
        with contextlib.ExitStack() as stack:
            for key, place, home in zip(keys.tolist(), self._drawn(keys), self._home(keys)):
                opponent: Any = self._pool[place]
                for seat in set(range(self._game.num_seats)) - {home}:
                    self._following[key, seat] = opponent.enter()
                    stack.callback(self._following.pop, (key, seat))
                    stack.callback(self._following[key, seat].leave)
            while len(live := np.flatnonzero(~states["over"])):
                step = self._step(going := states.take(live), keys[live])
                states.put(live, going)
                steps.append(_Step(*(np.zeros((count, *x.shape[1:]), x.dtype) for x in step)))
                for whole, part in zip(steps[-1], step):
                    whole[live] = part
        self._count(states, keys)
        return self._examples(steps), int(states["step"].sum())

    def _step(self, states: np.ndarray, keys: np.ndarray) -> _Step:
        """Makes one move in each game."""
        game, config, search = self._game, self._config, self._search
        # With foresight a search never asks the network about a forced move or a decided one.
        least_choices = 2 if games.foresees(game, search) else 1
        seeds = self._rng.integers(2**64, size=len(states), dtype=np.uint64)
        plans = planning.search_fairly(game, states, seeds, search, self._current)
        moves = self._moves(states, keys, plans)
        before, worth = examples_lib.stored(game, states), game.worths(states)
        game.step(states, moves)
        allowed = (plans.priors > 0) | (plans.policies > 0)
        return _Step(
            states=before,
            policies=np.where(allowed, plans.policies, -1).astype(np.float16),
            seats=(allowed.sum(-1) >= least_choices) & (plans.simulations > 0)[:, None],
            values=plans.values,
            rewards=game.worths(states) - worth,
            discounts=config.discount * ~states["over"],
            lambdas=config.td_lambda * ((moves == plans.moves).all(1) & ~plans.proven),
        )

    def _restart(self, states: np.ndarray, keys: np.ndarray) -> None:
        """Counts the finished games, and replaces them by new ones."""
        for _ in range(_MOST_RESTARTS):
            if len(ended := np.flatnonzero(states["over"])) == 0:
                return
            self._count(states.take(ended), keys[ended])
            keys[ended] = self._rng.integers(2**64, size=len(ended), dtype=np.uint64)
            states.put(ended, self._starts(keys[ended]))
        raise errors.RulesError(f"{self._game.name} is nearly always over before its first move")

    def _starts(self, keys: np.ndarray) -> np.ndarray:
        """Returns the first positions of new games.

        A share of them branch off from a position of an earlier game, by up to two random moves
        (after Go-Exploit; Trudeau and Bowling 2023).
        """
        game, states = self._game, self._game.start(keys)
        chosen = np.flatnonzero(_uniform(keys, 4) < self._config.archive_share)
        if self._archived and len(chosen):
            archived = self._archived[self._rng.integers(len(self._archived))]
            drawn = archived.take(self._rng.integers(len(archived), size=len(chosen)))
            branches = game.reseed(drawn, keys[chosen])
            for _ in range(self._rng.integers(1, _MOST_BRANCHING_MOVES + 1)):
                game.step(branches, game.random_moves(branches, self._rng))
            goes_on = np.flatnonzero(~branches["over"])
            states.put(chosen[goes_on], branches.take(goes_on))
        return states

    def _home(self, keys: np.ndarray) -> np.ndarray:
        """Returns the seat in each game that is never an opponent's."""
        return (_uniform(keys, 0) * self._game.num_seats).astype(np.int64)

    def _drawn(self, keys: np.ndarray) -> np.ndarray:
        """Returns the index in the pool of each game's opponent."""
        return np.searchsorted(self._cumulative, _uniform(keys, 1), side="right")

    def _players(self, states: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Returns who chooses each seat's move, [B, S]."""
        config, seats, drawn = self._config, np.arange(self._game.num_seats), self._drawn(keys)
        itself = np.where(_uniform(keys, 2) < config.past_share, _PAST, _CURRENT)
        opponents = np.where(np.array([each is None for each in self._pool])[drawn], itself, drawn)
        is_home = seats == self._home(keys)[:, None]
        players = np.where(is_home, _CURRENT, opponents[:, None])
        opening = states["step"] < np.floor(_uniform(keys, 3) * (config.opening_moves + 1))
        is_random = opening[:, None] | (self._rng.random(players.shape) < config.epsilon)
        players[is_random & (is_home | ~self._remembers[drawn, None])] = _RANDOM
        return np.where(self._game.acting(states), players, _CURRENT)

    def _moves(self, states: np.ndarray, keys: np.ndarray, plans: forest.Plans) -> np.ndarray:
        moves, players = plans.moves.copy(), self._players(states, keys)
        for player in set(np.unique(players).tolist()) - {_CURRENT}:
            places, seats = np.nonzero(players == player)
            seeds = seeding.derive_each(keys[places], states["step"][places] * 256 + seats)
            views = native.GameViews(self._seating, states.take(places), seats, seeds)
            if player == _RANDOM:
                draws = np.random.default_rng(seeds).random(views.legal.shape)
                moves[places, seats] = (draws * views.legal).argmax(1)
            elif player == _PAST:
                bare = self._config.search(**self._config.in_training(num_simulations=0))
                chosen = planning.search(self._game, views.states, seeds, bare, self._past).moves
                moves[places, seats] = chosen[np.arange(len(places)), seats]
            elif self._remembers[player]:
                for place, seat, seed in zip(places, seats, seeds):
                    moves[place, seat] = self._ask(states.take([place]), keys[place], seat, seed)
            else:
                fighter: Any = self._pool[player]
                moves[places, seats] = fighter.act(views)
        return moves

    def _ask(self, states: np.ndarray, key: int, seat: Any, seed: Any) -> int:
        fighter = self._following[key, seat]
        action = fighter.act(native.GameViews(self._seating, states, np.array([seat]), seed[None]))
        players_lib.warn_of_fault(fighter)
        return moves_lib.of(self._seating).read(action[0])

    def _count(self, states: np.ndarray, keys: np.ndarray) -> None:
        """Records the results of finished games."""
        home = np.arange(len(states)), self._home(keys)
        standings = table.standings(states["scores"], states["forfeits"])
        parts = states["scores"][home], table.outcomes(standings)[home], states["step"]
        self._ended += zip(*(part.tolist() for part in parts))
        own, others = standings[home][:, None], max(self._game.num_seats - 1, 1)
        points = (((own > standings) + (own == standings) / 2).sum(1) - 0.5) / others
        self._meetings += zip(self._drawn(keys).tolist(), points.tolist())

    def _examples(self, each: Sequence[_Step]) -> dict[str, np.ndarray]:
        steps = _Step(*map(np.stack, zip(*each)))
        values = returns.value_targets(steps.values, steps.rewards, steps.discounts, steps.lambdas)
        found = {
            "states": steps.states,
            "policies": steps.policies,
            "values": values.astype(np.float32),
            "seats": steps.seats,
        }
        return {name: column[steps.seats.any(-1)] for name, column in found.items()}


def _uniform(keys: np.ndarray, purpose: int) -> np.ndarray:
    return (seeding.derive_each(keys, np.array(purpose, ndmin=1)) >> np.uint64(11)) * 2.0**-53
