"""Tests for your own games and agents, to run with yours, and fake environments for them."""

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
