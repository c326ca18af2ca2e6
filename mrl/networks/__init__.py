"""Sonnet modules for agents, and the machinery that trains them and runs them fast."""

from typing import TYPE_CHECKING

from mrl.base import lazy

if TYPE_CHECKING:
    from mrl.networks.encoding import raw_observations
    from mrl.networks.layers import DuellingHead, DuellingMLP, PolicyValueHead

__all__ = ["DuellingHead", "DuellingMLP", "PolicyValueHead", "raw_observations"]
__getattr__ = lazy.attributes(
    __name__, {**dict.fromkeys(__all__, "layers"), "raw_observations": "encoding"}
)
