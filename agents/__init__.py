"""Agents that learn, and fighters that take a seat."""

from typing import TYPE_CHECKING

from mrl import lazy
from mrl.agents.catalogue import fighter, register
from mrl.players import as_actor

if TYPE_CHECKING:
    from mrl.agents.alphazero.agent import AlphaZero
    from mrl.agents.ddpg.agent import DDPG, TD3
    from mrl.agents.dqn.agent import DQN
    from mrl.agents.mappo.agent import MAPPO
    from mrl.agents.mcts.agent import MCTS
    from mrl.agents.qmix.agent import QMIX

__all__ = [
    "DDPG",
    "DQN",
    "MAPPO",
    "MCTS",
    "QMIX",
    "TD3",
    "AlphaZero",
    "as_actor",
    "fighter",
    "register",
]
_FOLDERS = {"AlphaZero": "alphazero", "DDPG": "ddpg", "TD3": "ddpg", "DQN": "dqn", "MCTS": "mcts"}
_FOLDERS |= {"MAPPO": "mappo", "QMIX": "qmix"}
__getattr__ = lazy.attributes(__name__, {k: f"{folder}.agent" for k, folder in _FOLDERS.items()})
