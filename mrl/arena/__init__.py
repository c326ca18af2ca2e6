"""Battles and rated tournaments between fighters."""

from mrl.arena.battle import Battle, Tournament
from mrl.arena.comparing import Comparison, Verdict
from mrl.arena.playing import Incident, Kept, Step
from mrl.arena.ratings import Rating
from mrl.arena.tally import Record, Results

__all__ = [
    "Battle",
    "Comparison",
    "Incident",
    "Kept",
    "Rating",
    "Record",
    "Results",
    "Step",
    "Tournament",
    "Verdict",
]
