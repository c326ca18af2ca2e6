"""The store of steps."""

from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors, settings
from mrl.replay import checking, kernels

_MIN_PRIORITY = 1e-6


class Transitions(NamedTuple):
    """n-step transitions. A target is `returns + discounts * value(next_observations)`."""

    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray  # 0 after a termination; a truncation keeps its bootstrap.
    next_observations: np.ndarray
    extras: np.ndarray
    weights: np.ndarray  # Importance weights, at most 1 in each batch.


class Replay:
    """A ring of slots, each an observation and what was done from it.

    Every observation is stored once, so an episode's last one takes a slot of its own. With N
    bodies a step takes N slots in a row, and its arguments have a leading axis.
    Prioritised sampling follows Schaul et al. (2016); an exponent of 0 makes it uniform.
    """

    def __init__(
        self,
        capacity: int,
        observation_size: int,
        *,
        seed: int,
        bodies: int = 1,
        action_size: int | None = None,
        extras_size: int = 0,
        n_step: int = 1,
        discount: float = 1.0,
        priority_exponent: float = 0.0,
        importance_sampling_exponent: float = 0.0,
    ):
        """An action is a whole number, or with `action_size` a vector of real ones."""
        # Two steps more keep one whole transition while the next episode begins.
        steps = -(-settings.checked("the replay capacity", capacity, int, 1, 10**9) // bodies) + 2
        self._capacity, self._bodies = steps * bodies, bodies
        self._all, self._none = np.ones(bodies, bool), np.zeros(bodies, bool)
        self._n_step = settings.checked("n_step", n_step, int, 1)
        self._discount = settings.checked("discount", discount, float, 0, 1)
        self._priority_exponent = priority_exponent
        self._importance_exponent = importance_sampling_exponent
        self._rng = np.random.default_rng(seed)
        half = 1 << (self._capacity - 1).bit_length()
        try:
            self._sums = np.zeros(2 * half)
            self._observations = np.zeros((self._capacity, observation_size), np.float32)
            self._extras = np.zeros((self._capacity, extras_size), np.float32)
        except MemoryError as error:
            raise errors.UsageError(f"a replay of {capacity} steps does not fit: {error}") from None
        self._actions: np.ndarray = np.zeros(self._capacity, np.int32)
        if action_size is not None:
            self._actions = np.zeros((self._capacity, action_size), np.float32)
        self._rewards = np.zeros(self._capacity, np.float32)
        self._discounts = np.zeros(self._capacity, np.float32)
        self._priorities = self._sums[half : half + self._capacity]
        self._highest = 1.0
        self._written = 0
        #: How many steps were ever added.
        self.steps = 0

    def add_first(self, observation: np.ndarray) -> None:
        """Starts an episode."""
        checking.check_finite(observation=observation)
        self._push(observation)

    def _push(self, observation: np.ndarray) -> None:
        slot = self._written % self._capacity
        self._observations[slot : slot + self._bodies] = observation
        kernels.set_row(self._sums, slot, self._none, 0.0)
        self._written += self._bodies

    def add(
        self,
        action: Any,
        reward: Any,
        discount: Any,
        next_observation: np.ndarray,
        extras: np.ndarray | None = None,
        acted: np.ndarray | None = None,
    ) -> None:
        """Records what followed the latest observation, for the bodies that `acted`, or all."""
        if not self._written:
            raise errors.UsageError("observe_first must come before observe")
        checking.check_finite(
            observation=next_observation,
            reward=reward,
            discount=discount,
            action=action,
            target=extras,
        )
        slot = (self._written - self._bodies) % self._capacity
        at = slice(slot, slot + self._bodies)
        self._actions[at], self._rewards[at], self._discounts[at] = action, reward, discount
        if extras is not None:
            self._extras[at] = extras
        kernels.set_row(self._sums, slot, self._all if acted is None else acted, self._highest)
        self._push(next_observation)
        self.steps += 1

    def sample(self, *shape: int) -> tuple[np.ndarray, Transitions]:
        """Returns slots and their transitions, in a shape whose last axis is one batch."""
        slots = self._draw(shape).ravel()
        ends, (returns, discounts) = np.empty_like(slots), np.empty((2, len(slots)), np.float32)
        kernels.look_ahead(
            *(self._priorities, self._rewards, self._discounts, slots),
            *(self._bodies, self._n_step, self._discount, returns, discounts, ends),
        )
        slots = slots.reshape(shape)
        priorities = self._priorities[slots]
        weights = (priorities.min(axis=-1, keepdims=True) / priorities) ** self._importance_exponent
        return slots, Transitions(
            observations=self._observations.take(slots, axis=0),
            actions=self._actions[slots],
            returns=returns.reshape(shape),
            discounts=discounts.reshape(shape),
            next_observations=self._observations.take(ends.reshape(shape), axis=0),
            extras=self._extras.take(slots, axis=0),
            weights=weights.astype(np.float32),
        )

    def prioritise(self, slots: np.ndarray, td_errors: np.ndarray) -> None:
        """Sets the priorities of the latest sample. Nothing may be added in between."""
        if self._priority_exponent:
            sizes = np.abs(td_errors, dtype=np.float64).ravel() + _MIN_PRIORITY
            priorities = sizes**self._priority_exponent
            kernels.set_priorities(self._sums, slots.ravel(), priorities)
            self._highest = float(priorities.max())

    def save(self) -> dict[str, Any]:
        """Returns its contents and its generator, as arrays and JSON values."""
        columns = {name: column[: self._written].copy() for name, column in self._columns().items()}
        counts = {"written": self._written, "steps": self.steps, "highest": self._highest}
        return {**columns, **counts, "rng": self._rng.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        """Takes up what `save` returned."""
        used = min(state["written"], self._capacity)
        if state["observations"].shape != self._observations[:used].shape:
            raise errors.UsageError("the saved replay has another capacity or observation size")
        self._sums[:] = 0
        kernels.set_priorities(self._sums, np.arange(used), state["priorities"])
        for name, column in self._columns().items():
            column[:used] = state[name]
        self._written, self.steps, self._highest = (
            state["written"],
            state["steps"],
            state["highest"],
        )
        self._rng.bit_generator.state = state["rng"]

    def _draw(self, shape: tuple[int, ...]) -> np.ndarray:
        if self._sums[1] == 0:
            raise errors.UsageError("the replay holds no transition")
        slots = np.empty(shape, np.int64)
        kernels.draw(self._sums, self._rng.random(slots.size), slots.ravel())
        return slots

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            "observations": self._observations,
            "actions": self._actions,
            "rewards": self._rewards,
            "discounts": self._discounts,
            "extras": self._extras,
            "priorities": self._priorities,
        }
