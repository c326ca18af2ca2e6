"""Kaggle's own engines and agents."""

from typing import Any

from mrl import interfaces
from mrl.base import errors
from mrl.environments import games
from mrl.environments.adapters.kaggle import tables
from mrl.environments.adapters.kaggle.agents import KaggleFighter
from mrl.environments.adapters.kaggle.followed import KaggleTable
from mrl.environments.adapters.kaggle.rehearsing import Rehearsal, rehearse

__all__ = ["KaggleFighter", "KaggleTable", "Rehearsal", "load", "rehearse"]
NAMES = tuple(name for name in games.KAGGLE_GAMES if name != "tictactoe")  # With native rules.


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    if name == "tictactoe":
        raise errors.UsageError("Kaggle no longer has tictactoe; use the native 'tictactoe'")
    if name == "football":
        from mrl.environments.adapters.football import table

        return table.load(config)
    return (
        KaggleTable(games.make(name, config)) if name in NAMES else tables.JsonTable(name, config)
    )
