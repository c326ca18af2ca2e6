"""The registry of the agents that learn. Their settings load without TensorFlow."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from mrl.agents import config
from mrl.agents.own import config as own
from mrl.base import registry, sources

T = TypeVar("T")
#: Each entry is an `AgentConfig` class.
AGENTS = registry.Registry("agent", is_inherited=True)


def _extends_built_in(target: Any) -> bool:
    """Whether a class extends a built-in agent, and is not constructed as `(spec, seed, ...)`."""
    if not (inspect.isclass(target) and hasattr(target, "from_config")):
        return False
    parameters = inspect.signature(target).parameters
    seed = parameters.get("seed")
    takes_settings = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if seed is None or seed.kind is seed.KEYWORD_ONLY:
        return True
    return takes_settings and seed.default is not seed.empty


def _config_of(name: str, subclass: Any) -> type[config.AgentConfig]:
    """Returns the settings' class that builds a subclass of a built-in agent."""
    members = {"subclass": subclass, "__doc__": subclass.__doc__}
    if not subclass.evaluator.__module__.startswith("mrl.agents."):
        # Its run must play through that evaluator, and not through the frozen graph alone.
        members |= {"fighter": config.AgentConfig.fighter, "remembers": True}
    return subclass.Config.named(name, **members)


def register_agent(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """A decorator that registers an agent, for `train`, `sweep`, `tune` and `bsuite`.

    It takes any of three things:

    - A subclass of a built-in agent, such as `DQN`. The subclass keeps its base's settings and
      presets. To add a setting, give it a class `Config` that extends the base's `Config`.
    - A function or a class that is called as `make(spec, seed, **settings)` and returns an
      `acme.Actor`. Its further arguments are the `--agent_config` keys. An actor that is also an
      `acme.Saveable` has checkpoints. It may have `evaluator` and `diagnostics`, as an
      `interfaces.Agent` does.
    - A subclass of `AgentConfig`, for an agent of your own with presets.

    Args:
        name: letters, digits, `_` and `-`. Registering a name of yours again replaces it.
        summary: the line that `mrl describe` prints; by default the docstring's first line.
    """
    registry.check_name(name)

    def add(target: T) -> T:
        if inspect.isclass(target) and issubclass(target, config.AgentConfig):
            kind: Any = target.named(name, __doc__=target.__doc__)
        elif _extends_built_in(target):
            kind = _config_of(name, target)
        else:
            kind = own.of(name, target) if callable(target) else target
        AGENTS.register(name, kind, summary, "an agent of yours")
        if callable(target):
            AGENTS.versions[name] = sources.of_definition(target)
        return target

    return add


for _name, _path, _summary in (
    ("dqn", "dqn.config:DQNConfig", "deep Q-learning, for discrete actions"),
    ("boot_dqn", "boot_dqn.config:BootDQNConfig", "bootstrapped DQN, for deep exploration"),
    ("recurrent_dqn", "recurrent_dqn.config:RecurrentDQNConfig", "DQN with a memory"),
    ("generalist", "generalist.config:GeneralistConfig", "remembers and explores, with no tuning"),
    ("mcts", "mcts.config:MCTSConfig", "search guided by a learned network"),
    ("alphazero", "alphazero.config:AlphaZeroConfig", "self-play in a game with rules"),
    ("muzero", "muzero.config:MuZeroConfig", "search in a learned model, with or without rules"),
    ("cfr", "cfr.config:CFRConfig", "counterfactual regret minimisation, to solve a small game"),
    ("ddpg", "ddpg.config:DDPGConfig", "deterministic policy gradients, for continuous actions"),
    ("td3", "ddpg.config:TD3Config", "ddpg with twin critics and a delayed policy"),
    ("sac", "sac.config:SACConfig", "soft actor-critic, for continuous actions"),
    (
        "ppo",
        "ppo.config:PPOConfig",
        "proximal policy optimisation, for discrete or continuous actions",
    ),
    ("mappo", "ppo.config:MAPPOConfig", "PPO for a team or a fleet"),
    ("qmix", "qmix.config:QMIXConfig", "Q-learning for a team; also VDN"),
):
    register_agent(_name, summary=_summary)(f"mrl.agents.{_path}")
