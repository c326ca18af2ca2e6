"""Which games can be searched, and by which expander."""

import numpy as np

from mrl import interfaces
from mrl.rules import game as rules_game
from mrl.search import config as config_lib
from mrl.search.expanders import compiled, python
from mrl.search.expanders import game as game_expander

_MAX_FORESIGHT_WORK = 1 << 17  # Bytes of states that two plies may copy at each leaf.


def refusal(game: interfaces.Game | None) -> str | None:
    """Returns why a game cannot be searched, if it cannot."""
    if game is None:
        return "it needs a game with native rules"
    return f"a move in {game.name} is too many choices to search" if game.action_shape else None


def foresees(game: interfaces.Game, config: config_lib.PlanConfig) -> bool:
    """On a very large board the look-ahead would cost more than it saves."""
    affordable = game.num_actions**2 * game.dtype.itemsize <= _MAX_FORESIGHT_WORK
    return config.prove and config.foresight and game.combinatorial and affordable


def expander(
    game: interfaces.Game, states: np.ndarray, config: config_lib.PlanConfig
) -> game_expander.GameExpander:
    if isinstance(game, rules_game.RulesGame):
        return python.PythonExpander(game, states)
    return compiled.CompiledExpander(game, states, foresees(game, config))
