"""Statistics of a game's size and reward scale from random play, used to choose defaults."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.base import errors

_MAX_GAMES, _MAX_MOVES, _MAX_WORK = 64, 400, 20_000_000  # Work counts features and mask entries.
_NUM_SAMPLE_ROWS = 4000

_cache: "weakref.WeakKeyDictionary[interfaces.Game, Survey]" = weakref.WeakKeyDictionary()


class Survey(NamedTuple):
    """Statistics of random play. The seeds are fixed, so a game always has the same survey.

    Attributes:
        length: The mean number of moves in a game, counting up to 400.
        branching: The mean number of legal actions of a seat that is to move.
        has_chance: Whether the same moves gave different results under different seeds.
        rows: A sample of the movers' feature vectors, shape [N, D].
        mean: The mean of a seat's return from a position to the end of the game.
        deviation: The standard deviation of that return, or a positive substitute if it is 0.
        rivalry: The slope and intercept of the least-squares line that predicts each other seat's
            return from the mover's return.
    """

    length: float
    branching: float
    has_chance: bool
    rows: np.ndarray
    mean: float
    deviation: float
    rivalry: tuple[float, float]

    @property
    def discount(self) -> float:
        """A discount that prefers a quick end, unless a large certain payoff would then decide."""
        impatience = 0.1 * 2 * self.deviation / max(abs(self.mean), 2 * self.deviation)
        return round(1 - impatience / max(self.length, 5), 5)


def is_needed(game: interfaces.Game) -> bool:
    """Returns whether the scale of a game's returns must be measured by a survey.

    A combinatorial or ranked game is known to be zero-sum, with returns from -1 to 1. A game whose
    actions are arrays is not surveyed either.
    """
    return not (game.combinatorial or game.ranked or game.action_shape)


def starts_with_observations(game: interfaces.Game, shape: tuple[int, ...]) -> bool:
    """Returns whether a survey's `rows` begin with the game's observations, of this `shape`."""
    is_plain = type(game.features) in (interfaces.Features, interfaces.MaskedFeatures)
    return is_plain and shape == game.observation_spec.shape


def rivalry(game: interfaces.Game) -> tuple[float, float]:
    """Returns `Survey.rivalry`, or the zero-sum line (-1 / (S - 1), 0) where none is measured."""
    if is_needed(game) and game.takes_turns and game.num_seats > 1:
        return of(game).rivalry
    return -1 / max(game.num_seats - 1, 1), 0.0


def games_within(game: interfaces.Game, moves: int) -> int:
    """Returns about how many games fit in `moves` moves: a multiple of S, up to about 200."""
    rounds = min(moves / of(game).length, 200) / game.num_seats
    return game.num_seats * max(round(rounds), 1)


def of(game: interfaces.Game) -> Survey:
    """Returns a game's survey, which is computed once and then cached."""
    if game not in _cache:
        _cache[game] = _survey(game)
    return _cache[game]


def _survey(game: interfaces.Game) -> Survey:
    game.vet()
    work = _MAX_MOVES * (game.features.size + game.num_actions * game.num_seats)
    states = game.start(range(np.clip(_MAX_WORK // work, 4, _MAX_GAMES)))
    rng = np.random.default_rng(0)
    steps: list[Any] = []
    moves: list[np.ndarray] = []
    while len(steps) < _MAX_MOVES and not states["over"].all():
        places, seats = np.nonzero(game.acting(states))
        choices = game.legal(states)[places, seats].sum(1)
        rows = game.features.rows(states, places, seats)
        steps.append((places, seats, choices, rows, game.worths(states)[places]))
        moves.append(game.random_moves(states, rng))
        game.step(states, moves[-1])
    if not steps:
        raise errors.RulesError(f"{game.name} is over before its first move")
    places, seats, choices, rows, worths = map(np.concatenate, zip(*steps))
    gains = game.worths(states)[places] - worths
    own = gains[np.arange(len(seats)), seats]
    others = (gains.sum(1) - own) / max(game.num_seats - 1, 1)
    slope = float(np.cov(own, others, ddof=0)[0, 1] / own.var()) if own.var() else -1.0
    return Survey(
        length=float(states["step"].mean()),
        branching=float(choices.mean()),
        has_chance=_has_chance(game, states, moves),
        rows=rng.permutation(rows)[:_NUM_SAMPLE_ROWS],
        mean=float(gains.mean()),
        deviation=float(gains.std() or abs(gains.mean()) or 1.0),
        rivalry=(slope, float(others.mean() - slope * own.mean())),
    )


def _has_chance(game: interfaces.Game, ends: np.ndarray, moves: list[np.ndarray]) -> bool:
    """Returns whether replaying `moves` with other seeds gives final states other than `ends`."""
    states = game.start(range(len(ends), 2 * len(ends)))
    for joint in moves:
        game.step(states, joint)
    is_same = np.array_equal(game.observe(states), game.observe(ends))
    return not (is_same and np.array_equal(states["scores"], ends["scores"]))
