"""Agents that learn, and fighters that take a seat."""

from typing import TYPE_CHECKING

from mrl import lazy
from mrl.agents.catalogue import fighter, register
from mrl.players import as_actor

if TYPE_CHECKING:
    from mrl.agents.alphazero.agent import AlphaZero
    from mrl.agents.dqn.agent import DQN
    from mrl.agents.mcts.agent import MCTS

__all__ = ["DQN", "MCTS", "AlphaZero", "as_actor", "fighter", "register"]
__getattr__ = lazy.attributes(
    __name__, {"DQN": "dqn.agent", "MCTS": "mcts.agent", "AlphaZero": "alphazero.agent"}
)
