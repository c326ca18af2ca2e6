"""The store of steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors, settings
from mrl.replay import checking, kernels, memory, observations

_MIN_PRIORITY = 1e-6
_BYTES_BESIDE = 64  # Of a slot, beside its observation and its extras.
_LARGEST = float(np.finfo(np.float32).max)
_NUMBERS = int, float, np.number


class Transitions(NamedTuple):
    """n-step transitions. A target is `returns + discounts * value(next_observations)`."""

    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray  # 0 after a termination; a truncation keeps its bootstrap.
    next_observations: np.ndarray
    extras: np.ndarray
    weights: np.ndarray  # Importance weights, at most 1 in each batch.


class Drawn(NamedTuple):
    """`Transitions` without their contents, which stay in the store."""

    slots: np.ndarray
    ends: np.ndarray  # The slots of the next observations.
    returns: np.ndarray
    discounts: np.ndarray
    weights: np.ndarray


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
        pictures: Sequence[observations.Picture] = (),
    ):
        """An action is a whole number, or with `action_size` a vector of real ones.

        `pictures`, which an `Encoding` lists, are kept as bytes. A store that the machine's memory
        could not hold once it is full is refused.
        """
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
        others = 4 * (extras_size + (action_size or 0)) + _BYTES_BESIDE
        memory.check(capacity, observations.bytes_each(observation_size, pictures) + others)
        self._sums, self._size = np.zeros(2 * half), observation_size
        self.observations = (
            observations.WithPictures(self._capacity, observation_size, pictures, bodies)
            if pictures
            else observations.Observations(self._capacity, observation_size)
        )
        self._is_simple = bodies == 1 and action_size is None and not pictures
        self.extras = np.zeros((self._capacity, extras_size), np.float32)
        self.actions: np.ndarray = np.zeros(self._capacity, np.int32)
        if action_size is not None:
            self.actions = np.zeros((self._capacity, action_size), np.float32)
        self._strays = np.zeros(self._capacity, bool)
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
        self._push(observation, is_first=True)

    def _push(self, observation: np.ndarray, is_first: bool) -> None:
        self.observations.put(self._written, self._as_rows(observation), is_first)
        kernels.set_row(self._sums, self._written % self._capacity, self._none, 0.0)
        self._written += self._bodies

    def _as_rows(self, observation: Any) -> np.ndarray:
        return np.ascontiguousarray(observation, np.float32).reshape(self._bodies, self._size)

    def add(
        self,
        action: Any,
        reward: Any,
        discount: Any,
        next_observation: np.ndarray,
        extras: np.ndarray | None = None,
        acted: np.ndarray | None = None,
        strays: bool = False,
    ) -> None:
        """Records what followed the latest observation, for the bodies that `acted`, or all.

        No n-step return of an earlier step goes through one that `strays` from the policy.
        """
        if not self._written:
            raise errors.UsageError("observe_first must come before observe")
        slot = (self._written - self._bodies) % self._capacity
        if (
            self._is_simple
            and extras is None
            and acted is None
            and self._add_quickly(slot, action, reward, discount, next_observation)
        ):
            self._strays[slot] = strays
            return
        checking.check_finite(
            observation=next_observation,
            reward=reward,
            discount=discount,
            action=action,
            target=extras,
        )
        at = slice(slot, slot + self._bodies)
        self.actions[at], self._rewards[at], self._discounts[at] = action, reward, discount
        self._strays[at] = strays
        if extras is not None:
            self.extras[at] = extras
        self._push(next_observation, is_first=False)
        kernels.set_row(self._sums, slot, self._all if acted is None else acted, self._highest)
        self.steps += 1

    def _add_quickly(self, slot: int, action: Any, reward: Any, discount: Any, row: Any) -> bool:
        """The usual step, in a tenth of the time. It returns whether the step was of that kind."""
        ring = self.observations
        if not (
            isinstance(action, int | np.integer)
            and isinstance(reward, _NUMBERS)
            and isinstance(discount, _NUMBERS)
            and abs(float(reward)) + abs(float(discount)) <= _LARGEST
            and kernels.add_step(
                self._sums, ring.rows, ring.marks, slot, self._highest, self._as_rows(row)
            )
        ):
            return False
        self.actions[slot], self._rewards[slot], self._discounts[slot] = action, reward, discount
        self._written += 1
        self.steps += 1
        return True

    def rows(self) -> np.ndarray:
        """Returns a view of the observations that it holds, without any pictures."""
        return self.observations.rows[: self._written]

    def draw(self, *shape: int, n_step: int | None = None, discount: float | None = None) -> Drawn:
        """Draws transitions, in a shape whose last axis is one batch.

        `n_step` and `discount` replace its own, for one of several learners.
        """
        slots = self._draw(shape)
        ends, (returns, discounts) = np.empty_like(slots), np.empty((2, *shape), np.float32)
        kernels.look_ahead(
            *(self._priorities, self._rewards, self._discounts, self._strays, slots.ravel()),
            *(self._bodies, n_step or self._n_step),
            self._discount if discount is None else discount,
            *(returns.ravel(), discounts.ravel(), ends.ravel()),
        )
        weights = np.ones(shape, np.float32)
        if self._priority_exponent and self._importance_exponent:
            priorities = self._priorities[slots]
            weights[:] = (
                priorities.min(-1, keepdims=True) / priorities
            ) ** self._importance_exponent
        return Drawn(slots, ends, returns, discounts, weights)

    def batches(self, drawn: Drawn) -> Any:
        """Returns the contents of what was drawn."""
        return Transitions(
            observations=self.observations.take(drawn.slots),
            actions=self.actions[drawn.slots],
            returns=drawn.returns,
            discounts=drawn.discounts,
            next_observations=self.observations.take(drawn.ends),
            extras=self.extras.take(drawn.slots, axis=0),
            weights=drawn.weights,
        )

    def sample(self, *shape: int) -> tuple[np.ndarray, Transitions]:
        """Returns slots and their transitions, in a shape whose last axis is one batch."""
        drawn = self.draw(*shape)
        return drawn.slots, self.batches(drawn)

    def prioritise(self, slots: np.ndarray, td_errors: np.ndarray) -> None:
        """Sets the priorities of the latest sample. Nothing may be added in between."""
        if self._priority_exponent:
            sizes = np.abs(td_errors, dtype=np.float64).ravel() + _MIN_PRIORITY
            priorities = sizes**self._priority_exponent
            kernels.set_priorities(self._sums, slots.ravel(), priorities)
            self._highest = float(priorities.max())

    def save(self) -> dict[str, Any]:
        """Returns its contents and its generator, as arrays and JSON values.

        Observations of over 256 MiB are not copied, so write those out before adding more.
        """
        columns = {name: column[: self._written].copy() for name, column in self._columns().items()}
        columns |= self.observations.save(self._written)
        counts = {"written": self._written, "steps": self.steps, "highest": self._highest}
        return {**columns, **counts, "rng": self._rng.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        """Takes up what `save` returned."""
        used = min(state["written"], self._capacity)
        if len(state["observations"]) != used:
            raise errors.UsageError("the saved replay has another capacity or observation size")
        if "frames" not in state and isinstance(self.observations, observations.WithPictures):
            self.observations = observations.Observations(self._capacity, self._size)  # As saved.
        self.observations.restore(state)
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
            "actions": self.actions,
            "strays": self._strays,
            "rewards": self._rewards,
            "discounts": self._discounts,
            "extras": self.extras,
            "priorities": self._priorities,
        }
