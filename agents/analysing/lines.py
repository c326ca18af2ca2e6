"""Plays a main line through in a game's rules, for as long as its positions are certain."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.environments import native
from mrl.interfaces import moves as moves_lib
from mrl.interfaces import notation


def positions(
    views: interfaces.Views, line: Sequence[Any], seat: int | None = None
) -> Iterator[interfaces.Views]:
    """Yields what a seat, by default the next mover, sees after each move of a line.

    It stops before a position that depends on chance, on another seat's simultaneous move or on
    hidden information, and before an illegal move, which a learned model may propose.
    """
    game = views.seating.game
    if not game or game.num_movers > 1 or game.action_shape or not views.is_public(0):
        return
    states = views.states
    for action in line:
        if not views.legal[0, action]:
            return
        before, states = states, game.copy(states)
        game.step(states, [[action] * game.num_seats])
        if game.has_drawn(before, states) or not game.is_public(states[0]):
            return
        views = native.GameViews(views.seating, states, game.acting(states).argmax(1), views.seeds)
        yield (
            views
            if seat is None
            else native.GameViews(views.seating, states, np.array([seat]), views.seeds)
        )


def named(
    move: interfaces.MoveAnalysis, views: interfaces.Views, moves: notation.Notation
) -> interfaces.MoveAnalysis:
    """Returns a move with its name, and with the certain part of its line and the names in that."""
    line = list(move.line) or [move.action]
    names = [moves.name(move.action)]
    if isinstance(moves, notation.Listed):
        names = [moves.names.get(move.action, names[0])]
    if views.seating.game is None:  # Only a model knows the line's positions.
        names += map(str, line[1:])
    for action, later in zip(line[1:], positions(views, line)):
        if not later.legal[0, action]:
            break
        names.append(notation.of(later).name(action))
    plain = list(map(moves_lib.plain, line[: len(names)]))
    return move._replace(action=plain[0], name=names[0], line=plain, line_names=names)
