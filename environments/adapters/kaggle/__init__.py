"""The adapter for `kaggle_environments`: Kaggle's own engines, agents and runner."""

from typing import Any

from mrl import interfaces
from mrl.base import errors
from mrl.environments import games
from mrl.environments.adapters.kaggle import tables
from mrl.environments.adapters.kaggle.agents import KaggleFighter
from mrl.environments.adapters.kaggle.followed import KaggleTable
from mrl.environments.adapters.kaggle.rehearsing import Rehearsal, rehearse

__all__ = ["KaggleFighter", "KaggleTable", "Rehearsal", "load", "rehearse"]
#: The games that have both native rules and an engine in `kaggle_environments`.
NAMES = tuple(name for name in games.KAGGLE_GAMES if name != "tictactoe")


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    """Returns the table of `kaggle:<name>`.

    Args:
        name: The game's name in `kaggle_environments`.
        seed: Unused, because a table is seeded when each game starts.
        first_episode: Unused, for the same reason.
        config: The game's settings, under Kaggle's keys.

    Returns:
        A table with array observations for football and for the games with native rules, and a
            table with Kaggle's JSON observations and actions for any other game.
    """
    if name == "tictactoe":
        raise errors.UsageError("Kaggle no longer has tictactoe; use the native 'tictactoe'")
    if name == "football":
        from mrl.environments.adapters.football import table

        return table.load(config)
    if name in NAMES:
        return KaggleTable(games.make(name, config))
    return tables.JsonTable(name, config)
