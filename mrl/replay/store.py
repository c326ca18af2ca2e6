"""A replay buffer of n-step transitions, with optional prioritised sampling."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors, settings
from mrl.replay import checking, kernels, memory, observations, sparse

_MIN_PRIORITY = 1e-6
_SLOT_OVERHEAD = 64  # Bytes that a slot takes in addition to its observation and extras.
_INTEGERS, _NUMBERS = (np.integer, int), (float, np.number, int)


class Transitions(NamedTuple):
    """A batch of n-step transitions, as a loss function receives it.

    The TD target is `returns + discounts * value(next_observations)`. Do not multiply by the
    discount factor again, because `discounts` includes it.

    B is the batch size, and D is the size of a flat observation. If several batches are sampled at
    once, B stands for all axes of the requested shape. A transition starts at a step t and spans m
    steps. Usually m is the replay's `n_step`. It is smaller where the episode or the stored data
    end, or where a later step was added with `strays=True`. Below, gamma is the replay's
    `discount`, and r_t and d_t are the environment's reward and discount after the action a_t.

    Attributes:
        observations: The flat observation o_t at which the action was taken, float32 [B, D].
        actions: The action a_t. It is an index, int32 [B], or a vector, float32 [B, action_size].
        returns: The discounted sum of the m rewards, without any bootstrap value, float32 [B]:
            `r_t + gamma * d_t * r_{t+1} + gamma^2 * d_t * d_{t+1} * r_{t+2} + ...`.
        discounts: The weight of the bootstrap value, float32 [B]:
            `gamma^m * d_t * ... * d_{t+m-1}`. It is 0 after a termination, but not after a
            truncation such as a time limit.
        next_observations: The flat observation o_{t+m} to bootstrap from, float32 [B, D].
        extras: The extras stored with step t, float32 [B, extras_size], such as the bootstrap mask
            of Bootstrapped DQN or the visit distribution of MCTS. DDPG and TD3 replace them with
            standard normal noise in the shape of `actions`.
        weights: The importance-sampling weight by which to multiply each transition's loss, float32
            [B]: `(p_min / p)^importance_sampling_exponent`, where p is the transition's sampling
            probability and p_min is the smallest in its batch. The largest weight in a batch is 1,
            and with uniform sampling all weights are 1.
    """

    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_observations: np.ndarray
    extras: np.ndarray
    weights: np.ndarray


class SampledSlots(NamedTuple):
    """A sample of transitions whose observations, actions and extras are still in the replay.

    Every field has the shape that was passed to `Replay.draw`.

    Attributes:
        slots: The slot at which each transition starts.
        ends: The slot of each transition's next observation.
        returns: The n-step returns, as in `Transitions`.
        discounts: The weights of the bootstrap values, as in `Transitions`.
        weights: The importance-sampling weights, as in `Transitions`.
    """

    slots: np.ndarray
    ends: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    weights: np.ndarray


class Replay:
    """A ring buffer of steps, from which n-step `Transitions` are sampled.

    Each slot holds an observation, and the action, reward and discount that followed it. Every
    observation is stored once, so the last observation of an episode takes an extra slot. With N
    bodies, a step takes N consecutive slots. Prioritised sampling follows Schaul et al. (2016).

    Attributes:
        steps: Number of steps added so far, including those that have been overwritten.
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
        pictures: Sequence[observations.ImageColumns] = (),
        mask: slice | None = None,
        extras_are_policies: bool = False,
    ):
        """Allocates the buffer.

        Args:
            capacity: Number of slots, summed over all bodies. New steps overwrite the oldest.
            observation_size: Size D of one body's flat observation.
            seed: Seed of the random generator that draws the samples.
            bodies: Number of bodies N whose steps are added together.
            action_size: Size of a continuous action vector, or `None` for a discrete action.
            extras_size: Size of the float32 vector of extras that is stored with each step.
            n_step: Largest number of steps that a transition spans.
            discount: The discount factor gamma, which multiplies the environment's discounts.
            priority_exponent: The exponent alpha of prioritised replay. A transition is sampled in
                proportion to `(|TD error| + 1e-6)^alpha`, so 0 gives uniform sampling.
            importance_sampling_exponent: The exponent beta of the importance-sampling weights. With
                0, all weights are 1.
            pictures: The parts of an observation that are images, as `Encoding.pictures` lists
                them. They are stored as bytes.
            mask: The columns of an observation that mark the legal actions, as `Encoding.mask` has
                them. From 1,024 actions on, only the legal ones are stored.
            extras_are_policies: Whether the extras are a probability for each action. From 1,024
                actions on, only those that are not 0 are stored.

        Raises:
            UsageError: If the full buffer would not fit in the machine's memory.
        """
        # Two spare steps ensure that a whole transition remains while the next episode begins.
        steps = -(-settings.checked("the replay capacity", capacity, int, 1, 10**9) // bodies) + 2
        self._capacity, self._bodies = steps * bodies, bodies
        self._all, self._none = np.ones(bodies, bool), np.zeros(bodies, bool)
        self._n_step = settings.checked("n_step", n_step, int, 1)
        self._discount = settings.checked("discount", discount, float, 0, 1)
        self._priority_exponent = priority_exponent
        self._importance_exponent = importance_sampling_exponent
        self._rng = np.random.default_rng(seed)
        half = 1 << (self._capacity - 1).bit_length()
        mask = mask if mask and sparse.is_wide(mask.stop - mask.start) else None
        has_sparse_extras = extras_are_policies and sparse.is_wide(extras_size)
        others = 4 * (extras_size * (not has_sparse_extras) + (action_size or 0)) + _SLOT_OVERHEAD
        unmasked = observation_size - (mask.stop - mask.start if mask else 0)
        memory.check(capacity, observations.storage_bytes(unmasked, pictures) + others)
        self._sums, self._size = np.zeros(2 * half), observation_size
        self._pictures, self._mask, self._shape = pictures, mask, (bodies, observation_size)
        self.observations = observations.make(self._capacity, self._size, pictures, mask, bodies)
        self._has_fast_path = bodies == 1 and action_size is None and not (pictures or mask)
        self.extras: sparse.Column = (
            sparse.SparseRows(self._capacity, extras_size)
            if has_sparse_extras
            else np.zeros((self._capacity, extras_size), np.float32)
        )
        self.actions: np.ndarray = np.zeros(self._capacity, np.int32)
        if action_size is not None:
            self.actions = np.zeros((self._capacity, action_size), np.float32)
        self._strays = np.zeros(self._capacity, bool)
        self._rewards = np.zeros(self._capacity, np.float32)
        self._discounts = np.zeros(self._capacity, np.float32)
        self._priorities = self._sums[half : half + self._capacity]
        self._new_priority = 1.0
        self._written = 0
        self.steps = 0

    def add_first(self, observation: np.ndarray) -> None:
        """Starts an episode.

        Args:
            observation: The episode's first flat observation, [D], or [N, D] with N bodies.
        """
        # The latest slot starts no transition, so it keeps the priority 0.
        ring, slot = self.observations, (self._written - 1) % self._capacity
        if self._has_fast_path and kernels.add_step(
            self._sums, ring.rows, ring.marks, slot, 0.0, self._as_rows(observation)
        ):
            self._written += 1
            return
        checking.check_finite(observation=observation)
        self._push(observation, is_first=True)

    def _push(self, observation: np.ndarray, is_first: bool) -> None:
        self.observations.put(self._written, self._as_rows(observation), is_first)
        kernels.set_row(self._sums, self._written % self._capacity, self._none, 0.0)
        self._written += self._bodies

    def _as_rows(self, observation: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(observation, np.float32)
        return rows if rows.shape == self._shape else rows.reshape(self._shape)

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
        """Adds the step that followed the latest observation.

        With N bodies, the first five arguments have a leading axis of size N.

        Args:
            action: The action taken at the latest observation: an index, or [action_size].
            reward: The reward received for the action.
            discount: The environment's discount after the action: 0 at a termination, and usually 1
                otherwise.
            next_observation: The flat observation after the action, [D].
            extras: Numbers to store with the step, [extras_size].
            acted: Which bodies took an action, bool [N]. Only their transitions can be sampled. By
                default all bodies acted.
            strays: Whether the action was off-policy, as an exploratory action is. The n-step
                returns of earlier steps then stop before this step, as in Watkins's Q(lambda).

        Raises:
            UsageError: If `add_first` has never been called.
            NumericsError: If a value is NaN or infinite.
        """
        if not self._written:
            raise errors.UsageError("observe_first must come before observe")
        slot = (self._written - self._bodies) % self._capacity
        if (
            self._has_fast_path
            and extras is None
            and acted is None
            and self._try_fast_add(slot, action, reward, discount, next_observation)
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
        kernels.set_row(self._sums, slot, self._all if acted is None else acted, self._new_priority)
        self.steps += 1

    def _try_fast_add(self, slot: int, action: Any, reward: Any, discount: Any, row: Any) -> bool:
        """Adds a step in a tenth of the usual time, and returns whether that was possible.

        The action must be an integer, the reward and discount scalars, and all values finite.
        """
        ring = self.observations
        if not (
            isinstance(action, _INTEGERS)
            and isinstance(reward, _NUMBERS)
            and isinstance(discount, _NUMBERS)
            and abs(float(reward)) + abs(float(discount)) <= checking.MAX_F32
            and kernels.add_step(
                self._sums, ring.rows, ring.marks, slot, self._new_priority, self._as_rows(row)
            )
        ):
            return False
        self.actions[slot], self._rewards[slot], self._discounts[slot] = action, reward, discount
        self._written += 1
        self.steps += 1
        return True

    def rows(self) -> np.ndarray:
        """Returns a view of the stored observations, one row a slot, without the image columns.

        A replay that stores its masks sparsely has no such view.
        """
        return self.observations.rows[: self._written]

    def draw(
        self, *shape: int, n_step: int | None = None, discount: float | None = None
    ) -> SampledSlots:
        """Samples transitions with replacement, without copying their observations.

        Args:
            *shape: Shape of the sample, such as B for one batch or K, B for K batches.
            n_step: Overrides the replay's `n_step`, so that several learners can share a replay.
            discount: Overrides the replay's discount factor.

        Returns:
            The slots, returns, discounts and weights. `batches` turns them into `Transitions`.

        Raises:
            UsageError: If the replay holds no transition.
        """
        if self._sums[1] == 0:
            raise errors.UsageError("the replay holds no transition")
        slots = np.empty(shape, np.int64)
        kernels.draw(self._sums, self._rng.random(slots.size), slots.ravel())
        ends, (returns, discounts) = np.empty_like(slots), np.empty((2, *shape), np.float32)
        kernels.n_step_returns(
            *(self._priorities, self._rewards, self._discounts, self._strays, slots.ravel()),
            *(self._bodies, n_step or self._n_step),
            self._discount if discount is None else discount,
            *(returns.ravel(), discounts.ravel(), ends.ravel()),
        )
        weights = np.ones(shape, np.float32)
        if self._priority_exponent and self._importance_exponent:
            batches = slots.reshape(-1, shape[-1]), weights.reshape(-1, shape[-1])
            kernels.importance_weights(self._priorities, self._importance_exponent, *batches)
        return SampledSlots(slots, ends, returns, discounts, weights)

    def batches(self, drawn: SampledSlots, keeps_bytes: bool = False) -> Any:
        """Gathers the stored data of a sample.

        Args:
            drawn: The result of `draw`. No step may have been added since that call.
            keeps_bytes: Whether observations that consist of one unscaled picture are returned as
                uint8, which is a quarter of the size.

        Returns:
            `Transitions`, or `Sequences` from a `SequenceReplay`.
        """
        return Transitions(
            observations=self.observations.take(drawn.slots, keeps_bytes),
            actions=self.actions[drawn.slots],
            returns=drawn.returns,
            discounts=drawn.discounts,
            next_observations=self.observations.take(drawn.ends, keeps_bytes),
            extras=self.extras.take(drawn.slots, axis=0),
            weights=drawn.weights,
        )

    def sample(self, *shape: int) -> tuple[np.ndarray, Transitions]:
        """Samples transitions with replacement, by calling `draw` and then `batches`.

        Args:
            *shape: Shape of the sample, such as B for one batch or K, B for K batches.

        Returns:
            The sampled slots, to pass to `prioritise`, and their transitions.
        """
        drawn = self.draw(*shape)
        return drawn.slots, self.batches(drawn)

    def prioritise(self, slots: np.ndarray, td_errors: np.ndarray) -> None:
        """Updates the priorities of the latest sample. With uniform sampling it does nothing.

        Steps that are added later start with the highest of these priorities.

        Args:
            slots: The slots that `sample` or `draw` returned. No step may have been added since.
            td_errors: The TD error of each transition, in the shape of `slots`.
        """
        if self._priority_exponent:
            sizes = np.abs(td_errors, dtype=np.float64).ravel() + _MIN_PRIORITY
            priorities = sizes**self._priority_exponent
            kernels.set_priorities(self._sums, slots.ravel(), priorities)
            self._new_priority = float(priorities.max())

    def save(self) -> dict[str, Any]:
        """Returns the stored steps and the random generator's state, as arrays and JSON values.

        Observation arrays of over 256 MiB are not copied, so write the result to disk before adding
        more steps.
        """
        columns = {name: sparse.save(x, self._written) for name, x in self._columns().items()}
        columns |= self.observations.save(self._written)
        counts = {"written": self._written, "steps": self.steps, "highest": self._new_priority}
        return {**columns, **counts, "rng": self._rng.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        """Replaces the replay's contents with a saved state.

        Args:
            state: The result of `save`, from a replay of the same capacity and observation size.
        """
        used = min(state["written"], self._capacity)
        if len(state["observations"]) != used:
            raise errors.UsageError("the saved replay has another capacity or observation size")
        # A saved state may hold its images or its masks as plain columns.
        pictures = self._pictures if "frames" in state else ()
        mask = self._mask if "masks" in state else None
        self.observations = observations.make(
            self._capacity, self._size, pictures, mask, self._bodies
        )
        self.observations.restore(state)
        self._sums[:] = 0
        kernels.set_priorities(self._sums, np.arange(used), state["priorities"])
        for name, column in self._columns().items():
            sparse.restore(column, state[name], used)
        self._written, self.steps = state["written"], state["steps"]
        self._new_priority = state["highest"]
        self._rng.bit_generator.state = state["rng"]

    def _columns(self) -> dict[str, sparse.Column]:
        return {
            "actions": self.actions,
            "strays": self._strays,
            "rewards": self._rewards,
            "discounts": self._discounts,
            "extras": self.extras,
            "priorities": self._priorities,
        }
