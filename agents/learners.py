"""The agents that learn, by name. Their settings load without TensorFlow."""

from mrl.base import registry

#: Each entry is an `AgentConfig` class.
AGENTS = registry.Registry("agent")
#: Each entry makes that agent: `build(config, seating, environment, seed)`.
BUILDERS = registry.Registry("agent")

for _name, _folder, _config, _summary in (
    ("dqn", "dqn", "DQNConfig", "deep Q-learning, for discrete actions"),
    ("boot_dqn", "boot_dqn", "BootDQNConfig", "an ensemble that explores deeply"),
    ("recurrent_dqn", "recurrent_dqn", "RecurrentDQNConfig", "DQN with a memory"),
    ("generalist", "generalist", "GeneralistConfig", "remembers and explores, with no tuning"),
    ("mcts", "mcts", "MCTSConfig", "search guided by a learned network"),
    ("alphazero", "alphazero", "AlphaZeroConfig", "self-play in a game with rules"),
    ("ddpg", "ddpg", "DDPGConfig", "policy gradients, for continuous actions"),
    ("td3", "ddpg", "TD3Config", "ddpg with twin critics and a delayed policy"),
    ("mappo", "mappo", "MAPPOConfig", "PPO for one body, a team or a fleet"),
    ("qmix", "qmix", "QMIXConfig", "Q-learning for a team; also VDN"),
):
    AGENTS.add(_name, f"mrl.agents.{_folder}.config:{_config}", _summary)
    BUILDERS.add(_name, f"mrl.agents.{_folder}.agent:build", _summary)
