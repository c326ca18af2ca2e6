"""Stretches of episodes, from the same store as transitions."""

from typing import Any, NamedTuple

import numpy as np

from mrl.replay import kernels, store


class Sequences(NamedTuple):
    """Up to T steps in a row."""

    observations: np.ndarray  # [T + 1, D]
    actions: np.ndarray  # [T]
    rewards: np.ndarray
    discounts: np.ndarray
    valid: np.ndarray  # 1, and then 0 once the episode or the data have ended.
    extras: np.ndarray  # Those of the first step.


class SequenceReplay(store.Replay):
    """A stretch ends at a drawn step, or is the start of that step's episode."""

    def __init__(self, capacity: int, observation_size: int, *, length: int, **options: Any):
        super().__init__(capacity, observation_size, **options)
        self._length = length

    def batches(self, drawn: store.Drawn) -> Sequences:
        slots = np.empty((drawn.slots.size, self._length + 1), np.int64)
        kernels.stretch(self._priorities, drawn.slots.ravel(), slots)
        slots = slots.reshape(*drawn.slots.shape, -1)
        steps = slots[..., :-1]
        return Sequences(
            self.observations.take(slots),
            self.actions[steps],
            self._rewards[steps],
            np.float32(self._discount) * self._discounts[steps],
            (self._priorities[steps] > 0).astype(np.float32),
            self.extras.take(slots[..., 0], 0),
        )
