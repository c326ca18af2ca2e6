"""A replay buffer that samples sequences of consecutive steps, for recurrent networks."""

from typing import Any, NamedTuple

import numpy as np

from mrl.replay import kernels, store


class Sequences(NamedTuple):
    """A batch of sequences, each of up to T consecutive steps of one episode.

    The arrays are batch-major. B is the batch size, T is the replay's `length`, and D is the size
    of a flat observation. If several batches are sampled at once, B stands for all axes of the
    requested shape. The one-step target for step t of sequence b is
    `rewards[b, t] + discounts[b, t] * value(observations[b, t + 1])`.

    A sequence with fewer than T steps is padded at the end. The padding repeats the last
    observation, and its actions, rewards and discounts are arbitrary, so multiply each step's loss
    by `valid`.

    Attributes:
        observations: The flat observations o_0 to o_T, float32 [B, T + 1, D].
        actions: The action a_t taken at o_t. It is an index, int32 [B, T], or a vector, float32 [B,
            T, action_size].
        rewards: The reward r_t received for a_t, float32 [B, T].
        discounts: The product gamma * d_t of the replay's `discount` and the environment's discount
            after a_t, float32 [B, T]. It is 0 after a termination, but not after a truncation.
        valid: A mask, float32 [B, T], that is 1 for a real step and 0 for padding. Padding begins
            where the episode or the stored data end.
        extras: The extras stored with the first step only, float32 [B, extras_size]. Recurrent DQN
            stores the recurrent state from before o_0 there.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    valid: np.ndarray
    extras: np.ndarray


class SequenceReplay(store.Replay):
    """A `Replay` for a single body, whose batches are `Sequences` of consecutive steps.

    Each sequence ends with a sampled step. If the episode has fewer than `length - 1` stored steps
    before the sampled one, the sequence starts at the first of them and runs past the sampled step.
    """

    def __init__(self, capacity: int, observation_size: int, *, length: int, **options: Any):
        """Allocates the buffer.

        Args:
            capacity: Number of slots, as in `Replay`.
            observation_size: Size D of a flat observation.
            length: Number of steps T in a sequence.
            **options: Keyword arguments of `Replay`, of which `seed` is required.
        """
        super().__init__(capacity, observation_size, **options)
        self._length = length

    def batches(self, drawn: store.SampledSlots, keeps_bytes: bool = False) -> Sequences:
        slots = np.empty((drawn.slots.size, self._length + 1), np.int64)
        kernels.sequence_slots(self._priorities, drawn.slots.ravel(), slots)
        slots = slots.reshape(*drawn.slots.shape, -1)
        steps = slots[..., :-1]
        return Sequences(
            self.observations.take(slots, keeps_bytes),
            self.actions[steps],
            self._rewards[steps],
            np.float32(self._discount) * self._discounts[steps],
            (self._priorities[steps] > 0).astype(np.float32),
            self.extras.take(slots[..., 0], 0),
        )
