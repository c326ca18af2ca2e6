"""Native rules, one file or folder a game."""

from collections.abc import Mapping
from typing import Any

from mrl import registry, settings

GAMES = registry.Registry("game")
for _name, _target, _summary in (
    ("connectx", "connectx:ConnectX", "Connect Four on any board"),
    ("tictactoe", "tictactoe:TicTacToe", "three in a row on 3×3"),
    ("halite", "halite:Halite", "fleets that mine a torus"),
    ("hungry_geese", "hungry_geese:HungryGeese", "snakes on a torus"),
    ("rps", "rps:RPS", "rock, paper, scissors, 999 times"),
    ("mab", "mab:MAB", "shared bandits that wear out"),
):
    GAMES.add(_name, f"{__name__}.{_target}", _summary)


def make(name: str, config: Mapping[str, Any]) -> Any:
    kind = GAMES[name]
    settings.refuse_unknown(name, config, kind.Config)
    return kind(kind.Config(**config))
