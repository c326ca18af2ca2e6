"""Test games, played in batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrl import interfaces
from mrl.arena import playing, schedules
from mrl.interfaces import table as table_lib
from mrl.runs import scores


class Match(NamedTuple):
    episodes: list[scores.Episode]
    share: float  # Of the opponents that it finished above, with a tie as a half.


def play(
    table: interfaces.Table,
    fighter: interfaces.Fighter,
    opponent: interfaces.Fighter,
    count: int,
    seed: int,
) -> Match:
    """The fighter takes each seat in turn, and the opponent all the others."""
    seats = table.num_seats
    fighters: Sequence[interfaces.Fighter] = [fighter, *[opponent] * (seats - 1)]
    referee = playing.Referee(lambda: table, fighters, schedules.Rotation(seats, seats, seed))
    games, _ = referee(range(count))
    own = games.lineups == 0
    mine, theirs = games.standings[own][:, None], games.standings[~own].reshape(count, -1)
    wins = table_lib.outcomes(games.standings)[own] > 0
    parts = games.rewards[own].tolist(), wins.tolist(), (games.statuses[own] > 0).tolist()
    share = np.mean((mine > theirs) + (mine == theirs) / 2) if seats > 1 else 0.5
    return Match([scores.Episode(*each) for each in zip(*parts)], float(share))
