"""The interfaces to implement to add a game, an adapter, a model, a fighter or an agent.

A *seat* is a player index, a *fighter* is a player that can take a seat, and a *body* is one agent
of a team that shares a seat. Array shapes use B for the batch size, S for the number of seats, A
for the number of actions and N for the number of bodies.
"""

from mrl.base.settings import Settings
from mrl.interfaces.agent import Agent
from mrl.interfaces.analysis import Analysis, MoveAnalysis
from mrl.interfaces.bodies import Bodies
from mrl.interfaces.entities import EntityLayout, EntitySet, Part
from mrl.interfaces.features import Features, MaskedFeatures, Symmetries
from mrl.interfaces.fighter import Fault, Fighter
from mrl.interfaces.game import Game
from mrl.interfaces.grid import Cell, Grid
from mrl.interfaces.model import Model
from mrl.interfaces.observation import OLT, Categorical
from mrl.interfaces.rules import Rules, SimultaneousRules
from mrl.interfaces.seating import Seating
from mrl.interfaces.table import Table
from mrl.interfaces.views import Views

__all__ = [
    "OLT",
    "Agent",
    "Analysis",
    "Bodies",
    "Categorical",
    "Cell",
    "EntityLayout",
    "EntitySet",
    "Fault",
    "Features",
    "Fighter",
    "Game",
    "Grid",
    "MaskedFeatures",
    "Model",
    "MoveAnalysis",
    "Part",
    "Rules",
    "Seating",
    "Settings",
    "SimultaneousRules",
    "Symmetries",
    "Table",
    "Views",
]
