"""The agents that learn, by name. Their settings load without TensorFlow."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from mrl.agents import config
from mrl.agents.own import config as own
from mrl.base import registry
from mrl.process import sources

T = TypeVar("T")
#: Each entry is an `AgentConfig` class.
AGENTS = registry.Registry("agent", is_inherited=True)


def register_agent(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """A decorator that names an agent, for `train`, `sweep`, `tune` and `bsuite`.

    It takes a function or a class that is called as `make(spec, seed, **settings)`, and returns an
    `acme.Actor`. Its further arguments are the `--agent_config` keys. An actor that is also an
    `acme.Saveable` has checkpoints. It may have `evaluator` and `diagnostics`, as an
    `interfaces.Agent` does. Registering a name of yours again replaces it.

    It also takes a class of `AgentConfig`, which can have presets, as the built-in agents do.

    Args:
        name: letters, digits, `_` and `-`.
        summary: for `mrl describe`; by default the first line of the docstring.
    """
    registry.check_name(name)

    def add(target: T) -> T:
        if inspect.isclass(target) and issubclass(target, config.AgentConfig):
            kind: Any = target.named(name, __doc__=target.__doc__)
        else:
            kind = own.of(name, target) if callable(target) else target
        AGENTS.register(name, kind, summary, "an agent of yours")
        if callable(target):
            AGENTS.versions[name] = sources.of_definition(target)
        return target

    return add


for _name, _path, _summary in (
    ("dqn", "dqn.config:DQNConfig", "deep Q-learning, for discrete actions"),
    ("boot_dqn", "boot_dqn.config:BootDQNConfig", "an ensemble that explores deeply"),
    ("recurrent_dqn", "recurrent_dqn.config:RecurrentDQNConfig", "DQN with a memory"),
    ("generalist", "generalist.config:GeneralistConfig", "remembers and explores, with no tuning"),
    ("mcts", "mcts.config:MCTSConfig", "search guided by a learned network"),
    ("alphazero", "alphazero.config:AlphaZeroConfig", "self-play in a game with rules"),
    ("ddpg", "ddpg.config:DDPGConfig", "policy gradients, for continuous actions"),
    ("td3", "ddpg.config:TD3Config", "ddpg with twin critics and a delayed policy"),
    ("ppo", "ppo.config:PPOConfig", "on-policy, for discrete or continuous actions"),
    ("mappo", "ppo.config:MAPPOConfig", "PPO for a team or a fleet"),
    ("qmix", "qmix.config:QMIXConfig", "Q-learning for a team; also VDN"),
):
    register_agent(_name, summary=_summary)(f"mrl.agents.{_path}")
