"""What some random games tell of a game's size and scale, so that it needs no settings."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.base import errors

_GAMES, _MOST_MOVES, _MOST_WORK = 64, 400, 20_000_000  # The last is in numbers seen or masked.
_ROWS = 4000

_known: "weakref.WeakKeyDictionary[interfaces.Game, Survey]" = weakref.WeakKeyDictionary()


class Survey(NamedTuple):
    """The same game always has the same.

    Attributes:
        length: the mean number of moves in a game, counting up to 400.
        branching: the mean number of a mover's legal actions.
        has_chance: whether the same moves may lead elsewhere under another seed.
        rows: a sample of the movers' features, [N, D].
        mean, deviation: of what a seat goes on to gain from a position. The second is positive.
        rivalry: the slope and intercept that best turn the mover's gain into each other seat's.
    """

    length: float
    branching: float
    has_chance: bool
    rows: np.ndarray
    mean: float
    deviation: float
    rivalry: tuple[float, float]


def is_needed(game: interfaces.Game) -> bool:
    """A combinatorial or ranked game is known to be zero-sum, with returns from -1 to 1."""
    return not (game.combinatorial or game.ranked or game.action_shape)


def rivalry(game: interfaces.Game) -> tuple[float, float]:
    if is_needed(game) and game.takes_turns and game.num_seats > 1:
        return of(game).rivalry
    return -1 / max(game.num_seats - 1, 1), 0.0


def games_within(game: interfaces.Game, moves: int) -> int:
    """Returns about how many games take that many moves: up to 200, and as many for each seat."""
    rounds = min(moves / of(game).length, 200) / game.num_seats
    return game.num_seats * max(round(rounds), 1)


def of(game: interfaces.Game) -> Survey:
    if game not in _known:
        _known[game] = _survey(game)
    return _known[game]


def _survey(game: interfaces.Game) -> Survey:
    game.vet()
    work = _MOST_MOVES * (game.features.size + game.num_actions * game.num_seats)
    states, rng = (
        game.start(range(np.clip(_MOST_WORK // work, 4, _GAMES))),
        np.random.default_rng(0),
    )
    steps: list[Any] = []
    moves: list[np.ndarray] = []
    while len(steps) < _MOST_MOVES and not states["over"].all():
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
        rows=rng.permutation(rows)[:_ROWS],
        mean=float(gains.mean()),
        deviation=float(gains.std() or abs(gains.mean()) or 1.0),
        rivalry=(slope, float(others.mean() - slope * own.mean())),
    )


def _has_chance(game: interfaces.Game, ends: np.ndarray, moves: list[np.ndarray]) -> bool:
    states = game.start(range(len(ends), 2 * len(ends)))
    for joint in moves:
        game.step(states, joint)
    is_same = np.array_equal(game.observe(states), game.observe(ends))
    return not (is_same and np.array_equal(states["scores"], ends["scores"]))
