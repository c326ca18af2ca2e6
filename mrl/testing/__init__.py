"""Tests for your own games, to run with yours."""

from mrl.testing.games import GameTestMixin

__all__ = ["GameTestMixin"]
