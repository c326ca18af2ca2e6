"""Test games, played in batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrl import interfaces
from mrl.arena import playing, schedules
from mrl.interfaces import table as table_lib
from mrl.runs import scores


class Match(NamedTuple):
    """The results of one fighter's games against one opponent."""

    episodes: list[scores.Episode]
    share: float  # The share of opponents that it finished above, with a tie as a half.


def episode(score: float, outcome: int, num_seats: int, illegal_moves: int = 0) -> scores.Episode:
    """Returns the result of a game, whose `outcome` is 1, 0 or -1. A lone seat cannot win."""
    if num_seats == 1:
        return scores.Episode(score, None, illegal_moves)
    return scores.Episode(score, outcome > 0, illegal_moves, drawn=outcome == 0)


def play(
    table: interfaces.Table,
    fighter: interfaces.Fighter,
    opponent: interfaces.Fighter,
    count: int,
    seed: int,
) -> Match:
    """Plays `count` games, with the fighter in each seat in turn, and the opponent in the rest."""
    seats = table.num_seats
    fighters: Sequence[interfaces.Fighter] = [fighter, *[opponent] * (seats - 1)]
    referee = playing.Referee(lambda: table, fighters, schedules.Rotation(seats, seats, seed))
    games, _ = referee(range(count))
    own = games.lineups == 0
    mine, theirs = games.standings[own][:, None], games.standings[~own].reshape(count, -1)
    parts = games.rewards, table_lib.outcomes(games.standings), games.statuses > 0
    episodes = [
        episode(score, outcome, seats, int(forfeited))._replace(
            counts={"opponent_faults": 1} if has_fault else {}
        )
        for score, outcome, forfeited, has_fault in zip(
            *(part[own].tolist() for part in parts), (games.faults & ~own).any(1)
        )
    ]
    share = np.mean((mine > theirs) + (mine == theirs) / 2) if seats > 1 else 0.5
    return Match(episodes, float(share))
