"""Finds what a network needs beside its observation in order to know its information set."""

import functools
import random
from typing import Any, NamedTuple

from mrl import interfaces
from mrl.equilibria import information, trees
from mrl.rules import survey

_PROBED_MOVES, _GAMES_PER_DEAL = 6000, 8


class Needs(NamedTuple):
    """What a game's observations leave out.

    Attributes:
        seat: Whether seats with different roles can have the same observation.
        turns: The most earlier turns that a seat has, if its observation forgets any; otherwise 0.
        actions: Whether those turns' observations do not show what the seat did.
        mean_turns: About how many turns a seat has in a random game.
    """

    seat: bool
    turns: int
    actions: bool
    mean_turns: float


def _probe(game: interfaces.Game) -> information.InformationSets:
    """Returns the information sets of random games, which share deals so that they can meet."""
    rng, count = random.Random(0), max(int(_PROBED_MOVES / survey.of(game).length), 16)

    def player(history: Any, seat: int) -> int:
        return rng.choice(history.legal[seat])

    seeds = [number // _GAMES_PER_DEAL for number in range(count)]
    return information.in_games(game, seeds, 400, lambda: player)


@functools.lru_cache(maxsize=2)
def needs(game: interfaces.Game) -> Needs:
    """Returns a game's needs: proven on its tree, or else judged by random games.

    A seat needs no memory where nothing is hidden, nor where its library says so.
    """
    tree = trees.if_small(game)
    sets = tree.sets if tree else _probe(game)
    seat = not (sets.observations_show_seats or (tree and tree.is_symmetric))
    recalls = None if tree else getattr(game, "observes_information_state", None)
    mean_turns = survey.of(game).length / (game.num_seats if game.takes_turns else 1)
    if not game.may_hide or (sets.observations_recall if recalls is None else recalls):
        return Needs(seat, 0, False, mean_turns)
    actions = not (tree and sets.observations_show_actions)
    return Needs(seat, int(sets.depths.max()), actions, mean_turns)
