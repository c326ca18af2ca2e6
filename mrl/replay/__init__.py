"""In-process replay buffers that sample n-step transitions or fixed-length sequences."""

from mrl.replay.checking import check_finite
from mrl.replay.sequences import SequenceReplay, Sequences
from mrl.replay.store import Replay, Transitions

__all__ = ["Replay", "SequenceReplay", "Sequences", "Transitions", "check_finite"]
