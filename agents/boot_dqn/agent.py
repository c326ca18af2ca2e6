"""The bootstrapped DQN agent."""

from typing import Any

import acme
import dm_env
import numpy as np
import tensorflow as tf
from dm_env import specs

from mrl import interfaces, replay
from mrl.agents import searching
from mrl.agents.boot_dqn import config, ensemble
from mrl.agents.dqn import acting
from mrl.agents.dqn import learning as q_learning
from mrl.base import seeding
from mrl.fighters import players
from mrl.interfaces import observation as observation_lib
from mrl.networks import bound, encoding, online


class BootDQN(online.OnlineAgent):
    """Explores deeply, by acting for a whole episode on one of several guesses at the values.

    The priors never change, so their values are worked out once and stored with each observation.
    """

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        """`settings` are fields of `BootDQNConfig`."""
        seating = interfaces.Seating("the environment", environment_spec)
        self._config = chosen = config.BootDQNConfig.tuned(seating, settings)
        self._choices, seed = seating.roster.choices, seeding.resolve(seed)
        self._encoding = rows = encoding.Expanded(environment_spec.observations)
        self._shape = chosen.members, self._choices.count
        sizes = rows.size, *chosen.hidden_sizes, self._shape[1]
        first, self._priors = (
            ensemble.draw_weights(chosen.members, sizes, seeding.derive(seed, name))
            for name in ("network", "prior")
        )
        self._network = bound.BoundNetwork(
            ensemble.Ensemble(first, chosen.members),
            encoding.Encoding(specs.Array((rows.size,), np.float32)),
            None,
        )
        self._target = q_learning.Target(self._network, chosen.target_update_period)
        self._rng, self._member = np.random.default_rng(seeding.derive(seed, "actor")), 0
        self._learner = online.OnlineLearner(
            self._network,
            self._target.learner(self._loss, chosen.learning_rate),
            replay.Replay(
                chosen.max_replay_size,
                rows.size + int(np.prod(self._shape)),
                seed=seeding.derive(seed, "replay"),
                extras_size=chosen.members,
                discount=chosen.discount,
            ),
            batch_size=chosen.batch_size,
            min_steps=chosen.min_replay_size,
            updates_per_step=chosen.samples_per_insert / chosen.batch_size,
            actor_rng=self._rng,
            renew_targets=self._target.renew,
        )

    def q_values(self, observation: Any) -> np.ndarray:
        """Returns each member's, with its prior, [K, A]."""
        row = self._encoding.encode(observation)
        return ensemble.values_of(self._network.views, self._shape[0], row) + self._prior(row)

    def select_action(self, observation: Any) -> Any:
        return self._best(self.q_values(observation)[self._member], observation, self._rng)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._member = int(self._rng.integers(self._shape[0]))
        self._learner.replay.add_first(self._stored(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        masks = self._rng.random(self._shape[0]) < self._config.mask_share
        row = self._stored(next_timestep.observation)
        self._learner.add(self._choices.number(action), next_timestep, row, masks)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return _MeanActor(self, seed)

    def fighter(self) -> interfaces.Fighter:
        shares = np.array([1, self._config.prior_scale]) / self._config.members
        return searching.GreedyFighter(
            ensemble.summed([self._network.views, self._priors], shares.tolist())
        )

    def save(self) -> dict[str, Any]:
        return {**super().save(), "priors": self._priors}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._priors = state["priors"]

    def _prior(self, row: np.ndarray) -> np.ndarray:
        return self._config.prior_scale * ensemble.values_of(self._priors, self._shape[0], row)

    def _stored(self, observation: Any) -> np.ndarray:
        row = self._encoding.ongoing(self._encoding.encode(observation))
        return np.append(row, self._prior(row))

    def _best(self, values: np.ndarray, observation: Any, rng: np.random.Generator) -> Any:
        mask = observation_lib.legal_actions(observation, len(values))
        return self._choices.action(acting.pick(values, mask, False, rng.random()))

    def _with_priors(self, network: bound.BoundNetwork, stored: tf.Tensor) -> tf.Tensor:
        size = self._encoding.size
        return tf.reshape(network(stored[:, :size])[0] + stored[:, size:], (-1, *self._shape))

    def _loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, tf.Tensor]:
        later = self._with_priors(self._target.network, batch.next_observations)
        if self._encoding.mask:
            legal = batch.next_observations[:, None, self._encoding.mask] > 0
            later = tf.where(legal, later, tf.reduce_min(later, 2, keepdims=True))
        targets = batch.returns[:, None] + batch.discounts[:, None] * tf.reduce_max(later, 2)
        taken = tf.one_hot(batch.actions, self._shape[1])[:, None]
        values = tf.reduce_sum(self._with_priors(self._network, batch.observations) * taken, 2)
        losses = tf.reduce_sum(batch.extras * tf.square(tf.stop_gradient(targets) - values), 1)
        return tf.reduce_mean(losses), losses


class _MeanActor(players.PassiveActor):
    """Follows the members' mean."""

    def __init__(self, agent: BootDQN, seed: int):
        self._agent, self._rng = agent, np.random.default_rng(seed)

    def select_action(self, observation: Any) -> Any:
        return self._agent._best(self._agent.q_values(observation).mean(0), observation, self._rng)


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    return BootDQN(seating.spec, seed=seed, **chosen.as_dict())
