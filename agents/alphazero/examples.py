"""What self-play stores of a position, and how that becomes a network's input again."""

from typing import Any

import numpy as np

from mrl import interfaces
from mrl.replay import sparse
from mrl.rules import survey

#: The parts of an example that have a number for each action.
BY_ACTION = ("policies",)


def columns(game: interfaces.Game) -> dict[str, tuple[tuple[int, ...], Any]]:
    """Returns the shape and type of each part of an example."""
    size = 4 * game.num_movers * game.features.size if game.dtype.hasobject else game.dtype.itemsize
    return {
        "states": ((size,), np.uint8),  # As `stored` returns them.
        "policies": ((game.num_seats, game.num_actions), np.float16),  # -1 where ruled out.
        "values": ((game.num_seats,), np.float32),
        "seats": ((game.num_seats,), bool),  # Those that there is something to learn from.
    }


def size(game: interfaces.Game) -> int:
    """Returns the bytes of one example, at the number of legal moves that random play meets."""
    sizes = {name: np.zeros(*column).nbytes for name, column in columns(game).items()}
    if sparse.is_wide(game.num_actions):
        legal = round(game.num_movers * survey.of(game).branching)
        sizes["policies"] = sparse.ROW_OVERHEAD + legal * 6  # An int32 and a float16 each.
    return sum(sizes.values())


def stored(game: interfaces.Game, states: np.ndarray) -> np.ndarray:
    """Returns bytes [B, N]: compiled states themselves, or else their movers' rows of features."""
    if not game.dtype.hasobject:
        return game.pack(states)
    rows = np.zeros((len(states), game.num_movers, game.features.size), np.float32)
    places, seats = np.nonzero(game.acting(states))
    rows[places, seats % game.num_movers] = game.features.rows(states, places, seats)
    return rows.reshape(len(states), -1).view(np.uint8)


def rows(
    shown: interfaces.Features, states: np.ndarray, places: np.ndarray, seats: np.ndarray
) -> np.ndarray:
    """Returns the features, [K, D], of K acting seats, each at a place in some `stored` states."""
    game = shown.game
    if not game.dtype.hasobject:
        return shown.rows(game.unpack(states), places, seats)
    by_mover = states.view(np.float32).reshape(len(states), game.num_movers, -1)
    return by_mover[places, seats % game.num_movers]
