"""Another name for `mrl.process.interrupts.deferred`."""

from mrl.process.interrupts import deferred

__all__ = ["deferred"]
