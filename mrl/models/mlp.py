"""A model that learns transitions, rewards and episode ends."""

from collections.abc import Sequence
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import interfaces, replay
from mrl.base import errors, seeding, settings
from mrl.interfaces import actions as actions_lib
from mrl.learning import bound, normalisers, online, sgd, variables
from mrl.networks import encoding, layers


class MLPModel(interfaces.Model):
    """Predicts the change in the observation, the reward, and whether the episode goes on.

    It is deterministic and takes the observation for the whole state. So that errors do not pile
    up along a plan, predictions stay within the range seen so far, and a feature that has only been
    a whole number is rounded.

    Args:
        environment_spec: one discrete action, and observations of any structure.
        replay_capacity: the number of observations that its replay keeps.
        batch_size: the number of transitions in an update.
        hidden_sizes: the widths of the MLP's hidden layers.
        learning_rate: the learning rate of the Adam optimiser.
        terminal_tol: the predicted probability of going on below which an episode counts as ended.
        scale_rewards: whether the network predicts rewards in units of the largest so far, so that
            it learns alike at any scale.
        seed: for the network and the replay.
    """

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        replay_capacity: int,
        batch_size: int,
        hidden_sizes: Sequence[int],
        learning_rate: float = 1e-3,
        terminal_tol: float = 0.5,
        *,
        scale_rewards: bool = True,
        seed: int | None = None,
    ):
        self._rewards, self._scales_rewards = normalisers.RewardScale(), scale_rewards
        seed = seeding.resolve(seed)
        batch_size = settings.checked("batch_size", batch_size, int, 1)
        tolerance = settings.checked("terminal_tol", terminal_tol, float, 1e-12, 1 - 1e-12)
        self._terminal_logit = np.log(tolerance / (1 - tolerance))
        self._spec = environment_spec
        self._choices = actions_lib.Choices(environment_spec.actions, "MLPModel")
        self._num_actions = self._choices.count
        self._encoding = encoding.Expanded(environment_spec.observations)
        size = self._encoding.size
        w_init = layers.SeededInitializer(seeding.derive(seed, "network"))
        module = snt.nets.MLP([*hidden_sizes, size + 2], w_init=w_init)
        self._network = bound.BoundNetwork(
            module, size + self._num_actions, {"prediction": size + 2}
        )
        optimizer = sgd.Optimizer(snt.optimizers.Adam(learning_rate), self._network.variables)
        step, state = (
            sgd.SGDStep(self.loss, optimizer),
            variables.grouped(optimizer=optimizer.state),
        )
        self._learner = online.ReplayLearner(
            online.Updater(self._network, step, state, seed, self._scaled),
            replay.Replay(replay_capacity, size, seed=seeding.derive(seed, "replay")),
            batch_size=batch_size,
            min_steps=batch_size,
        )
        self._one_hot = np.eye(self._num_actions, dtype=np.float32)
        self._low = np.full(size, np.inf, np.float32)
        self._high = np.full(size, -np.inf, np.float32)
        self._whole = np.ones(size, bool)
        self._state: np.ndarray | None = None  # Never changed in place, so it is its own token.
        self._checkpoint: np.ndarray | None = None
        self._recorded: np.ndarray | None = None  # Where the replay's open episode stands.

    @property
    def needs_reset(self) -> bool:
        return self._state is None

    def reset(self, initial_state: Any = None) -> dm_env.TimeStep:
        if initial_state is None:
            raise errors.UsageError("MLPModel.reset needs the observation to start from")
        self._state = self._encoding.encode(initial_state)
        return dm_env.restart(self._encoding.decode(self._state))

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._state is None:
            raise errors.UsageError("the model is between episodes: call reset(observation) first")
        inputs = np.concatenate([self._state, self._one_hot[self._choices.number(action)]])
        output = self._network.predict(inputs[None])["prediction"][0]
        row = self._state + output[:-2]
        if self._low[0] <= self._high[0]:  # Something has been seen.
            np.rint(row, out=row, where=self._whole)
            row = np.minimum(np.maximum(row, self._low), self._high)
        observation, reward = self._encoding.decode(row), float(output[-2]) * self._reward_unit()
        if output[-1] < self._terminal_logit:
            self._state = None
            return dm_env.termination(reward, observation)
        self._state = row
        return dm_env.transition(reward, observation)

    def update(
        self, timestep: dm_env.TimeStep, action: Any, next_timestep: dm_env.TimeStep
    ) -> dm_env.TimeStep:
        before = self._state = self._encoding.encode(timestep.observation)
        after = self._encoding.encode(next_timestep.observation)
        replay.check_finite(observation=before)
        replay.check_finite(observation=after)
        predicted = self.step(action)
        if self._recorded is None or not np.array_equal(before, self._recorded):
            self._learner.replay.add_first(before)
            self._widen(before)
        self._learner.add(self._choices.number(action), next_timestep, after)
        self._widen(after)
        self._rewards.add(next_timestep.reward)
        self._learner.update()
        self._state = self._recorded = None if next_timestep.last() else after
        return predicted

    def snapshot(self) -> Any:
        """Returns a token for the imagined state."""
        return self._state

    def restore(self, token: Any) -> None:
        """Returns to the state of a token."""
        self._state = token

    def save_checkpoint(self) -> None:
        self._checkpoint = self._state

    def load_checkpoint(self) -> None:
        self._state = self._checkpoint

    def get_learned(self) -> dict[str, Any]:
        """Returns the weights and the ranges that it has learned, in the form of `Agent.save`."""
        ranges = {"low": self._low.copy(), "high": self._high.copy(), "whole": self._whole.copy()}
        return {**self._learner.save(), **ranges, "reward_unit": self._reward_unit()}

    def set_learned(self, state: dict[str, Any]) -> None:
        """Restores what `get_learned` returned."""
        self._learner.restore(state)
        self._rewards.largest = state["reward_unit"]
        self._low[:], self._high[:], self._whole[:] = state["low"], state["high"], state["whole"]
        self._state = self._recorded = None

    def diagnostics(self) -> dict[str, float]:
        """Returns the errors of one step in the latest update, or nothing before the first.

        `model_observation_error` and `model_reward_error` are mean absolute errors, in the
        environment's units. `model_end_loss` is the cross entropy of whether the episode ends.
        """
        metrics = self._learner.updater.metrics
        units = {
            "observation_error": 1.0,
            "reward_error": self._reward_unit() or 1.0,
            "end_loss": 1.0,
        }
        return {f"model_{x}": metrics[x] * unit for x, unit in units.items() if x in metrics}

    def observation_spec(self) -> Any:
        return self._spec.observations

    def action_spec(self) -> Any:
        return self._spec.actions

    def _reward_unit(self) -> float:
        return self._rewards.largest if self._scales_rewards else 1.0

    def _scaled(self, batches: replay.Transitions) -> replay.Transitions:
        return batches._replace(returns=batches.returns / np.float32(self._reward_unit() or 1))

    def _widen(self, row: np.ndarray) -> None:
        np.minimum(self._low, row, out=self._low)
        np.maximum(self._high, row, out=self._high)
        self._whole &= row == np.rint(row)

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the squared errors of the change and the reward, plus the end's cross entropy."""
        actions = tf.one_hot(batch.actions, self._num_actions)
        output = self._network(tf.concat([batch.observations, actions], 1))["prediction"]
        change = batch.next_observations - batch.observations
        goes_on = tf.cast(batch.discounts > 0, tf.float32)
        change_errors, reward_errors = output[:, :-2] - change, output[:, -2] - batch.returns
        end_loss = tf.nn.sigmoid_cross_entropy_with_logits(goes_on, output[:, -1])
        losses = tf.reduce_sum(tf.square(change_errors), 1) + tf.square(reward_errors) + end_loss
        return tf.reduce_mean(losses), {
            "observation_error": tf.abs(change_errors),
            "reward_error": tf.abs(reward_errors),
            "end_loss": end_loss,
        }
