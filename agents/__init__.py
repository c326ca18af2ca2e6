"""Agents that learn, and fighters that take a seat."""

from typing import TYPE_CHECKING

from mrl.agents.catalogue import fighter, register
from mrl.agents.config import AgentConfig
from mrl.agents.learners import register_agent
from mrl.base import lazy
from mrl.fighters.players import as_actor

if TYPE_CHECKING:
    from mrl.agents.alphazero.agent import AlphaZero
    from mrl.agents.boot_dqn.agent import BootDQN
    from mrl.agents.cfr.agent import CFR
    from mrl.agents.ddpg.agent import DDPG, TD3
    from mrl.agents.dqn.agent import DQN
    from mrl.agents.generalist.agent import Generalist
    from mrl.agents.loading import Run, load
    from mrl.agents.mcts.agent import MCTS
    from mrl.agents.muzero.agent import MuZero
    from mrl.agents.ppo.agent import MAPPO, PPO
    from mrl.agents.predictions import Prediction
    from mrl.agents.qmix.agent import QMIX
    from mrl.agents.recurrent_dqn.agent import RecurrentDQN
    from mrl.agents.sac.agent import SAC

__all__ = [
    "CFR",
    "DDPG",
    "DQN",
    "MAPPO",
    "MCTS",
    "PPO",
    "QMIX",
    "SAC",
    "TD3",
    "AgentConfig",
    "AlphaZero",
    "BootDQN",
    "Generalist",
    "MuZero",
    "Prediction",
    "RecurrentDQN",
    "Run",
    "as_actor",
    "fighter",
    "load",
    "register",
    "register_agent",
]
_MODULES = {name: f"{name.lower()}.agent" for name in __all__}
_MODULES |= {
    "BootDQN": "boot_dqn.agent",
    "RecurrentDQN": "recurrent_dqn.agent",
    "TD3": "ddpg.agent",
}
_MODULES |= {"MAPPO": "ppo.agent", "Prediction": "predictions", "Run": "loading", "load": "loading"}
__getattr__ = lazy.attributes(__name__, _MODULES)
