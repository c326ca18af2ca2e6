"""Learning from replay as steps come in."""

import abc
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
from acme.utils import loggers

from mrl import interfaces
from mrl import replay as replay_lib
from mrl.learning import bound, sgd
from mrl.networks import encoding
from mrl.replay import store

MAX_LAG = 16  # Steps between refreshes of the acting weights, at one update a step or more.
_LATER_SHARE = 1 / 8
#: May change the batches of a call on their way to TensorFlow.
Prepare = Callable[[Any], Any]


def thinned(steps: int, full_rate_steps: int | None) -> float:
    """Returns how many steps count for updates, when those after some count an eighth each."""
    if full_rate_steps is None or steps <= full_rate_steps:
        return steps
    return full_rate_steps + _LATER_SHARE * (steps - full_rate_steps)


class Compiled(abc.ABC):
    """Makes the same updates as a `learning.Fused`, in kernels and on its own copy of the values.

    Attributes:
        notes: as those of a `Fused`.
    """

    notes: dict[str, float]

    @abc.abstractmethod
    def learn(self, replay: replay_lib.Replay, drawn: store.Drawn) -> np.ndarray:
        """Takes a step on each of K batches, and returns the errors [K, B]."""

    @abc.abstractmethod
    def store(self) -> dict[str, Any]:
        """Gives the variables its values, and returns what else a checkpoint needs."""

    @abc.abstractmethod
    def load(self, state: dict[str, Any] | None) -> None:
        """The reverse of `store`."""


class Weights:
    """A network with its optimiser. Where there is a `compiled` learner, that does the work."""

    def __init__(
        self,
        network: bound.BoundNetwork,
        learner: sgd.Fused,
        compiled: Compiled | None,
        renew_targets: Callable[[], None],
    ):
        """`renew_targets` follows a restore of weights alone."""
        self._network, self._learner, self._compiled = network, learner, compiled
        self._renew_targets = renew_targets

    @property
    def notes(self) -> dict[str, float]:
        return (self._compiled or self._learner).notes

    def learn(self, replay: replay_lib.Replay, drawn: store.Drawn, prepare: Prepare) -> np.ndarray:
        """Takes a step on each of K batches, and returns the errors [K, B]."""
        if self._compiled:
            return self._compiled.learn(replay, drawn)
        return self._learner.learn(prepare(replay.batches(drawn)))[1]

    def settle(self) -> dict[str, Any] | None:
        """Brings the variables and their NumPy copy up to date with the compiled ones."""
        if not self._compiled:
            return None
        state = self._compiled.store()
        self._network.refresh()
        return state

    def follow(self) -> None:
        """Takes up weights that something else has given the variables."""
        self._renew_targets()
        if self._compiled:
            self._compiled.load(None)

    def save(self) -> dict[str, Any]:
        training = {"compiled": self.settle(), "optimizer": self._learner.save()}
        return {"network": bound.read(self._network.named), "training": training}

    def restore(self, state: dict[str, Any]) -> None:
        self.settle()
        bound.assign(self._network.named, state["network"])
        self._network.refresh()
        if training := state.get("training"):
            self._learner.restore(training["optimizer"])
        else:
            self._renew_targets()
        if self._compiled:
            self._compiled.load(training and training["compiled"])


class OnlineLearner:
    """Fills a replay, and takes gradient steps in proportion.

    Attributes:
        updates: how many gradient steps were taken.
        notes: the loss and the other numbers of the latest of them.
    """

    def __init__(
        self,
        network: bound.BoundNetwork,
        learner: sgd.Fused,
        replay: replay_lib.Replay,
        *,
        batch_size: int,
        min_steps: int,
        updates_per_step: float = 1.0,
        fused: int | None = None,
        prepare: Prepare = lambda batches: batches,
        logger: loggers.Logger | None = None,
        actor_rng: np.random.Generator | None = None,
        renew_targets: Callable[[], None] = lambda: None,
        compiled: Compiled | None = None,
        full_rate_steps: int | None = None,
    ):
        """`fused` is the updates in one call. `actor_rng` is saved with the rest."""
        self.replay = replay
        self.weights = Weights(network, learner, compiled, renew_targets)
        self._batch_size = batch_size
        self._min_steps = max(min_steps, 1)
        self._updates_per_step = updates_per_step
        self._prepare, self._full_rate_steps = prepare, full_rate_steps
        self._fused = fused or max(1, int(MAX_LAG * updates_per_step))
        self._logger = logger
        self._actor_rng = actor_rng
        self.updates = 0
        self.notes: dict[str, float] = {}

    def add(
        self,
        action: Any,
        timestep: dm_env.TimeStep,
        row: np.ndarray,
        extras: Any = None,
        acted: Any = None,
    ) -> None:
        """Records a step, given its encoded observation."""
        discount = 1.0 if timestep.discount is None else timestep.discount
        reward = 0.0 if timestep.reward is None else timestep.reward
        self.replay.add(action, reward, discount, row, extras, acted)

    def update(self) -> None:
        """Takes the gradient steps that are due, once they fill a fused call."""
        steps = thinned(self.replay.steps - self._min_steps + 1, self._full_rate_steps)
        due = steps * self._updates_per_step
        while due - self.updates >= self._fused - 1e-6:
            drawn = self.replay.draw(self._fused, self._batch_size)
            self.replay.prioritise(
                drawn.slots, self.weights.learn(self.replay, drawn, self._prepare)
            )
            self.updates += self._fused
            self.notes = self.weights.notes
            if self._logger is not None:
                self._logger.write({**self.notes, "learner_steps": self.updates})

    def save(self) -> dict[str, Any]:
        state = self.weights.save()
        counts = {"updates": self.updates, "notes": dict(self.notes)}
        state["training"] |= {"replay": self.replay.save(), **counts}
        if self._actor_rng:
            state["training"]["actor"] = self._actor_rng.bit_generator.state
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self.weights.restore(state)
        if training := state.get("training"):
            self.replay.restore(training["replay"])
            self.updates, self.notes = training["updates"], dict(training["notes"])
            if self._actor_rng:
                self._actor_rng.bit_generator.state = training["actor"]


class OnlineAgent(interfaces.Agent):
    """An agent whose state is that of its `OnlineLearner`."""

    _learner: OnlineLearner
    _encoding: encoding.Encoding

    def update(self, wait: bool = False) -> None:
        self._learner.update()

    def diagnostics(self) -> dict[str, float]:
        return self._learner.notes

    def save(self) -> dict[str, Any]:
        return self._learner.save() | self._encoding.record() | self._playing()

    def restore(self, state: dict[str, Any]) -> None:
        self._encoding.check(state)
        self._learner.restore(state)

    def _playing(self) -> dict[str, Any]:
        """Returns its frozen `program`, if it has one, and what else its config's fighter needs."""
        return {}
