"""Models that a search can plan in: a copy of the environment, or a learned one."""

from typing import TYPE_CHECKING

from mrl.base import lazy
from mrl.interfaces import Model
from mrl.models.simulator import Simulator

if TYPE_CHECKING:
    from mrl.models.mlp import MLPModel

__all__ = ["MLPModel", "Model", "Simulator"]
__getattr__ = lazy.attributes(__name__, {"MLPModel": "mlp"})
