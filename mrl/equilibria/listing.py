"""A fighter's strategy as the rows of a table that a person can read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.equilibria import information, policies, trees, walking

COLUMNS = "information_set", "seat", "previous_set", "own_moves", "view", "action", "probability"
_LISTED_GAMES, _MAX_MOVES = 1000, 400


def _in_self_play(
    table: interfaces.Table, fighter: interfaces.Fighter
) -> information.InformationSets:
    """Returns the information sets of some games in which the fighter plays all seats."""
    game: Any = table.seating.game
    walker, rng = walking.of(game), np.random.default_rng(0)

    def new_player() -> Any:
        player = fighter.enter()

        def act(history: walking.History, seat: int) -> int:
            seeds = rng.bit_generator.random_raw(1)
            return int(
                player.act(table.views(walker.states([history]), np.array([seat]), seeds))[0]
            )

        return act

    seeds = seeding.derive_each(0, np.arange(_LISTED_GAMES)).tolist()
    return information.in_games(game, seeds, _MAX_MOVES, new_player)


def rows(table: interfaces.Table, fighter: interfaces.Fighter) -> Iterator[dict[str, Any]]:
    """Yields a row with the `COLUMNS` for each legal action at each information set.

    A game that cannot be enumerated gives the information sets of 1,000 games of self-play.
    """
    game: Any = table.seating.game
    refusal = errors.UsageError(f"{fighter.name} gives no probabilities, so it has no such table")
    table.start(0)
    if fighter.probabilities_after(table.view(table.acting()[0], 0), None, None)[0] is None:
        raise refusal
    tree = trees.if_small(game)
    sets = tree.sets if tree else _in_self_play(table, fighter)
    if (policy := policies.Reader(sets, table).policy(fighter)) is None:
        raise refusal
    moves = [""] * len(policy)  # The names of the actions in each sequence.
    for index, (seat, parent) in enumerate(zip(sets.seats.tolist(), sets.parents.tolist())):
        state, previous = sets.states([index])[0], sets.owners[parent]
        view = " | ".join(game.view(state, seat).strip().splitlines())
        for sequence in range(sets.starts[index], sets.starts[index + 1]):
            name = game.action_name(state, seat, int(sets.actions[sequence]))
            moves[sequence] = f"{moves[parent]}, {name}" if previous >= 0 else name
            cells = index, seat, previous if previous >= 0 else "", moves[parent], view, name
            yield dict(zip(COLUMNS, (*cells, f"{policy[sequence]:.8f}")))
