"""The record of a segment of play, in preallocated arrays.

A *stream* is one seat of one copy of an environment. Shapes: E entries, K turns of such seats, N
bodies in a seat, D numbers in a flat observation, and H in a recurrent state.
"""

from typing import Any, NamedTuple

import numpy as np

from mrl import replay
from mrl.environments.batch import FIRST, LAST, MID
from mrl.fighters import actors
from mrl.kernels.jit import njit


class Entries(NamedTuple):
    """A segment of play, with one entry for each body at each turn at which it acts or just did.

    The entries are in order of time. A move whose outcome came after the segment's end appears
    twice: here without `acts`, to bootstrap from, and again at the start of the next segment.

    Attributes:
        observations: the body's flat observation, [E, D].
        steps: the turn, numbered through the segment. The bodies of a seat share it.
        slots: the body's index.
        parents: the entry of the same body a turn earlier, or of the unit that spawned it; or -1.
        acts: whether the body made a move to learn from. If not, the next four mean nothing.
        actions: its action.
        log_probabilities: that action's log probability under the policy that played.
        rewards: the reward that followed.
        discounts: the environment's discount that followed.
        streams: the body's stream.
        states: the recurrent state with which the body met the observation, [E, H].
    """

    observations: np.ndarray
    steps: np.ndarray
    slots: np.ndarray
    parents: np.ndarray
    acts: np.ndarray
    actions: np.ndarray
    log_probabilities: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    streams: np.ndarray
    states: np.ndarray


_WHOLE, _REAL = ("steps", "slots", "parents", "streams"), ("rewards", "discounts")
_SCALARS = np.dtype(
    [*((x, np.int64) for x in _WHOLE), *((x, np.float32) for x in _REAL), ("acts", np.bool_)],
    align=True,
)


@njit
def _append(
    scalars: np.ndarray,
    observations: np.ndarray,
    count: int,
    first_step: int,
    pending: np.ndarray,
    streams: np.ndarray,
    kinds: np.ndarray,
    flat: np.ndarray,
    alive: np.ndarray,
    parents: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
) -> int:
    """Adds K turns to the first `count` entries, and returns their new number."""
    earlier = pending[-1]  # A spare row.
    for k in range(len(streams)):
        own, step = pending[streams[k]], first_step + k
        for slot in range(len(own)):
            entry, earlier[slot] = own[slot], -1 if kinds[k] == FIRST else own[slot]
            if entry >= 0:
                scalars[entry].acts = kinds[k] != FIRST  # An abandoned move has no outcome.
                scalars[entry].rewards = rewards[k, slot]
                scalars[entry].discounts = discounts[k, slot]
        for slot in range(len(own)):
            parent = earlier[parents[k, slot]] if parents[k, slot] >= 0 else -1
            acts = alive[k, slot] and kinds[k] != LAST
            own[slot] = count if acts else -1
            if acts or parent >= 0:
                new, row, seen = scalars[count], observations[count], flat[k, slot]
                new.steps, new.slots, new.parents, new.streams = step, slot, parent, streams[k]
                new.acts, new.rewards, new.discounts = acts, 0, 0
                for column in range(len(row)):
                    row[column] = seen[column]
                count += 1
    return count


class Recorder:
    """Records the turns of any number of streams, and links each move to its outcome.

    Args:
        inputs: describes a body's flat observations and actions.
        num_streams: the number of streams.
        state_size: H.

    Attributes:
        arrays: by name, the entries so far and room for more. Beside the fields of `Entries` that
            a policy fills in, it has the `next_states` and whether each move `is_learned`.
        count: the number of entries so far.
        pending: each body's entry whose outcome is not yet known, or -1; [streams + 1, N].
    """

    def __init__(self, inputs: actors.Inputs, num_streams: int, state_size: int = 0):
        self._layout: dict[str, tuple[tuple[int, ...], Any]] = {
            "scalars": ((), _SCALARS),
            "observations": ((inputs.size,), np.float32),
            "actions": (inputs.choice_shape, np.float32 if inputs.scale else np.int64),
            "log_probabilities": ((), np.float32),
            "states": ((state_size,), np.float32),
            "next_states": ((state_size,), np.float32),
            "is_learned": ((), np.bool_),
        }
        self.pending, self.count = np.full((num_streams + 1, inputs.count), -1), 0
        self.arrays, self._turns = self._allocate(0), 0
        self._same_slots = np.zeros((0, inputs.count), np.int64)

    def add(
        self,
        streams: np.ndarray,
        kinds: np.ndarray,
        flat: np.ndarray,
        alive: np.ndarray,
        rewards: np.ndarray,
        discounts: np.ndarray,
        parents: np.ndarray | None = None,
    ) -> slice:
        """Records K turns, and returns the range of the new entries.

        Args:
            streams: the stream of each turn, [K].
            kinds: its `dm_env.StepType`, [K].
            flat: the bodies' flat observations, [K, N, D].
            alive: whether each body is to act, bool [K, N].
            rewards: the rewards of the previous turn's bodies, [K, N].
            discounts: their discounts, [K, N].
            parents: each body's slot in the previous turn, or -1; by default its own.
        """
        first, shape = self.count, alive.shape
        if (needed := first + alive.size) > len(self.arrays["scalars"]):
            self._keep(np.arange(first), needed + needed // 2)
        if parents is None:
            if len(self._same_slots) < len(streams):
                self._same_slots = np.tile(np.arange(shape[1]), (len(streams), 1))
            parents = self._same_slots
        self.count = _append(
            *(self.arrays["scalars"], self.arrays["observations"], first, self._turns),
            *(self.pending, streams, kinds, flat, alive, parents),
            *(np.asarray(x, np.float32).reshape(shape) for x in (rewards, discounts)),
        )
        self._turns += len(streams)
        return slice(first, self.count)

    def choices(self, streams: np.ndarray) -> np.ndarray:
        """Returns the pending actions of some streams' bodies, [K, N, ...], with 0 for the rest."""
        entries = self.pending[streams]
        choices = self.arrays["actions"][entries]
        if entries.shape[1] > 1:
            choices[entries < 0] = 0
        return choices

    def take(self) -> Entries:
        """Returns the segment so far, and begins the next with the moves that are pending."""
        found = {name: array[: self.count] for name, array in self.arrays.items()}
        found |= {name: found["scalars"][name].copy() for name in (*_WHOLE, *_REAL, "acts")}
        is_pending = self.pending[:-1] >= 0
        carried = np.sort(self.pending[:-1][is_pending])
        found["acts"] &= found["is_learned"]
        found["acts"][carried] = False
        self.pending[:-1][is_pending] = carried.searchsorted(self.pending[:-1][is_pending])
        self._keep(carried, len(self.arrays["scalars"]))
        self.arrays["scalars"]["parents"][: self.count] = -1
        found["steps"] = np.cumsum(np.diff(found["steps"], prepend=found["steps"][:1]) > 0)
        entries = Entries(*map(found.__getitem__, Entries._fields))
        replay.check_finite(
            observation=entries.observations, reward=entries.rewards, discount=entries.discounts
        )
        return entries

    def save(self) -> dict[str, Any]:
        """Returns the entries so far, as plain arrays."""
        state = {name: array[: self.count].copy() for name, array in self.arrays.items()}
        scalars = state.pop("scalars")
        return state | {name: scalars[name].copy() for name in ("steps", "slots", "streams")}

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned just after `take`."""
        self.count, self._turns = len(state["steps"]), state["steps"].max(initial=0) + 1
        self.arrays = self._allocate(self.count)
        scalars = self.arrays["scalars"]
        for name, values in state.items():
            (self.arrays[name] if name in self.arrays else scalars[name])[...] = values
        scalars["parents"], scalars["acts"], self.pending[:] = -1, True, -1
        self.pending[state["streams"], state["slots"]] = np.arange(self.count)

    def _allocate(self, room: int) -> dict[str, np.ndarray]:
        return {name: np.zeros((room, *x), kind) for name, (x, kind) in self._layout.items()}

    def _keep(self, entries: np.ndarray, room: int) -> None:
        """Moves some entries to the start of new arrays, which have that much `room`."""
        earlier, self.arrays, self.count = self.arrays, self._allocate(room), len(entries)
        for name, array in self.arrays.items():
            array[: self.count] = earlier[name][entries]


def of_episode(
    inputs: actors.Inputs,
    observations: Any,
    actions: np.ndarray,
    rewards: Any,
    discounts: Any,
    parents: np.ndarray | None = None,
) -> Entries:
    """Returns the entries of one whole episode of T moves.

    Args:
        inputs: describes a body's flat observations and actions.
        observations: the seat's observations, the last included, stacked on an axis of T + 1.
        actions: the bodies' actions, [T, N, ...].
        rewards: the rewards that followed, [T, N], or [T] if the bodies share them.
        discounts: the discounts that followed, likewise.
        parents: each body's slot before each move, [T, N]; by default its own.
    """

    def after_first(values: Any) -> np.ndarray:
        values = np.reshape(values, (len(actions), -1))
        return np.pad(np.broadcast_to(values, (len(actions), inputs.count)), ((1, 0), (0, 0)))

    recorder, kinds = Recorder(inputs, 1), np.array([FIRST, *[MID] * (len(actions) - 1), LAST])
    flat, alive = inputs.by_body(observations)
    outcomes = after_first(rewards), after_first(discounts)
    links = None if parents is None else after_first(parents)
    new = recorder.add(np.zeros(len(flat), np.int64), kinds, flat, alive, *outcomes, links)
    scalars = recorder.arrays["scalars"][new]
    turns = np.minimum(scalars["steps"], len(actions) - 1)
    recorder.arrays["actions"][new] = actions[turns, scalars["slots"]]
    recorder.arrays["is_learned"][new] = True
    return recorder.take()
