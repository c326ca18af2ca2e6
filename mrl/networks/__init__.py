"""Sonnet torsos, heads and input encodings."""

from typing import TYPE_CHECKING

from mrl.base import lazy
from mrl.networks.catalogue import register

if TYPE_CHECKING:
    from mrl.networks.encoding import encoded_as, raw_observations
    from mrl.networks.layers import DuellingHead, DuellingMLP, PolicyValueHead, call, flatten

__all__ = [
    "DuellingHead",
    "DuellingMLP",
    "PolicyValueHead",
    "call",
    "encoded_as",
    "flatten",
    "raw_observations",
    "register",
]
__getattr__ = lazy.attributes(
    __name__,
    {**dict.fromkeys(__all__, "layers"), "encoded_as": "encoding", "raw_observations": "encoding"},
)
