"""The DQN agent."""

import warnings
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf
from acme.utils import loggers

from mrl import interfaces, replay
from mrl.agents import config as config_lib
from mrl.agents.dqn import acting, compiled, config
from mrl.agents.dqn import learning as q_learning
from mrl.base import errors, seeding
from mrl.fighters import policies, searching
from mrl.interfaces import bodies
from mrl.learning import bound, cloning, online
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import building, encoding, layers


class DQN(online.OnlineAgent):
    """Deep Q-learning with double Q, n-step returns, prioritised replay and action masks."""

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        network: snt.Module,
        batch_size: int = 256,
        prefetch_size: int = 4,
        target_update_period: int = 100,
        samples_per_insert: float = 32.0,
        min_replay_size: int = 1000,
        max_replay_size: int = 1_000_000,
        importance_sampling_exponent: float = 0.2,
        priority_exponent: float = 0.6,
        n_step: int = 5,
        epsilon: float | tf.Variable | None = None,
        learning_rate: float = 1e-3,
        discount: float = 0.99,
        logger: loggers.Logger | None = None,
        checkpoint: bool = False,
        checkpoint_subpath: str = "",
        policy_network: snt.Module | None = None,
        max_gradient_norm: float | None = None,
        *,
        double_q: bool = True,
        scale_rewards: bool = False,
        epsilon_decay_steps: int = 0,
        full_rate_steps: int | None = None,
        seed: int | None = None,
        kl_weight: float = 0.0,
    ):
        """Takes the arguments of Acme's DQN, in its order.

        Args:
            environment_spec: one discrete action for each body; observations of any structure.
            network: turns observations into Q-values [B, A].
            batch_size: transitions in an update.
            prefetch_size: has no effect, since replay is in this process.
            target_update_period: updates between renewals of the target network.
            samples_per_insert: transitions learned from for each step taken.
            min_replay_size: steps before the first update.
            max_replay_size: observations kept.
            importance_sampling_exponent: how far the bias of prioritised sampling is undone.
            priority_exponent: how much TD errors weigh in sampling; 0 is uniform.
            n_step: rewards in a target before it bootstraps.
            epsilon: the chance of a random legal action, 0.05 by default. A variable is read anew
                at every step.
            learning_rate: Adam's.
            discount: on top of the environment's own.
            logger: gets the loss after every fused call.
            checkpoint: has no effect; use `save` and `restore`, or `runs.train`.
            checkpoint_subpath: has no effect.
            policy_network: turns observations into actions [B], in place of epsilon-greedy play.
            max_gradient_norm: clips the gradients' global norm.
            double_q: whether the online network picks the action that the target network values.
            scale_rewards: whether to learn values in units of the typical reward, so that its size
                makes no difference. The network's outputs are then in those units.
            epsilon_decay_steps: steps over which the chance falls from 1 to `epsilon`.
            full_rate_steps: steps after which updates come an eighth as often; `None` for never.
            seed: for exploration and replay.
            kl_weight: of a penalty for straying from the first weights' policy, which `--init_from`
                gives. The policy is the softmax of ten times the Q-values.
        """
        del prefetch_size, checkpoint_subpath
        if checkpoint:
            warnings.warn(
                "DQN writes no checkpoints itself; use save() or runs.train", stacklevel=2
            )
        self._epsilon = 0.05 if epsilon is None else epsilon
        self._config = config.DQNConfig.pick(
            {**locals(), "epsilon": float(self._epsilon), "network": "mlp"}
        )
        self._team_spec = team_spec = bodies.MultiAgentSpec(environment_spec)
        num_actions = config_lib.check_spec("dqn", team_spec.one)
        seed = seeding.resolve(seed)

        self._encoding = encoding.Encoding(team_spec.one.observations)
        self._network = bound.BoundNetwork(network, self._encoding, [num_actions])
        self._acting: np.ndarray | None = None
        self._is_between_episodes = True
        self._policy = policy_network and bound.BoundNetwork(policy_network, self._encoding, [1])
        self._inputs = policies.Inputs(environment_spec, expands=False)
        pictures = self._encoding.pictures()
        fast = None if pictures or policy_network or kl_weight else perceptrons.of(self._network)
        self._predict = fast.predict if fast else lambda rows: self._network.predict(rows)[0]
        self._actor = acting.QActor(
            self._predict,
            self._encoding,
            team_spec,
            seeding.derive(seed, "actor"),
            self._exploration,
        )
        self._q_learning = q_learning.QLearning(
            self._network, target_update_period, double_q, scale_rewards, kl_weight=kl_weight
        )
        target = self._q_learning.target
        general = target.learner(
            self._q_learning.loss, learning_rate, max_gradient_norm, self._q_learning.state
        )
        rule = compiled.Rule(
            mask=self._encoding.mask.start if self._encoding.mask else -1,
            priors=-1,
            double_q=self._config.double_q,
            loss_weight=0.5,
            period=self._config.target_update_period,
            max_gradient_norm=np.inf if max_gradient_norm is None else float(max_gradient_norm),
        )
        scale, batch_size = self._q_learning.scale, self._config.batch_size
        self._compiled = compiled.CompiledQ(fast, target, rule, batch_size, scale) if fast else None
        # Kernels keep their own weights. A module that the caller holds follows them by episodes.
        self._shared = self._compiled
        self._learner = online.OnlineLearner(
            self._network,
            general,
            replay.Replay(
                max_replay_size,
                self._encoding.size,
                seed=seeding.derive(seed, "replay"),
                bodies=team_spec.count,
                n_step=n_step,
                discount=discount,
                priority_exponent=priority_exponent,
                importance_sampling_exponent=importance_sampling_exponent,
                pictures=pictures,
            ),
            batch_size=self._config.batch_size,
            min_steps=-(-min_replay_size // team_spec.count),
            updates_per_step=team_spec.count * samples_per_insert / batch_size,
            logger=logger,
            actor_rng=self._actor.rng,
            renew_targets=self._q_learning.begin,
            compiled=self._compiled,
            full_rate_steps=self._config.full_rate_steps,
        )

    def select_action(self, observation: Any) -> Any:
        if self._policy is None:
            return self._actor.select_action(observation)
        self._policy.refresh()  # It usually shares the Q-network's variables.
        (actions,) = self._policy.predict(self._actor.rows(observation))
        if not np.isfinite(actions).all():
            raise errors.NumericsError("the policy network gave a NaN or an infinity")
        return self._team_spec.chosen(actions[:, 0].astype(np.int64))

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._shared:
            self._shared.take_weights()
        if self._team_spec.is_plural:
            self._acting = self._team_spec.alive(timestep.observation)
        self._learner.replay.add_first(self._actor.rows(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        acted, rows = self._acting, self._actor.rows(next_timestep.observation)
        if self._team_spec.is_plural:
            self._acting = self._team_spec.alive(next_timestep.observation)
        self._is_between_episodes = next_timestep.last()
        if self._is_between_episodes or self._team_spec.is_plural:
            self._encoding.ongoing(rows)
        self._learner.add(self._team_spec.numbers(action), next_timestep, rows, acted=acted)

    def update(self, wait: bool = False) -> None:
        self._learner.update()
        if self._shared and self._is_between_episodes:
            self._shared.show_weights()

    def diagnostics(self) -> dict[str, float]:
        return {"epsilon": self._exploration(), **self._learner.notes}

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        if self._shared:
            self._shared.take_weights()
        return acting.QActor(self._predict, self._encoding, self._team_spec, seed)

    def fighter(self) -> interfaces.Fighter:
        self._learner.weights.settle()
        return searching.GreedyFighter(self._network.program())

    def cloning_targets(self) -> list[cloning.CloningTarget]:
        paid = np.zeros(2)  # How many rewards were not 0, and the sum of their squares.

        def prepare(demonstrations: cloning.Demonstrations) -> None:
            paid[:] += (
                np.count_nonzero(demonstrations.rewards),
                np.square(demonstrations.rewards).sum(),
            )

        def targets(demonstrations: cloning.Demonstrations) -> np.ndarray:
            is_scaled = self._config.scale_rewards and paid[1]
            return demonstrations.returns * (np.sqrt(paid[0] / paid[1]) if is_scaled else 1)

        def values(outputs: list[tf.Tensor], batch: Any) -> tf.Tensor:
            taken = tf.one_hot(batch.actions, outputs[0].shape[1])
            return tf.reduce_sum(outputs[0] * taken, 1, keepdims=True)

        settle, temperature = self._learner.weights.follow, q_learning.TEMPERATURE
        return [
            cloning.CloningTarget(self._network, values, targets, settle, prepare, {}, temperature)
        ]

    def save(self) -> dict[str, Any]:
        if self._shared:
            self._shared.take_weights()
        return super().save()

    def _playing(self) -> dict[str, Any]:
        network = self._network
        return policies.playing(network.program(), self._inputs) if network.has_program else {}

    def _exploration(self) -> float:
        steps, decay_steps = self._learner.replay.steps, self._config.epsilon_decay_steps
        return acting.decayed(float(self._epsilon), steps, decay_steps)


def from_config(settings: config.DQNConfig, spec: acme.specs.EnvironmentSpec, seed: int) -> DQN:
    arguments = settings.as_dict()
    one = bodies.MultiAgentSpec(spec).one
    builder = building.Builder.of(arguments, one.observations, seed)
    head = layers.DuellingHead if settings.dueling else snt.Linear
    network = snt.Sequential(
        [builder.torso(), head(config_lib.check_spec("dqn", one), w_init=builder.w_init)]
    )
    for name in "network", "hidden_sizes", "dueling":
        del arguments[name]
    agent = DQN(spec, network, **arguments, seed=seed)
    agent._shared = None  # Nobody else holds this module.
    return agent


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    return from_config(chosen, seating.spec, seed)
