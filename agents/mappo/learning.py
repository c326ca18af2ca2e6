"""The policy and the critic of one role."""

from typing import Any, NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf
from dm_env import specs

from mrl.agents.mappo import config as config_lib
from mrl.agents.teams import policies
from mrl.networks import bound, encoding, learning

_FUSED = 4
_MOMENTS_KEPT = 0.98  # From one batch to the next.
_MAX_WEIGHT = 2.0
_MAX_REHEARSED_ADVANTAGE = 1.0


class Batch(NamedTuple):
    rows: np.ndarray  # The body's own, and then what only the critic sees.
    actions: np.ndarray
    log_probabilities: np.ndarray
    advantages: np.ndarray
    targets: np.ndarray


def _bind(module: snt.Module, size: int, outputs: int) -> bound.BoundNetwork:
    return bound.BoundNetwork(
        module, encoding.Encoding(specs.Array((size,), np.float32)), [outputs]
    )


class Learner:
    """PPO's clipped objective (Schulman et al. 2017).

    Workers play a policy that is some batches old. So the clip is measured from the policy as
    each batch's learning begins, and an importance weight bridges the rest (Hilton et al. 2022).
    """

    def __init__(
        self,
        policy: snt.Module,
        critic: snt.Module,
        inputs: policies.Inputs,
        critic_size: int,
        config: config_lib.MAPPOConfig,
    ):
        self._inputs, self._config = inputs, config
        self.policy = _bind(policy, inputs.size, inputs.num_actions)
        self._critic = _bind(critic, critic_size, 1)
        fit_policy, fit_critic = (
            learning.Descent(
                snt.optimizers.Adam(config.learning_rate, epsilon=1e-5),
                network.variables,
                loss,
                config.max_gradient_norm,
            )
            for network, loss in (
                (self.policy, self._policy_loss),
                (self._critic, self._critic_loss),
            )
        )
        state = [*self._critic.variables, *fit_policy.state, *fit_critic.state]
        self._fused = learning.Fused(
            self.policy, lambda b: (fit_critic(b)[0], fit_policy(b)[1]), state
        )
        self._best: dict[str, np.ndarray] = {
            "rows": np.zeros((0, critic_size), np.float32),
            "actions": np.zeros(0, np.int64),
            "returns": np.zeros(0),
        }
        self._moments = np.zeros(3)  # Running sums of 1, of the targets, and of their squares.

    def values(self, rows: np.ndarray) -> np.ndarray:
        mean, deviation = self._scale()
        return mean + deviation * self._critic.predict(rows)[0][:, 0]

    def learn(self, batch: Batch, rng: np.random.Generator, improves: bool) -> dict[str, float]:
        """Takes all of a role's entries, with the probabilities under which they were played.

        Unless it `improves`, only the critic has anything to learn.
        """
        config, own = self._config, batch.rows[:, : self._inputs.size]
        logs, spread = self._log_probabilities(own, batch.actions), batch.advantages.std() + 1e-6
        weights = np.exp(np.minimum(logs - batch.log_probabilities, np.log(_MAX_WEIGHT)))
        advantages = (batch.advantages - batch.advantages.mean()) / spread
        if config.normalise_values:
            targets = batch.targets.astype(np.float64)
            self._moments = _MOMENTS_KEPT * self._moments + [1, targets.mean(), np.mean(targets**2)]
        mean, deviation = self._scale()
        reals = (
            np.float32(x)
            for x in (logs, improves * weights * advantages, (batch.targets - mean) / deviation)
        )
        batch = Batch(batch.rows, batch.actions.astype(np.int32), *map(np.asarray, reals))
        if improves and len(self._best["returns"]):
            batch = Batch(*map(np.concatenate, zip(batch, self._rehearsal(spread))))
            own = batch.rows[:, : self._inputs.size]
        calls = max(1, round(config.epochs * len(own) / (_FUSED * config.batch_size)))
        order = np.concatenate([rng.permutation(len(own)) for _ in range(config.epochs + 1)])
        for chosen in np.resize(order, (calls, _FUSED, config.batch_size)):
            loss, entropies = self._fused.learn(Batch(*(part[chosen] for part in batch)))
        self._critic.refresh()
        return {"loss": round(loss, 5), "entropy": round(float(entropies.mean()), 4)}

    def remember(self, rows: np.ndarray, actions: np.ndarray, returns: np.ndarray) -> None:
        """Keeps the `rehearsals` moves, old or new, that did most better than is now expected."""
        new = {"rows": rows, "actions": actions, "returns": returns}
        both = {name: np.concatenate([self._best[name], new[name]]) for name in new}
        gains = both["returns"] - self.values(both["rows"])
        kept = np.argsort(-gains)[: min(self._config.rehearsals, np.count_nonzero(gains > 0))]
        self._best = {name: column[kept] for name, column in both.items()}

    def save(self) -> dict[str, Any]:
        policy = bound.read(self.policy.variables)
        return {
            "policy": policy,
            "rest": self._fused.save(),
            "moments": self._moments.copy(),
            "best": self._best,
        }

    def restore(self, state: dict[str, Any]) -> None:
        bound.assign(self.policy.variables, state["policy"])
        self._fused.restore(state["rest"])
        self._moments, self._best = state["moments"].copy(), state["best"]
        self.policy.refresh()
        self._critic.refresh()

    def _log_probabilities(self, own: np.ndarray, actions: np.ndarray) -> np.ndarray:
        logs = policies.log_softmax(self.policy.predict(own)[0], self._inputs.masks(own))
        return logs[np.arange(len(own)), actions]

    def _rehearsal(self, spread: float) -> Batch:
        """The kept moves teach only the policy: their targets are the critic's own values."""
        rows, actions = self._best["rows"], self._best["actions"]
        values, (mean, deviation) = self.values(rows), self._scale()
        gains = np.clip((self._best["returns"] - values) / spread, 0, _MAX_REHEARSED_ADVANTAGE)
        logs = self._log_probabilities(rows[:, : self._inputs.size], actions)
        reals = (x.astype(np.float32) for x in (logs, gains, (values - mean) / deviation))
        return Batch(rows, actions.astype(np.int32), *reals)

    def _scale(self) -> tuple[float, float]:
        if self._moments[0] == 0:
            return 0.0, 1.0
        _, mean, square = self._moments / self._moments[0]
        return mean, np.sqrt(max(square - mean**2, 1e-4))

    def _policy_loss(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        own, clip = batch.rows[:, : self._inputs.size], self._config.clip
        logs = tf.nn.log_softmax(tf.where(self._inputs.masks(own), self.policy(own)[0], -1e9))
        taken = tf.reduce_sum(logs * tf.one_hot(batch.actions, self._inputs.num_actions), 1)
        ratios = tf.exp(tf.minimum(taken - batch.log_probabilities, 10.0))
        clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
        gains = tf.minimum(ratios * batch.advantages, clipped * batch.advantages)
        entropies = -tf.reduce_sum(tf.exp(logs) * logs, 1)
        return -tf.reduce_mean(gains + self._config.entropy * entropies), entropies

    def _critic_loss(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        errors = batch.targets - self._critic(batch.rows)[0][:, 0]
        return tf.reduce_mean(tf.square(errors)), errors
