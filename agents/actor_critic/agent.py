"""The networks, the replay and the update of an off-policy actor-critic.

Inside the agent an action is a vector of K numbers in [-1, 1].
"""

import abc
import functools
from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf
from acme.utils import loggers

from mrl import interfaces, replay
from mrl.agents import base
from mrl.agents.actor_critic import config
from mrl.base import seeding
from mrl.fighters import actors
from mrl.inference import tracing
from mrl.learning import bound, online, sgd, targets, variables
from mrl.networks import building, encoding, layers, presenting


class ActorCritic(base.ReplayAgent):
    """Learns continuous actions, with one policy and one replay for all of a seat's bodies.

    Args:
        environment_spec: continuous actions between bounds, of one body or of `Bodies`.
        policy_network: turns one body's observations into what `make_network` describes.
        make_critic: returns a new module that turns [B, D + K], the flattened observation followed
            by the action in [-1, 1], into a value [B, 1].
        logger: gets the loss and its metrics after every call of updates.
        seed: for the networks, exploration and replay.
        **settings: fields of the agent's `Config`.

    Attributes:
        network: the policy.
        critics: the Q-networks, which `q_values` calls.
        target_critics: their Polyak averages.
        w_init: a seeded initialiser, for the layers of `make_network` and `make_critic`.
    """

    Config: type[config.ActorCriticConfig]
    _output_names: tuple[str, ...]  # Of the policy. Each output is [B, K].
    _noise_vectors = 1  # The standard normal vectors [K] in each transition's `extras`.

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        policy_network: snt.Module | None = None,
        make_critic: Callable[[], snt.Module] | None = None,
        *,
        logger: loggers.Logger | None = None,
        seed: int | None = None,
        **settings: Any,
    ):
        seating = interfaces.Seating("the environment", environment_spec)
        self.config = chosen = self.Config.tuned(seating, settings)
        self._inputs = inputs = actors.Inputs(environment_spec, expands=False)
        self._scale = actors.ActionScale(inputs.team_spec)
        seed, size, spec = seeding.resolve(seed), inputs.num_actions, inputs.encoding.spec
        builder = building.Builder(chosen.as_dict(), spec, seed)
        self.w_init, self._rng = (
            builder.w_init,
            np.random.default_rng(seeding.derive(seed, "noise")),
        )
        module = policy_network or self.make_network(builder.torso(), size)
        policy = bound.BoundNetwork(
            module, inputs.encoding, dict.fromkeys(self._output_names, size)
        )
        make_critic = make_critic or (lambda: self.make_critic(builder.flat_torso()))
        width = encoding.Expanded(spec).size + size
        self.critics = [
            bound.BoundNetwork(make_critic(), width, {"values": 1}) for _ in range(chosen.critics)
        ]
        self._warm_up = -(-chosen.min_replay_size // inputs.count)
        state = self._set_up_training(policy)
        self._learner = online.ReplayLearner(
            online.Updater(policy, self._step, state, seed, self._with_noise, self._targets.reset),
            replay.Replay(
                chosen.max_replay_size,
                inputs.size,
                seed=seeding.derive(seed, "replay"),
                bodies=inputs.count,
                action_size=size,
                n_step=chosen.n_step,
                discount=chosen.discount,
                pictures=inputs.encoding.pictures(),
            ),
            batch_size=chosen.batch_size,
            min_steps=self._warm_up,
            updates_per_step=chosen.iterations_per_learn / chosen.learn_every,
            updates_per_call=chosen.iterations_per_learn,
            logger=logger,
        )

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns `critic_loss` plus `policy_loss`, and metrics whose means are logged.

        Override it, or either of its terms. Its gradient trains both the critics and the policy.
        With a `policy_delay`, the policy's term is left out of the updates that skip the policy.

        Args:
            batch: B transitions with flat observations, and actions [B, K] in [-1, 1].
                `batch.extras` is standard normal noise, so that sampling follows the run's seed.
        """
        loss, metrics = sgd.evaluate(self.critic_loss, batch)
        metrics["critic_loss"] = loss
        if self._trains_policy:
            policy_loss, more = sgd.evaluate(self.policy_loss, batch)
            loss, metrics = loss + policy_loss, metrics | more | {"policy_loss": policy_loss}
        return loss, metrics

    @abc.abstractmethod
    def critic_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the critics' term of the loss, and its metrics."""

    @abc.abstractmethod
    def policy_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the policy's term of the loss, and its metrics."""

    @abc.abstractmethod
    def make_network(self, torso: snt.Module, action_size: int) -> snt.Module:
        """Returns the policy."""

    def make_critic(self, torso: snt.Module) -> snt.Module:
        """Returns a critic, whose output is a value [B, 1]. Override this for another head.

        Args:
            torso: the module that `network=NAME` chose, from inputs [B, D + K] to features [B, F].
        """
        return snt.Sequential([torso, layers.head(1, self.w_init, 0.01)])

    def q_values(
        self,
        observations: tf.Tensor,
        actions: tf.Tensor,
        critics: list[bound.BoundNetwork] | None = None,
        is_training: bool | None = None,
    ) -> tf.Tensor:
        """Returns each critic's Q(s, a), [critics, B].

        Args:
            observations: flat observations, [B, D].
            actions: actions in [-1, 1], [B, K].
            critics: `self.critics`, which is the default, some of them, or `self.target_critics`.
            is_training: passed to the critics. By default it is true, except in target critics.
        """
        inputs = tf.concat([presenting.expanded(self._inputs.encoding, observations), actions], 1)
        chosen = critics or self.critics
        return tf.stack([each(inputs, is_training=is_training)["values"][:, 0] for each in chosen])

    def select_action(self, observation: Any) -> Any:
        if self._learner.replay.steps < self._warm_up:
            shape = self._inputs.count, self._inputs.num_actions
            return self._scale.to_environment(self._rng.uniform(-1, 1, shape))
        outputs = self.outputs(self._flatten(observation))
        return self._scale.to_environment(
            self._explore(*map(actors.check_finite, outputs.values()))
        )

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._acting = self._inputs.team_spec.alive(timestep.observation)
        self._learner.replay.add_first(self._flatten(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        flat = self._inputs.encoding.ongoing(self._flatten(next_timestep.observation))
        self._learner.add(self._scale.to_agent(action), next_timestep, flat, acted=self._acting)
        self._acting = self._inputs.team_spec.alive(next_timestep.observation)

    def diagnostics(self) -> dict[str, float]:
        is_random = self._learner.replay.steps < self._warm_up
        return {"epsilon": float(is_random), **super().diagnostics()}

    def save(self) -> dict[str, Any]:
        critic = self.critics[0]
        critic.refresh()
        return super().save() | ({} if critic.freezing_error else {"q_graph": critic.graph()})

    @abc.abstractmethod
    def _explore(self, *outputs: np.ndarray) -> np.ndarray:
        """Returns each body's exploring action [N, K], given the policy's outputs."""

    def _set_up_training(self, policy: bound.BoundNetwork) -> dict[str, tf.Variable]:
        """Makes the targets and the optimisers, and returns the variables that they save."""
        chosen = self.config
        self.target_critics = [each.copy() for each in self.critics]
        critics, target_critics = (
            variables.grouped(**{str(n): each.variables for n, each in enumerate(group)})
            for group in (self.critics, self.target_critics)
        )
        self._targets = targets.Targets(
            variables.grouped(policy=policy.variables, critics=critics),
            variables.grouped(policy=self._make_target_policy(policy), critics=target_critics),
            chosen.policy_delay,
            chosen.tau,
        )
        self._trains_policy, max_norm = True, chosen.max_gradient_norm
        self._optimizers = [
            sgd.Optimizer(snt.optimizers.Adam(chosen.critic_learning_rate), critics, max_norm),
            sgd.Optimizer(
                snt.optimizers.Adam(chosen.policy_learning_rate), policy.variables, max_norm, None
            ),
        ]
        return variables.grouped(
            critics=critics,
            targets=self._targets.target,
            critic_optimizer=self._optimizers[0].state,
            policy_optimizer=self._optimizers[1].state,
            updates=self._targets.updates,
        )

    def _make_target_policy(self, policy: bound.BoundNetwork) -> variables.Named:
        """Makes a target network for the policy, if it needs one, and returns its variables."""
        return {}

    def _step(self, batch: replay.Transitions) -> sgd.Metrics:
        """Updates the critics and, every `policy_delay` steps, the policy and the targets."""

        def update(trains_policy: bool) -> sgd.Metrics:
            self._trains_policy = trains_policy
            metrics = sgd.SGDStep(self.loss, *self._optimizers[: None if trains_policy else 1])(
                batch
            )
            self._trains_policy = True
            if trains_policy:
                self._targets.move()
            return sgd.means(metrics)

        is_due, delay = self._targets.count_update(), self.config.policy_delay
        if delay == 1:
            return update(True)
        full, partial = (tracing.trace(functools.partial(update, each)) for each in (True, False))
        # A metric that only the policy's updates have is weighted up, so that its mean is right.
        weights = {
            name: 1 if name in partial.structured_outputs else delay
            for name in full.structured_outputs
        }
        return tf.cond(
            is_due,
            lambda: {name: value * weights[name] for name, value in full().items()},
            lambda: {name: x.get(name, 0.0) for x in [partial()] for name in weights},
        )

    def _flatten(self, observation: Any) -> np.ndarray:
        return self._inputs.encoding.encode_batch(
            self._inputs.team_spec.body_observations(observation)
        )

    def _with_noise(self, batches: replay.Transitions) -> replay.Transitions:
        """Draws a loss's noise in NumPy, so that a checkpoint holds all of the randomness."""
        *shape, size = batches.actions.shape
        noise = self._rng.standard_normal((*shape, self._noise_vectors * size), np.float32)
        return batches._replace(extras=noise)
