"""Learning from a replay while the environment's steps come in."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import tensorflow as tf
from acme.utils import loggers

from mrl import replay as replay_lib
from mrl.learning import bound, schedules, sgd, variables
from mrl.replay import store

MAX_LAG = 16  # Steps between refreshes of the acting weights, at one update a step or more.


def _as_floats(batch: Any) -> Any:
    """Converts the pictures of a batch, which come to TensorFlow as bytes, to float32."""
    return type(batch)(*(tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x for x in batch))


class Updater:
    """Updates one network from samples of a replay, in TensorFlow. A subclass may use a kernel.

    Args:
        network: the network that acts.
        step: makes one update.
        state: every variable beside the network's that a checkpoint must hold.
        seed: for random operations in the step.
        prepare: changes the stacked batches of a call before they go to TensorFlow.
        reset_targets: copies the network's weights to its targets, after they were assigned.

    Attributes:
        metrics: the mean of the loss and of its metrics over the latest call.
    """

    #: What computes the updates, as a run's `config.json` records it under `learner`.
    backend = "tensorflow"

    def __init__(
        self,
        network: bound.BoundNetwork,
        step: sgd.Step,
        state: variables.Named,
        seed: int,
        prepare: Callable[[Any], Any] = lambda batches: batches,
        reset_targets: Callable[[], None] = lambda: None,
    ):
        self.network, self._prepare, self._reset_targets = network, prepare, reset_targets
        self._fused = sgd.FusedSteps(network, lambda x: step(_as_floats(x)), state, seed)
        self.metrics: dict[str, float] = {}

    def learn(self, replay: replay_lib.Replay, drawn: store.SampledSlots) -> np.ndarray:
        """Takes a step on each of K batches, and returns the errors that set priorities, [K, B]."""
        errors = self._fused.learn(self._prepare(replay.batches(drawn, keeps_bytes=True)))
        self.metrics = self._fused.metrics
        return errors

    def sync_to_sonnet(self) -> dict[str, Any] | None:
        """Copies a kernel's weights to the variables, and returns the rest of its state."""
        return None

    def sync_from_sonnet(self, kernel_state: dict[str, Any] | None = None) -> None:
        """Copies the variables to a kernel, along with what `sync_to_sonnet` returned."""

    def restart_from_weights(self) -> None:
        """Continues from weights that were assigned to the network, as imitation does."""
        self._reset_targets()
        self.sync_from_sonnet()

    def save(self) -> dict[str, Any]:
        """Returns the network's weights and, under `training`, the optimiser's and the targets'."""
        training = {
            "compiled": self.sync_to_sonnet(),
            "optimizer": variables.read(self._fused.state),
        }
        return {"network": variables.read(self.network.variables), "training": training}

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned, with or without its `training` part."""
        self.sync_to_sonnet()
        variables.assign(self.network.variables, state["network"])
        self.network.refresh()
        if training := state.get("training"):
            variables.assign(self._fused.state, training["optimizer"])
            self.sync_from_sonnet(training["compiled"])
        else:
            self.restart_from_weights()


class ReplayLearner:
    """Fills a replay, and takes gradient steps in proportion to the steps that it has received.

    Args:
        updater: takes the gradient steps.
        replay: stores the environment's steps.
        batch_size: the number of samples in a gradient step.
        min_steps: the number of environment steps before the first gradient step.
        updates_per_step: gradient steps for each step of the environment.
        updates_per_call: gradient steps in one call; by default those of `MAX_LAG` steps.
        full_rate_steps: environment steps after which updates come an eighth as often.
        logger: gets the metrics after every call.
    """

    def __init__(
        self,
        updater: Updater,
        replay: replay_lib.Replay,
        *,
        batch_size: int,
        min_steps: int,
        updates_per_step: float = 1.0,
        updates_per_call: int | None = None,
        full_rate_steps: int | None = None,
        logger: loggers.Logger | None = None,
    ):
        self.updater, self.replay, self._logger = updater, replay, logger
        self._batch_size, self._min_steps = batch_size, max(min_steps, 1)
        self._updates_per_step, self._full_rate_steps = updates_per_step, full_rate_steps
        per_call = updates_per_call or max(1, int(MAX_LAG * updates_per_step))
        self.counter = schedules.UpdateCounter(per_call)

    def add(
        self,
        action: Any,
        timestep: dm_env.TimeStep,
        flat_observation: np.ndarray,
        extras: np.ndarray | None = None,
        acted: np.ndarray | None = None,
    ) -> None:
        """Stores an action and the timestep that followed. `Replay.add` explains the rest."""
        discount = 1.0 if timestep.discount is None else timestep.discount
        reward = 0.0 if timestep.reward is None else timestep.reward
        self.replay.add(action, reward, discount, flat_observation, extras, acted)

    def update(self) -> None:
        """Takes the gradient steps that are due, as soon as they fill a call."""
        replay, counter = self.replay, self.counter
        steps = replay.steps - self._min_steps + 1
        if steps * self._updates_per_step + 1e-3 < counter.updates + counter.per_call:
            return  # This is called at every step, and most calls end here.
        earning = schedules.thinned(steps, self._full_rate_steps)
        for _ in counter.calls_until(earning * self._updates_per_step):
            drawn = replay.draw(counter.per_call, self._batch_size)
            replay.prioritise(drawn.slots, self.updater.learn(replay, drawn))
            if self._logger is not None:
                self._logger.write({**self.updater.metrics, "learner_steps": counter.updates})

    def save(self) -> dict[str, Any]:
        """Returns the updater's state, with the replay added to its `training` part."""
        state = self.updater.save()
        counts = {"updates": self.counter.updates, "notes": dict(self.updater.metrics)}
        state["training"] |= {"replay": self.replay.save(), **counts}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned, with or without its `training` part."""
        self.updater.restore(state)
        if training := state.get("training"):
            self.replay.restore(training["replay"])
            self.counter.updates, self.updater.metrics = (
                training["updates"],
                dict(training["notes"]),
            )
