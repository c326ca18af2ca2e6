"""The recurrent DQN agent."""

from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np
import tensorflow as tf
from dm_env import specs

from mrl import interfaces, replay
from mrl.agents.dqn import acting
from mrl.agents.dqn import learning as q_learning
from mrl.agents.recurrent_dqn import config, network
from mrl.base import seeding
from mrl.fighters import players
from mrl.interfaces import observation as observation_lib
from mrl.learning import bound, online, sgd
from mrl.networks import building, encoding


class _Actor(players.PassiveActor):
    """Its `before` is the memory with which the latest action was chosen."""

    def __init__(self, agent: "RecurrentDQN", seed: int, epsilon: Callable[[], float]):
        self.rng, self._agent, self._epsilon = np.random.default_rng(seed), agent, epsilon
        self.before = self._memory = np.zeros(agent._config.hidden_size, np.float32)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._memory = np.zeros_like(self._memory)

    def select_action(self, observation: Any) -> Any:
        agent, self.before = self._agent, self._memory
        inputs = np.append(agent._encoding.encode(observation), self._memory)
        (values,), (self._memory,) = agent._network.predict(inputs[None])
        mask, rng = observation_lib.legal_actions(observation, len(values)), self.rng
        number = acting.pick(values, mask, rng.random() < self._epsilon(), rng.random())
        return agent._choices.action(number)


class RecurrentDQN(online.OnlineAgent):
    """Q-learning for environments in which the observation does not tell all that matters."""

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        """`settings` are fields of `RecurrentDQNConfig`."""
        seating = interfaces.Seating("the environment", environment_spec)
        self._config = chosen = config.RecurrentDQNConfig.tuned(seating, settings)
        self._choices, seed = seating.team_spec.choices, seeding.resolve(seed)
        self._encoding = rows = encoding.Expanded(environment_spec.observations)
        size, num_actions = chosen.hidden_size, self._choices.count
        values = chosen.as_dict() | {"hidden_sizes": (size,)}
        builder = building.Builder.of(values, environment_spec.observations, seed)
        self._network = bound.BoundNetwork(
            network.RecurrentQ(size, num_actions, builder.w_init, builder.on_rows()),
            encoding.Encoding(specs.Array((rows.size + size,), np.float32)),
            [num_actions, size],
        )
        self._target = q_learning.Target(self._network, chosen.target_update_period)
        self._actor = _Actor(self, seeding.derive(seed, "actor"), self._exploration)
        self._learner = online.OnlineLearner(
            self._network,
            self._target.learner(self._loss, chosen.learning_rate, chosen.max_gradient_norm),
            replay.SequenceReplay(
                chosen.max_replay_size,
                rows.size,
                length=chosen.sequence_length,
                seed=seeding.derive(seed, "replay"),
                extras_size=size,
                discount=chosen.discount,
                pictures=rows.pictures(),
            ),
            batch_size=chosen.batch_size,
            min_steps=chosen.min_replay_size,
            updates_per_step=chosen.updates_per_step,
            actor_rng=self._actor.rng,
            renew_targets=self._target.renew,
        )

    def select_action(self, observation: Any) -> Any:
        return self._actor.select_action(observation)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._actor.observe_first(timestep)
        self._learner.replay.add_first(self._encoding.encode(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        row = self._encoding.ongoing(self._encoding.encode(next_timestep.observation))
        self._learner.add(self._choices.number(action), next_timestep, row, self._actor.before)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return _Actor(self, seed, lambda: 0.0)

    def diagnostics(self) -> dict[str, float]:
        return {"epsilon": self._exploration(), **self._learner.notes}

    def _playing(self) -> dict[str, Any]:
        return {"program": self._network.program()} if self._network.has_program else {}

    def _exploration(self) -> float:
        chosen = self._config
        return acting.decayed(
            chosen.epsilon, self._learner.replay.steps, chosen.epsilon_decay_steps
        )

    def _loss(self, batch: replay.Sequences) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.transpose(batch.observations, (1, 0, 2))
        actions, rewards, discounts, valid = map(tf.transpose, batch[1:5])
        values = self._network.module.unroll(rows, batch.extras)
        later, choosing = self._target.network.module.unroll(rows, batch.extras)[1:], values[1:]
        if self._encoding.mask:
            choosing = tf.where(rows[1:, :, self._encoding.mask] > 0, choosing, choosing.dtype.min)
        later = tf.reduce_sum(later * tf.one_hot(tf.argmax(choosing, 2), later.shape[2]), 2)
        traces = self._config.td_lambda * tf.concat([valid[1:], tf.zeros_like(valid[:1])], 0)
        targets = tf.scan(
            lambda gain, x: x[0] + x[1] * (x[2] + x[3] * (gain - x[2])),
            (rewards, discounts, later, traces),
            tf.zeros_like(rewards[0]),
            reverse=True,
        )
        taken = tf.reduce_sum(values[:-1] * tf.one_hot(actions, values.shape[2]), 2)
        losses = tf.reduce_sum(valid * tf.square(tf.stop_gradient(targets) - taken), 0)
        sgd.note(value=tf.reduce_sum(valid * taken) / tf.reduce_sum(valid))
        return tf.reduce_sum(losses) / tf.reduce_sum(valid), losses


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    return RecurrentDQN(seating.spec, seed=seed, **chosen.as_dict())
