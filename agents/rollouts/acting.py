"""Plays a policy at the turns of any number of seats, and records them."""

from typing import Any

import dm_env
import numpy as np

from mrl.agents.rollouts import entries, sampling
from mrl.environments import batch
from mrl.fighters import actors

_NO_STEP = dm_env.restart(None)


class Actor:
    """Turns batched timesteps into entries, and chooses the actions of their bodies.

    Args:
        inputs: describes a body's flat observations and actions.
        roles: the role of each of a seat's N bodies. Bodies of one role share a network.
        num_streams: the number of seats, over all copies of the environment.
        state_size: the width of the policy's recurrent state, or 0.

    Attributes:
        recorder: holds the entries.
        is_past: whether each stream is played by a past version, and so is not learned from.
    """

    def __init__(self, inputs: actors.Inputs, roles: np.ndarray, num_streams: int, state_size: int):
        self._inputs, self._roles, self._num_roles = inputs, roles, int(roles.max()) + 1
        self.recorder = entries.Recorder(inputs, num_streams, state_size)
        self.is_past = np.zeros(num_streams, bool)

    def observe(
        self,
        streams: np.ndarray,
        timestep: dm_env.TimeStep,
        parents: np.ndarray | None = None,
        seats: Any = None,
    ) -> slice:
        """Records the turns of K streams, whose `timestep` has a leading axis of that size.

        Their `seats` [K] are needed only by a network that is told its seat.

        Returns:
            The range of the new entries.
        """
        flat, alive = self._inputs.by_body(timestep.observation)
        context, outcomes = self._inputs.context, (timestep.reward, timestep.discount)
        if context.size:
            flat = context.inputs(flat[:, 0], seats, None)[:, None]
        new = self.recorder.add(streams, timestep.step_type, flat, alive, *outcomes, parents)
        arrays = self.recorder.arrays
        if context.history:
            later = new.start + np.flatnonzero(arrays["scalars"]["parents"][new] >= 0)
            before = arrays["scalars"]["parents"][later]
            memory = context.memory_after(arrays["observations"][before], arrays["actions"][before])
            arrays["observations"][later, -context.memory_size :] = memory
        if arrays["states"].shape[1]:  # A body keeps its state, and a new kind of unit has none.
            parents, slots = arrays["scalars"]["parents"][new], arrays["scalars"]["slots"]
            inherits = (parents >= 0) & (self._roles[slots[parents]] == self._roles[slots[new]])
            arrays["states"][new] = arrays["next_states"][parents] * inherits[:, None]
        return new

    def act(self, new: slice, policy: sampling.Policy) -> None:
        """Chooses the actions of new entries. The policy has any past version's networks last."""
        arrays, networks = self.recorder.arrays, None
        scalars = arrays["scalars"]
        arrays["is_learned"][new] = True
        if self._num_roles > 1 or self.is_past.any():
            is_past = self.is_past[scalars["streams"][new]]
            arrays["is_learned"][new] = ~is_past
            networks = self._roles[scalars["slots"][new]] + self._num_roles * is_past
        policy.act(arrays, new, networks)


class InAcmeLoop:
    """Plays and records one seat, for an agent that Acme's loop calls at every step.

    Attributes:
        policy: chooses the actions.
        steps: the number of moves whose outcome has come since the last `take`.
    """

    def __init__(self, inputs: actors.Inputs, policy: sampling.Policy, environment: Any):
        self._inputs, self.policy, self.steps, self._environment = inputs, policy, 0, environment
        self._actor = Actor(inputs, np.zeros(inputs.count, np.int64), 1, policy.state_size)
        self._stream, self._latest = np.zeros(1, np.int64), _NO_STEP

    def observe(self, timestep: dm_env.TimeStep) -> None:
        self.steps, self._latest = self.steps + (not timestep.first()), timestep
        if timestep.last():
            self._record(timestep.observation)

    def select_action(self, observation: Any) -> Any:
        self._actor.act(self._record(observation), self.policy)
        choices = self._actor.recorder.choices(self._stream)
        return batch.rows_of(self._inputs.environment_actions(choices), 0)

    def _record(self, observation: Any) -> slice:
        """Records the latest timestep. An observation that follows none counts as a first one."""
        timestep, self._latest = self._latest._replace(observation=observation), _NO_STEP
        seats = np.array([self._environment.seat]) if self._inputs.context.num_seats else None
        return self._actor.observe(self._stream, _batch_of_one(timestep, self._inputs), None, seats)

    def take(self) -> entries.Entries:
        """Returns the segment so far."""
        self.steps = 0
        return self._actor.recorder.take()


def _batch_of_one(timestep: dm_env.TimeStep, inputs: actors.Inputs) -> dm_env.TimeStep:
    """Gives a timestep a leading axis. Each body gets a reward and a discount."""

    def for_each(value: Any, default: float) -> np.ndarray:
        return np.full((1, inputs.count), default if value is None else value, np.float32)

    seen = inputs.stack([timestep.observation])
    kinds = np.array([timestep.step_type], np.int64)
    return dm_env.TimeStep(
        kinds, for_each(timestep.reward, 0), for_each(timestep.discount, 1), seen
    )
