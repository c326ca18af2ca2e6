"""The bootstrapped DQN agent."""

from typing import Any

import acme
import dm_env
import numpy as np
import tensorflow as tf

from mrl import interfaces, replay
from mrl.agents.boot_dqn import config, ensemble
from mrl.agents.dqn import acting, compiled
from mrl.agents.dqn import learning as q_learning
from mrl.base import seeding
from mrl.fighters import players, policies, searching
from mrl.interfaces import observation as observation_lib
from mrl.learning import bound, online, sgd
from mrl.networks import building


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
        self._choices, seed = seating.team_spec.choices, seeding.resolve(seed)
        self._inputs = policies.Inputs(environment_spec)
        self._encoding = rows = self._inputs.encoding
        self._shape = chosen.members, self._choices.count
        sizes = rows.size, *chosen.hidden_sizes, self._shape[1]
        self._ensemble: ensemble.QEnsemble
        if chosen.network == "mlp":
            self._ensemble = ensemble.Batched(chosen.members, sizes, seed)
        else:
            builder = building.Builder.of(chosen.as_dict(), environment_spec.observations, seed)
            self._ensemble = ensemble.Separate(chosen.members, sizes, builder)
        self._network = self._ensemble.network
        self._target = q_learning.Target(self._network, chosen.target_update_period)
        general = self._target.learner(self._loss, chosen.learning_rate)
        self._fast = None if rows.pictures() else self._ensemble.compiled()
        rule = compiled.Rule(
            mask=rows.mask.start if rows.mask else -1,
            priors=rows.size,
            double_q=False,
            loss_weight=1.0,
            period=chosen.target_update_period,
            max_gradient_norm=np.inf,
        )
        self._rng, self._member = np.random.default_rng(seeding.derive(seed, "actor")), 0
        self._latest: Any = None
        self._learner = online.OnlineLearner(
            self._network,
            general,
            replay.Replay(
                chosen.max_replay_size,
                rows.size + int(np.prod(self._shape)),
                seed=seeding.derive(seed, "replay"),
                extras_size=chosen.members,
                discount=chosen.discount,
                pictures=rows.pictures(),
            ),
            batch_size=chosen.batch_size,
            min_steps=chosen.min_replay_size,
            updates_per_step=chosen.samples_per_insert / chosen.batch_size,
            actor_rng=self._rng,
            renew_targets=self._target.renew,
            compiled=compiled.CompiledQ(self._fast, self._target, rule, chosen.batch_size)
            if self._fast
            else None,
        )

    def q_values(self, observation: Any) -> np.ndarray:
        """Returns each member's, with its prior, [K, A]."""
        row = self._encoding.encode(observation)
        if self._fast:
            learned = [self._fast.predict(row[None], k)[0] for k in range(self._shape[0])]
            return np.array(learned) + self._prior(row)
        return self._ensemble.learned(row) + self._prior(row)

    def diagnostics(self) -> dict[str, float]:
        """The entropy is that of the members' choices at the latest episode's start."""
        if self._latest is None:
            return {}
        mask = observation_lib.legal_actions(self._latest, self._shape[1])
        votes = np.where(mask, self.q_values(self._latest), -np.inf).argmax(1)
        shares = np.unique(votes, return_counts=True)[1] / len(votes)
        return {"entropy": float(shares @ np.log(1 / shares)), **self._learner.notes}

    def select_action(self, observation: Any) -> Any:
        if not self._fast:
            return self._best(self.q_values(observation)[self._member], observation, self._rng)
        row = self._encoding.encode(observation)
        values = self._fast.predict(row[None], self._member)[0] + self._prior(row)[self._member]
        return self._best(values, observation, self._rng)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._member, self._latest = int(self._rng.integers(self._shape[0])), timestep.observation
        self._learner.replay.add_first(self._stored(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        masks = self._rng.random(self._shape[0]) < self._config.mask_share
        row = self._stored(next_timestep.observation)
        self._learner.add(self._choices.number(action), next_timestep, row, masks)

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return _MeanActor(self, seed)

    def fighter(self) -> interfaces.Fighter:
        self._learner.weights.settle()
        return searching.GreedyFighter(self._ensemble.program(self._config.prior_scale))

    def save(self) -> dict[str, Any]:
        return {**super().save(), "priors": self._named_priors()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._ensemble.set_priors(
            list(bound.matched(state["priors"], self._named_priors()).values())
        )

    def _playing(self) -> dict[str, Any]:
        if not self._network.has_program:
            return {}
        return policies.playing(self._ensemble.program(self._config.prior_scale), self._inputs)

    def _named_priors(self) -> dict[str, np.ndarray]:
        """A prior has the layers of its member, and so the same names."""
        return dict(zip(self._network.named, self._ensemble.priors, strict=True))

    def _prior(self, row: np.ndarray) -> np.ndarray:
        return self._config.prior_scale * self._ensemble.prior(row)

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
        sgd.note(value=values)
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
