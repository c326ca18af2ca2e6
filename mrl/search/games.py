"""Checks whether a game can be searched, and chooses the expander for it."""

import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.rules import game as rules_game
from mrl.search import config as config_lib
from mrl.search.expanders import base, compiled, python

_MAX_FORESIGHT_WORK = 1 << 17  # Bytes of states that two plies may copy at each leaf.


def refusal(game: interfaces.Game | None, oracle: bool = False) -> str | None:
    """Returns why a game cannot be searched, or `None`. An `oracle` may read hidden state."""
    if game is None:
        return "it needs a game with native rules"
    if game.action_shape:
        return f"a move in {game.name} is an array of choices, and a search needs a single choice"
    return None if oracle else game.leak()


def foresees(game: interfaces.Game, config: config_lib.PlanConfig) -> bool:
    """Returns whether a search uses the two-ply look-ahead, which is too costly on large boards."""
    affordable = game.num_actions**2 * game.dtype.itemsize <= _MAX_FORESIGHT_WORK
    return config.prove and config.foresight and game.combinatorial and affordable


def expander(
    game: interfaces.Game, states: np.ndarray, config: config_lib.PlanConfig
) -> base.GameExpander:
    """Returns the expander for a search from `states` [B].

    Every search of a game goes through this function, which raises `UsageError` if the search might
    read hidden information without `config.oracle`.
    """
    if config.num_simulations and not config.oracle and (leak := game.leak(states)):
        raise errors.UsageError(f"cannot search {game.name}: {leak}")
    if isinstance(game, rules_game.RulesGame):
        return python.PythonExpander(game, states, config.oracle)
    return compiled.CompiledExpander(game, states, foresees(game, config))
