"""PPO's epochs of minibatch updates on one batch of episodes, for one role of body."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.agents.ppo import config as config_lib
from mrl.agents.ppo import networks
from mrl.agents.rollouts import sampling
from mrl.base import errors
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.learning import bound, cloning, kl_penalty, normalisers, sgd, variables

_UPDATES_PER_CALL = 4, 32  # The fewest and the most. Within those, a batch takes eight calls.
_MOMENTS_DECAY = 0.98  # From one batch of episodes to the next.
_MAX_IMPORTANCE_WEIGHT = 2.0
_MAX_IMITATED_ADVANTAGE = 1.0


class PPOBatch(NamedTuple):
    """A minibatch of B moves, as `PPO.loss` receives it.

    Attributes:
        observations: the body's flat observations, [B, D].
        team_observations: what only the critic sees of the body's team; [B, 0] for a lone body.
        actions: the actions' indices, [B]; or continuous actions [B, K], with their bounds at ±1.
        log_probabilities: log π_old(a | s), under the policy before this batch's updates, [B].
        advantages: GAE advantages, normalised over the whole batch of episodes, [B].
        value_targets: λ-returns, [B]. With `normalise_values` they are standardised.
        values: what `PPO.values` gave before this batch's updates, [B].
    """

    observations: np.ndarray
    team_observations: np.ndarray
    actions: np.ndarray
    log_probabilities: np.ndarray
    advantages: np.ndarray
    value_targets: np.ndarray
    values: np.ndarray


class RoleUpdater:
    """The policy and the critic that all bodies of one role share, with their optimisers.

    Args:
        policy: the module from a body's flat observations to logits or mean actions.
        critic: the module from a critic's inputs to a value.
        inputs: makes the flat observations.
        critic_size: the length of a critic's input, which begins with the body's observation.
        loss: the function to minimise.
        config: the agent's settings.
        seed: for random operations in the loss.
    """

    def __init__(
        self,
        policy: snt.Module,
        critic: snt.Module,
        inputs: actors.Inputs,
        critic_size: int,
        loss: sgd.Loss,
        config: config_lib.PPOConfig,
        seed: int,
    ):
        self._inputs, self._config, count = inputs, config, inputs.num_actions
        self._normalisers = [
            normalisers.ObservationNormaliser(np.resize(networks.quantities(inputs), size))
            for size in (inputs.size, critic_size)[: 2 * config.normalise_observations]
        ]
        gaussian = [networks.Gaussian(count, config.initial_deviation)] if inputs.scale else []
        outputs = dict.fromkeys(("means", "log_deviations") if gaussian else ("logits",), count)
        module = snt.Sequential([*self._normalisers[:1], policy, *gaussian])
        self.policy = bound.BoundNetwork(module, inputs.size, outputs)
        self.policy.graph()  # Workers play the frozen graph, so a network without one is refused.
        module = snt.Sequential([*self._normalisers[1:], critic])
        self.critic = bound.BoundNetwork(module, critic_size, {"values": 1})
        self.kl_penalty = kl_penalty.KLPenalty(self.policy, config.kl_weight)
        self._rate: Any = config.learning_rate
        if config.anneal_steps:
            self._rate = tf.Variable(self._rate, trainable=False)
        optimizers = [
            sgd.Optimizer(
                snt.optimizers.Adam(self._rate, epsilon=1e-5),
                network.variables,
                config.max_gradient_norm,
                column,
            )
            for network, column in (
                (self.policy, "gradient_norm"),
                (self.critic, "critic_gradient_norm"),
            )
        ]
        state = variables.grouped(
            critic=self.critic.variables,
            policy_optimizer=optimizers[0].state,
            critic_optimizer=optimizers[1].state,
            reference=self.kl_penalty.variables,
        )
        self._fused = sgd.FusedSteps(self.policy, sgd.SGDStep(loss, *optimizers), state, seed)
        updates = config.epochs * config.steps_per_batch // config.batch_size
        self._updates_per_call = int(np.clip(updates // 8, *_UPDATES_PER_CALL))
        self._imitated: dict[str, np.ndarray] = {
            "rows": np.zeros((0, critic_size), np.float32),
            "actions": np.zeros((0, count), np.float32) if gaussian else np.zeros(0, np.int64),
            "returns": np.zeros(0),
        }
        self._moments = normalisers.ValueMoments(_MOMENTS_DECAY)

    def values(self, critic_inputs: np.ndarray) -> np.ndarray:
        """Returns the critic's values [B], in the environment's units."""
        mean, deviation = self._moments.mean_and_deviation()
        return mean + deviation * self.critic.predict(critic_inputs)["values"][:, 0]

    def learn(
        self,
        critic_inputs: np.ndarray,
        actions: np.ndarray,
        played_log_probabilities: np.ndarray,
        advantages: np.ndarray,
        targets: np.ndarray,
        *,
        steps: int,
        trains_policy: bool,
        rng: np.random.Generator,
    ) -> dict[str, float]:
        """Makes the epochs of updates on a batch of E moves, and returns the last call's metrics.

        Args:
            critic_inputs: each move's flat observation, followed by what only the critic sees.
            actions: the actions played.
            played_log_probabilities: their log probabilities under the policy that played, [E].
            advantages: the GAE advantages, in the environment's units, [E].
            targets: the λ-returns, in the environment's units, [E].
            steps: the run's steps so far, which set the learning rate.
            trains_policy: if false, all advantages count as 0.
            rng: shuffles the moves.
        """
        config, spread = self._config, advantages.std() + 1e-6
        if config.anneal_steps:
            self._rate.assign(config.learning_rate / (1 + steps / config.anneal_steps))
        metrics = {
            "value": float(np.mean(targets - advantages)),
            "explained_variance": float(1 - advantages.var() / (targets.var() + 1e-12)),
        }
        self._observe_targets(targets)
        batch = self._batch(critic_inputs, actions, targets)
        log_weights = np.minimum(
            batch.log_probabilities - played_log_probabilities, np.log(_MAX_IMPORTANCE_WEIGHT)
        )
        weighted = trains_policy * np.exp(log_weights) * ((advantages - advantages.mean()) / spread)
        batch = batch._replace(advantages=weighted.astype(np.float32))
        if trains_policy and len(self._imitated["returns"]):
            batch = PPOBatch(*map(np.concatenate, zip(batch, self._imitation_batch(spread))))
        count, shape = len(batch.actions), (self._updates_per_call, config.batch_size)
        calls = max(1, round(config.epochs * count / np.prod(shape)))
        order = np.concatenate([rng.permutation(count) for _ in range(config.epochs + 1)])
        for chosen in np.resize(order, (calls, *shape)):
            self._fused.learn(PPOBatch(*(part[chosen] for part in batch)))
        self._observe_inputs(critic_inputs)
        self._refresh()
        return sgd.joined(metrics, self._fused.metrics)

    def offer_for_imitation(
        self, critic_inputs: np.ndarray, actions: np.ndarray, returns: np.ndarray
    ) -> None:
        """Self-imitation buffer: keeps the moves with the largest positive R - V(s), old or new."""
        new = {"rows": critic_inputs, "actions": actions, "returns": returns}
        both = {name: np.concatenate([self._imitated[name], new[name]]) for name in new}
        gains = both["returns"] - self.values(both["rows"])
        kept = np.argsort(-gains)[
            : min(self._config.self_imitation_size, np.count_nonzero(gains > 0))
        ]
        self._imitated = {name: column[kept] for name, column in both.items()}

    def cloning_target(self, after_update: Callable[[], None]) -> cloning.CloningTarget:
        """Returns both networks for imitation. `after_update` brings the agent up to date."""

        def observe(demonstrations: cloning.Demonstrations) -> None:
            self._observe_targets(demonstrations.returns)
            self._observe_inputs(demonstrations.observations)

        def synchronise() -> None:
            self._refresh()
            self.kl_penalty.set_reference()
            after_update()

        def values(_: Any, batch: Any) -> tf.Tensor:
            return self.critic(batch.observations)["values"]

        scale = self._moments.normalise
        return cloning.CloningTarget(
            self.policy, values, scale, synchronise, observe, self.critic.variables
        )

    def save_critic(self) -> dict[str, Any]:
        """Returns what a later run needs beside the policy, and a frozen graph for `predict`."""
        state = {"weights": variables.read(self.critic.variables), **self._statistics()}
        if not self.critic.freezing_error:
            mean, deviation = map(float, self._moments.mean_and_deviation())
            state["graph"] = frozen.rescaled(self.critic.graph(), "values", deviation, mean)
        return state

    def load_weights(self, policy: frozen.SavedGraph, critic: dict[str, Any] | None) -> None:
        """Starts from another run's policy, and from its critic too if that saw the same inputs."""
        self.policy.load_graph(policy)
        if critic:
            for normaliser, moments in zip(self._normalisers[:1], critic["standards"]):
                normaliser.moments = moments
            with contextlib.suppress(errors.UsageError):
                variables.assign(self.critic.variables, critic["weights"])
                self._restore_statistics(critic)
        self._refresh()
        self.kl_penalty.set_reference()

    def save(self) -> dict[str, Any]:
        """Returns everything that further training needs."""
        weights = {
            "policy": variables.read(self.policy.variables),
            "rest": variables.read(self._fused.state),
        }
        return {**weights, "best": self._imitated, **self._statistics()}

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned."""
        variables.assign(self.policy.variables, state["policy"])
        variables.assign(self._fused.state, state["rest"])
        self._imitated = state["best"]
        self._restore_statistics(state)
        self._refresh()

    def _statistics(self) -> dict[str, Any]:
        return {
            "moments": self._moments.sums.copy(),
            "standards": [x.moments for x in self._normalisers],
        }

    def _restore_statistics(self, state: dict[str, Any]) -> None:
        self._moments.sums = state["moments"].copy()
        for normaliser, moments in zip(self._normalisers, state["standards"]):
            normaliser.moments = moments

    def _refresh(self) -> None:
        self.policy.refresh()
        self.critic.refresh()

    def _observe_targets(self, targets: np.ndarray) -> None:
        if self._config.normalise_values:
            self._moments.add(targets)

    def _observe_inputs(self, critic_inputs: np.ndarray) -> None:
        for normaliser, seen in zip(
            self._normalisers, (critic_inputs[:, : self._inputs.size], critic_inputs)
        ):
            normaliser.add(seen)

    def _batch(
        self, critic_inputs: np.ndarray, actions: np.ndarray, targets: np.ndarray
    ) -> PPOBatch:
        """Returns a batch with advantages of 0. It normalises the `targets`."""
        own, team = np.split(critic_inputs, [self._inputs.size], 1)
        logs = sampling.log_probabilities(self._inputs, own, self.policy.predict(own), actions)
        values = self.critic.predict(critic_inputs)["values"][:, 0]
        reals = logs, np.zeros(len(own)), self._moments.normalise(targets), values
        return PPOBatch(own, team, actions, *(each.astype(np.float32) for each in reals))

    def _imitation_batch(self, spread: float) -> PPOBatch:
        """Returns the kept moves. Their targets are the critic's values, so only π learns."""
        inputs, actions, returns = (self._imitated[x] for x in ("rows", "actions", "returns"))
        values = self.values(inputs)
        gains = np.clip((returns - values) / spread, 0, _MAX_IMITATED_ADVANTAGE)
        return self._batch(inputs, actions, values)._replace(advantages=gains.astype(np.float32))
