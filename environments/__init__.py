"""Games as `dm_env` environments, in which the caller plays all seats or one against opponents."""

from typing import TYPE_CHECKING

from mrl.base import lazy
from mrl.environments.batch import Vector
from mrl.environments.catalogue import game, make
from mrl.environments.encodings import KaggleEncoding
from mrl.environments.episodes.episode import Episode
from mrl.environments.episodes.transcript import Transcript
from mrl.environments.games import register
from mrl.environments.vectors.making import make_vector
from mrl.environments.wrappers import FrameStack, SinglePrecision, StepLimit
from mrl.interfaces import OLT, Bodies

if TYPE_CHECKING:
    from mrl.environments.adapters.gymnasium.outward import to_gymnasium
    from mrl.environments.adapters.pettingzoo.outward import to_pettingzoo

__all__ = [
    "OLT",
    "Bodies",
    "Episode",
    "FrameStack",
    "KaggleEncoding",
    "SinglePrecision",
    "StepLimit",
    "Transcript",
    "Vector",
    "game",
    "make",
    "make_vector",
    "register",
    "to_gymnasium",
    "to_pettingzoo",
]
__getattr__ = lazy.attributes(
    __name__,
    {"to_gymnasium": "adapters.gymnasium.outward", "to_pettingzoo": "adapters.pettingzoo.outward"},
)
