"""The DQN agent."""

import warnings
from typing import Any

import acme
import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf
from acme.utils import loggers

from mrl import replay
from mrl.agents import base, kernel_choice
from mrl.agents import config as config_lib
from mrl.agents.dqn import acting, config, kernel, learning, updates
from mrl.base import seeding
from mrl.base import settings as settings_lib
from mrl.fighters import actors
from mrl.learning import bound, cloning, losses, online, schedules
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import building, layers

_NOTHING: tuple[Any, Any] = object(), None


class DQN(learning.QLearning, base.ReplayAgent):
    """Deep Q-learning with double Q, n-step returns, prioritised replay and action masks.

    The positional arguments and their defaults are those of Acme's DQN. An argument that is not
    listed here is the setting of the same name in `DQN.Config`.

    Args:
        environment_spec: one discrete action for each body, and observations of any structure.
        network: a module that turns observations into Q-values [B, A]; or the name of a torso,
            such as `mlp`, to which `make_network` adds the head.
        prefetch_size: has no effect, since the replay is in this process.
        epsilon: the probability of a random legal action, 0.05 by default. A `tf.Variable` is read
            anew at every step.
        logger: gets the loss and its metrics after every call of updates.
        checkpoint: has no effect; use `save` and `restore`, or `runs.train`.
        checkpoint_subpath: has no effect.
        policy_network: turns observations into actions [B], in place of epsilon-greedy play.
        seed: for the network, exploration and replay.
        **settings: the remaining fields of `DQN.Config`, such as `hidden_sizes`.
    """

    Config = config.DQNConfig
    _latest = _NOTHING  # The observation just stored and its flat form, for the next action.

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        network: snt.Module | str,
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
        **settings: Any,
    ):
        del prefetch_size, checkpoint_subpath
        if checkpoint:
            warnings.warn(
                "DQN writes no checkpoints itself; use save() or runs.train", stacklevel=2
            )
        settings_lib.refuse_unknown("dqn", settings, self.Config)
        self._epsilon = 0.05 if epsilon is None else epsilon
        name = network if isinstance(network, str) else "given"
        own = {"epsilon": float(self._epsilon), "network": name}
        self.config = chosen = self.Config.pick(locals() | settings | own)
        self._inputs = inputs = actors.Inputs(environment_spec, expands=False)
        self._team_spec, self._encoding, self._double_q = (
            inputs.team_spec,
            inputs.encoding,
            double_q,
        )
        num_actions, seed = (
            config_lib.check_spec("dqn", self._team_spec.body_spec),
            seeding.resolve(seed),
        )
        if isinstance(network, str):
            builder = building.Builder(chosen.as_dict(), self._encoding.spec, seed)
            self.w_init = builder.w_init
            network = self.make_network(builder.torso(), num_actions)
        online_network = bound.BoundNetwork(network, self._encoding, {"q_values": num_actions})
        self._policy = policy_network and bound.BoundNetwork(
            policy_network, self._encoding, {"actions": 1}
        )
        self._updater = self._make_updater(online_network, seed)
        self.learner = self._updater.backend
        self._actor = acting.QActor(
            self._updater.q_values, inputs, seeding.derive(seed, "actor"), self._exploration
        )
        self._rng = self._actor.rng
        self._acting: np.ndarray | None = None
        self._learner = online.ReplayLearner(
            self._updater,
            replay.Replay(
                max_replay_size,
                inputs.size,
                seed=seeding.derive(seed, "replay"),
                bodies=inputs.count,
                n_step=n_step,
                discount=discount,
                priority_exponent=priority_exponent,
                importance_sampling_exponent=importance_sampling_exponent,
                pictures=self._encoding.pictures(),
                mask=self._encoding.mask,
            ),
            batch_size=chosen.batch_size,
            min_steps=-(-min_replay_size // inputs.count),
            updates_per_step=inputs.count * samples_per_insert / batch_size,
            full_rate_steps=chosen.full_rate_steps,
            logger=logger,
        )

    def make_network(self, torso: snt.Module, num_actions: int) -> snt.Module:
        """Returns the Q-network. Override this for another head.

        The module returns Q-values [B, A], or a dict with those under `q_values` and with any
        further outputs that your `loss` needs. `self.w_init` is a seeded initialiser for its
        layers.

        Args:
            torso: the module that `network=NAME` chose, from observations to features [B, F].
            num_actions: A.
        """
        head = layers.DuellingHead if self.config.dueling else snt.Linear
        return snt.Sequential([torso, head(num_actions, w_init=self.w_init)])

    def _make_updater(self, network: bound.BoundNetwork, seed: int) -> updates.QUpdater:
        chosen, encoding, count = self.config, self._encoding, self._inputs.num_actions
        period, max_norm = chosen.target_update_period, chosen.max_gradient_norm
        arguments = network, self._prioritised_loss, chosen.learning_rate, period, seed
        options = {
            x: getattr(chosen, x) for x in ("max_gradient_norm", "kl_weight", "scale_rewards")
        }
        if (
            self._policy
            or chosen.kl_weight
            or not kernel_choice.is_allowed(self, DQN, encoding, count + chosen.dueling)
        ):
            return updates.QUpdater(*arguments, **options)
        mask = encoding.mask.start if encoding.mask else -1
        rule = kernel.Rule(
            mask, -1, chosen.double_q, 0.5, period, np.inf if max_norm is None else max_norm
        )
        mlps = perceptrons.of_mlp(encoding, chosen.hidden_sizes, count, chosen.dueling)
        return kernel.KernelUpdater(*arguments, agent=self, mlps=mlps, rule=rule, **options)

    def select_action(self, observation: Any) -> Any:
        if self._policy is None:
            (seen, flat), self._latest = self._latest, _NOTHING
            return self._actor.action_for(
                flat if seen is observation else self._actor.flatten(observation)
            )
        self._policy.refresh()  # It usually shares the Q-network's variables.
        actions = self._policy.predict(self._actor.flatten(observation))["actions"]
        return self._team_spec.from_indices(actors.check_finite(actions)[:, 0].astype(np.int64))

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._team_spec.is_plural:
            self._acting = self._team_spec.alive(timestep.observation)
        flat = self._actor.flatten(timestep.observation)
        self._latest = timestep.observation, flat
        self._learner.replay.add_first(flat)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        acted, flat = self._acting, self._actor.flatten(next_timestep.observation)
        if self._team_spec.is_plural:
            self._acting = self._team_spec.alive(next_timestep.observation)
        if next_timestep.last() or self._team_spec.is_plural:
            self._latest = _NOTHING
            self._encoding.ongoing(flat)
        else:
            self._latest = next_timestep.observation, flat
        if self.config.clip_rewards and next_timestep.reward is not None:
            replay.check_finite(reward=next_timestep.reward)  # Clipping would hide an infinity.
            next_timestep = next_timestep._replace(reward=np.clip(next_timestep.reward, -1, 1))
        self._learner.add(self._team_spec.to_indices(action), next_timestep, flat, acted=acted)

    def diagnostics(self) -> dict[str, float]:
        return {"epsilon": self._exploration(), **self._updater.metrics}

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return acting.QActor(self._updater.q_values, self._inputs, seed)

    def cloning_targets(self) -> list[cloning.CloningTarget]:
        def observe(demonstrations: cloning.Demonstrations) -> None:
            if self.config.scale_rewards:
                rewards = demonstrations.rewards[None].copy()
                self._updater.reward_scale.scale_batches(rewards, np.ones_like(rewards))

        target = cloning.CloningTarget(
            self.network,
            lambda outputs, batch: losses.take(outputs["q_values"], batch.actions)[:, None],
            lambda returns: returns / self._updater.reward_scale.rms,
            self._updater.restart_from_weights,
            observe,
            temperature=updates.TEMPERATURE,
        )
        return [target]

    def _exploration(self) -> float:
        steps, decay_steps = self._learner.replay.steps, self.config.epsilon_decay_steps
        return schedules.epsilon(float(self._epsilon), steps, decay_steps)
