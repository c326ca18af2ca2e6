"""The policy and the critic of one role."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf
from dm_env import specs

from mrl.agents.ppo import config as config_lib
from mrl.agents.ppo import networks
from mrl.agents.rollouts import sampling
from mrl.base import errors
from mrl.fighters import policies
from mrl.learning import bound, cloning, kl_penalty, sgd
from mrl.networks import encoding

_FUSED = 4, 32  # The fewest and the most updates in one call. A batch takes at least eight calls.
_MOMENTS_KEPT = 0.98  # From one batch to the next.
_MAX_WEIGHT = 2.0
_MAX_REHEARSED_ADVANTAGE = 1.0


class Batch(NamedTuple):
    rows: np.ndarray  # The body's own, and then what only the critic sees.
    actions: np.ndarray
    log_probabilities: np.ndarray
    advantages: np.ndarray
    targets: np.ndarray


def _bind(modules: list[Any], size: int, outputs: list[int]) -> bound.BoundNetwork:
    rows = encoding.Encoding(specs.Array((size,), np.float32))
    return bound.BoundNetwork(snt.Sequential(modules), rows, outputs)


def _quantities(inputs: policies.Inputs) -> np.ndarray:
    """Returns which columns of a row are neither categories, pictures, flags nor a mask."""
    rows = inputs.encoding
    flags = [
        np.full(np.prod((form or leaf).shape, dtype=int), form is None and leaf.dtype != bool)
        for (leaf, _), form in zip(rows.seen_leaves, rows.forms)
    ]
    return np.pad(seen := np.concatenate(flags), (0, inputs.size - len(seen)))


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
        self._standards = [
            networks.Standardised(np.resize(_quantities(inputs), size))
            for size in (inputs.size, critic_size)[: 2 * config.normalise_observations]
        ]
        count = inputs.num_actions
        noise = [networks.Gaussian(count, config.initial_deviation)] if inputs.scale else []
        self.policy = _bind(
            [*self._standards[:1], policy, *noise], inputs.size, [count] * (1 + len(noise))
        )
        self.policy.program()  # Workers play that, so it is refused here if there is none.
        self._critic = _bind([*self._standards[1:], critic], critic_size, [1])
        self._kl_penalty = kl_penalty.KLPenalty(self.policy, config.kl_weight)
        self._rate: Any = config.learning_rate
        if config.anneal_steps:
            self._rate = tf.Variable(self._rate, trainable=False)
        fit_policy, fit_critic = (
            sgd.SGDStep(
                snt.optimizers.Adam(self._rate, epsilon=1e-5),
                network.named,
                loss,
                config.max_gradient_norm,
                column,
            )
            for network, loss, column in (
                (self.policy, self._policy_loss, "gradient_norm"),
                (self._critic, self._critic_loss, "critic_gradient_norm"),
            )
        )
        updates = config.epochs * config.steps_per_batch // config.batch_size
        self._updates_per_call = int(np.clip(updates // 8, *_FUSED))
        state = bound.grouped(
            critic=self._critic.named,
            policy_optimizer=fit_policy.state,
            critic_optimizer=fit_critic.state,
            reference=self._kl_penalty.variables,
        )
        self._fused = sgd.Fused(self.policy, lambda b: (fit_critic(b)[0], fit_policy(b)[1]), state)
        self._best: dict[str, np.ndarray] = {
            "rows": np.zeros((0, critic_size), np.float32),
            "actions": np.zeros((0, count), np.float32) if noise else np.zeros(0, np.int64),
            "returns": np.zeros(0),
        }
        self._moments = np.zeros(3)  # Running sums of 1, of the targets, and of their squares.

    def values(self, rows: np.ndarray) -> np.ndarray:
        mean, deviation = self._scale()
        return mean + deviation * self._critic.predict(rows)[0][:, 0]

    def anneal(self, steps: int) -> None:
        """Sets the learning rate for a run of that many steps so far."""
        if half := self._config.anneal_steps:
            self._rate.assign(self._config.learning_rate / (1 + steps / half))

    def learn(self, batch: Batch, rng: np.random.Generator, improves: bool) -> dict[str, float]:
        """Takes all of a role's entries, with the probabilities under which they were played.

        Unless it `improves`, only the critic has anything to learn.
        """
        config, own = self._config, batch.rows[:, : self._inputs.size]
        logs, spread = self._log_probabilities(own, batch.actions), batch.advantages.std() + 1e-6
        weights = np.exp(np.minimum(logs - batch.log_probabilities, np.log(_MAX_WEIGHT)))
        found = {
            "value": float(np.mean(batch.targets - batch.advantages)),
            "explained_variance": float(1 - batch.advantages.var() / (batch.targets.var() + 1e-12)),
        }
        played = batch.rows
        advantages = (batch.advantages - batch.advantages.mean()) / spread
        if config.normalise_values:
            self._follow(batch.targets)
        mean, deviation = self._scale()
        reals = (
            np.float32(x)
            for x in (logs, improves * weights * advantages, (batch.targets - mean) / deviation)
        )
        batch = Batch(batch.rows, batch.actions, *map(np.asarray, reals))
        if improves and len(self._best["returns"]):
            batch = Batch(*map(np.concatenate, zip(batch, self._rehearsal(spread))))
            own = batch.rows[:, : self._inputs.size]
        shape = self._updates_per_call, config.batch_size
        calls = max(1, round(config.epochs * len(own) / np.prod(shape)))
        order = np.concatenate([rng.permutation(len(own)) for _ in range(config.epochs + 1)])
        for chosen in np.resize(order, (calls, *shape)):
            self._fused.learn(Batch(*(part[chosen] for part in batch)))
        self._standardise(played)
        self.policy.refresh()
        self._critic.refresh()
        return self._fused.notes | found

    def remember(self, rows: np.ndarray, actions: np.ndarray, returns: np.ndarray) -> None:
        """Keeps the `self_imitation_size` moves, old or new, that did most better than is now expected."""
        new = {"rows": rows, "actions": actions, "returns": returns}
        both = {name: np.concatenate([self._best[name], new[name]]) for name in new}
        gains = both["returns"] - self.values(both["rows"])
        kept = np.argsort(-gains)[
            : min(self._config.self_imitation_size, np.count_nonzero(gains > 0))
        ]
        self._best = {name: column[kept] for name, column in both.items()}

    def student(self, after: Callable[[], None]) -> cloning.CloningTarget:
        def prepare(demonstrations: cloning.Demonstrations) -> None:
            if self._config.normalise_values:
                self._follow(demonstrations.returns)
            self._standardise(demonstrations.rows)

        def targets(demonstrations: cloning.Demonstrations) -> np.ndarray:
            mean, deviation = self._scale()
            return (demonstrations.returns - mean) / deviation

        def settle() -> None:
            self._settle()
            after()

        def values(_: Any, batch: Any) -> tf.Tensor:
            return self._critic(batch.rows)[0]

        return cloning.CloningTarget(
            self.policy, values, targets, settle, prepare, self._critic.named
        )

    def critic(self) -> dict[str, Any]:
        """Returns what a later run needs beside the policy, to start from this one."""
        standards = [each.moments for each in self._standards]
        weights = bound.read(self._critic.named)
        return {"weights": weights, "moments": self._moments.copy(), "standards": standards}

    def adopt(self, program: dict[str, Any], critic: dict[str, Any] | None) -> None:
        """Takes saved weights. Without a `critic` that saw the same inputs, this one stays new."""
        self.policy.adopt(program)
        if critic:
            for each, moments in zip(self._standards[:1], critic["standards"]):
                each.moments = moments
            with contextlib.suppress(errors.UsageError):
                bound.assign(self._critic.named, critic["weights"])
                self._moments = critic["moments"].copy()
                for each, moments in zip(self._standards, critic["standards"]):
                    each.moments = moments
        self._settle()

    def save(self) -> dict[str, Any]:
        policy = bound.read(self.policy.named)
        return {
            "policy": policy,
            "rest": self._fused.save(),
            "moments": self._moments.copy(),
            "best": self._best,
            "standards": [each.moments for each in self._standards],
        }

    def restore(self, state: dict[str, Any]) -> None:
        bound.assign(self.policy.named, state["policy"])
        self._fused.restore(state["rest"])
        self._moments, self._best = state["moments"].copy(), state["best"]
        for each, moments in zip(self._standards, state["standards"]):
            each.moments = moments
        self.policy.refresh()
        self._critic.refresh()

    def _settle(self) -> None:
        self.policy.refresh()
        self._critic.refresh()
        self._kl_penalty.set_reference()

    def _follow(self, targets: np.ndarray) -> None:
        targets = targets.astype(np.float64)
        self._moments = _MOMENTS_KEPT * self._moments + [1, targets.mean(), np.mean(targets**2)]

    def _standardise(self, rows: np.ndarray) -> None:
        for standard, seen in zip(self._standards, (rows[:, : self._inputs.size], rows)):
            standard.add(seen)

    def _log_probabilities(self, own: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return sampling.log_probabilities(self._inputs, own, self.policy.predict(own), actions)

    def _rehearsal(self, spread: float) -> Batch:
        """The kept moves teach only the policy: their targets are the critic's own values."""
        rows, actions = self._best["rows"], self._best["actions"]
        values, (mean, deviation) = self.values(rows), self._scale()
        gains = np.clip((self._best["returns"] - values) / spread, 0, _MAX_REHEARSED_ADVANTAGE)
        logs = self._log_probabilities(rows[:, : self._inputs.size], actions)
        reals = (x.astype(np.float32) for x in (logs, gains, (values - mean) / deviation))
        return Batch(rows, actions, *reals)

    def _scale(self) -> tuple[float, float]:
        if self._moments[0] == 0:
            return 0.0, 1.0
        _, mean, square = self._moments / self._moments[0]
        return mean, np.sqrt(max(square - mean**2, 1e-4))

    def _likelihoods(self, rows: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns the log probabilities of some actions, the entropies, and the penalties."""
        if self._inputs.scale:
            means, logs = self.policy(rows)
            spreads = tf.reduce_sum(logs + sampling.HALF_LOG_TAU, 1)
            squares = tf.reduce_sum(tf.square((actions - means) * tf.exp(-logs)), 1)
            penalties = self._kl_penalty.gaussian_penalty(rows, means, logs)
            return -spreads - squares / 2, spreads + self._inputs.num_actions / 2, penalties
        masks, logits = self._inputs.masks(rows), self.policy(rows)[0]
        logs, penalties = (
            kl_penalty.log_policies(logits, masks),
            self._kl_penalty.penalty(rows, logits, masks),
        )
        taken = tf.reduce_sum(logs * tf.one_hot(actions, self._inputs.num_actions), 1)
        return taken, -tf.reduce_sum(tf.exp(logs) * logs, 1), penalties

    def _policy_loss(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        clip = self._config.clip
        own = batch.rows[:, : self._inputs.size]
        taken, entropies, penalties = self._likelihoods(own, batch.actions)
        changes = tf.minimum(taken - batch.log_probabilities, 10.0)
        ratios = tf.exp(changes)
        clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
        gains = tf.minimum(ratios * batch.advantages, clipped * batch.advantages)
        sgd.note(
            policy_loss=-gains,
            entropy=entropies,
            kl=ratios - 1 - changes,
            clip_fraction=tf.cast(ratios != clipped, tf.float32),
        )
        return -tf.reduce_mean(gains + self._config.entropy * entropies - penalties), entropies

    def _critic_loss(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        gaps = batch.targets - self._critic(batch.rows)[0][:, 0]
        return tf.reduce_mean(tf.square(gaps)), gaps
