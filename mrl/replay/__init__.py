"""In-process replay: one store of steps, from which n-step transitions are sampled."""

from mrl.replay.store import Replay, Transitions

__all__ = ["Replay", "Transitions"]
