"""Playing a submission in Kaggle's own runner."""

import importlib.util
import os
from typing import Any, NamedTuple

from mrl import interfaces
from mrl.environments import games
from mrl.environments.adapters.kaggle import engines


class Rehearsal(NamedTuple):
    """How a bot file fared in one game in Kaggle's own runner."""

    seat: int
    opponent: str
    status: str
    reward: float | None
    first_seconds: float
    longest_seconds: float  # Of the moves after the first.
    error: str  # The last line that it wrote to standard error.


def can_rehearse(game: interfaces.Game) -> bool:
    return (
        game.name in games.KAGGLE_GAMES
        and game.name != "tictactoe"
        and importlib.util.find_spec("kaggle_environments") is not None
    )


def rehearse(
    path: os.PathLike[str], game: Any, seat: int, opponent: str | None = None, seed: int = 0
) -> Rehearsal:
    """Plays a file in one seat, and one of the agents that come with the game in the others."""
    engine = engines.make(game.name, game.kaggle_configuration())
    opponent, seat = opponent or next(iter(engine.agents)), seat % game.num_seats
    lineup = [os.fspath(path) if each == seat else opponent for each in range(game.num_seats)]
    with engines.seeded(seed):
        last = engine.run(lineup)[-1][seat]
    logs = [step[seat] for step in engine.logs if len(step) > seat and step[seat]]
    first, *later = [log["duration"] for log in logs] or [0.0]
    error = "".join(log["stderr"] for log in logs).strip().rpartition("\n")[2]
    return Rehearsal(
        seat, opponent, last["status"], last["reward"], first, max(later, default=0.0), error
    )
