"""Test mixins for your own games and agents, and fake environments to test agents in."""

from mrl.testing.agents import AgentTestMixin
from mrl.testing.fakes import ContinuousEnvironment, DiscreteEnvironment, Environment
from mrl.testing.games import GameTestMixin

__all__ = [
    "AgentTestMixin",
    "ContinuousEnvironment",
    "DiscreteEnvironment",
    "Environment",
    "GameTestMixin",
]
