"""Games as `dm_env` environments, with all seats at once or with one seat and opponents."""

from mrl.environments.catalogue import game, make
from mrl.environments.wrappers import SinglePrecision, StepLimit
from mrl.interfaces import OLT

__all__ = ["OLT", "SinglePrecision", "StepLimit", "game", "make"]
