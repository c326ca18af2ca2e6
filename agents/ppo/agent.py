"""The PPO agent, and MAPPO, which is PPO with the defaults for a team."""

import dataclasses
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.agents import kernel_choice
from mrl.agents.ppo import advantages, batches, config, learning, networks, updates
from mrl.agents.rollouts import entries as entries_lib
from mrl.base import errors
from mrl.inference import frozen
from mrl.learning import cloning
from mrl.networks import attention, layers, memory


class PPO(learning.ClippedLearning):
    """Proximal policy optimisation, with one policy and one critic for all bodies of a role.

    Args:
        environment: one seat, with a discrete action, one of several parts, or a continuous one
            for each body or unit.
        make_network: given a number of outputs, returns a new module from flat observations [B, D]
            to that many. It replaces the methods `make_network` and `make_critic`.
        seed: for the networks, the workers' episodes and the minibatches.
        **settings: fields of the agent's `Config`, over the preset for the environment.
    """

    Config: type[config.PPOConfig] = config.PPOConfig

    def __init__(
        self,
        environment: dm_env.Environment,
        make_network: Callable[[int], snt.Module] | None = None,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        self._make_module, self._settings = make_network, settings
        self._set_up(environment, seed, settings)

    def make_network(self, torso: snt.Module, num_actions: int) -> snt.Module:
        """Returns the policy. Override this for another head.

        The module returns logits [B, A], or the means [B, K] of continuous actions. It may return a
        dict with those under `logits` or `means`, with its own `log_deviations` [B, K], and with
        further outputs that your `loss` needs. `self.w_init` is a seeded initialiser for its
        layers.

        Args:
            torso: the module that `network=NAME` chose, from flat observations to features [B, F].
            num_actions: A or K; or P × A for an action of P parts.
        """
        made = self._builder.latest
        if isinstance(made, attention.Attention) and made.layout.parts:
            return snt.Sequential([torso, attention.PointerHead(made, self.w_init)])
        return snt.Sequential([torso, layers.head(num_actions, self.w_init, 0.01)])

    def make_critic(self, torso: snt.Module) -> snt.Module:
        """Returns the critic, whose output is a value [B, 1]. Override this for another head.

        Args:
            torso: a second module of the kind that `network=NAME` chose; or a dense layer, if the
                critic shares the policy's torso.
        """
        return snt.Sequential([torso, layers.head(1, self.w_init, 0.01)])

    def cloning_targets(self) -> list[cloning.CloningTarget]:
        return [each.cloning_target(self._restart_league) for each in self._updaters]

    def save(self) -> dict[str, Any]:
        critics = [each.save_critic() for each in self._updaters]
        return super().save() | {"critics": critics, "critic_sees": self._credit.critic}

    def restore(self, state: dict[str, Any]) -> None:
        """Restores a saved `state`. Units see its feature set, unless the settings name another."""
        settings = {"features": state["features"]} | self._settings
        if self._units and settings["features"] != self.config.features:
            self._set_up(self._environment, self._seed, settings)
        super().restore(state)

    def _set_up(
        self, environment: dm_env.Environment, seed: int | None, settings: dict[str, Any]
    ) -> None:
        super().__init__(environment, seed, settings)
        self._policy_fields["sample_actions"] = self.config.sample_actions
        inputs = self._inputs
        self._credit = advantages.CreditAssignment.of(self.config, inputs.count, self._units)
        others = {"team": inputs.count - 1, "mean": 1, "none": 0}[self._credit.critic]
        uses_kernel, self._updaters = self._suits_kernel(), []
        self.learner = "kernel" if uses_kernel else "tensorflow"
        for _ in range(self._roles.max() + 1):
            modules = self._modules()
            if self._builder.is_raw:
                self.config = dataclasses.replace(self.config, normalise_observations=False)
            arguments = inputs, others * inputs.size, self.loss, self.config, self._seed
            self._updaters.append(updates.RoleUpdater(modules, *arguments, uses_kernel))
        self._role = self._updaters[0]

    def _suits_kernel(self) -> bool:
        chosen, inputs = self.config, self._inputs
        stock = MAPPO if isinstance(chosen, config.MAPPOConfig) and isinstance(self, MAPPO) else PPO
        width = inputs.num_actions * (2 if inputs.scale else 1)
        return (
            kernel_choice.is_allowed(self, stock, inputs.encoding, width)
            and not (self._make_module or chosen.remembers or chosen.shared_torso)
            and chosen.activation != "elu"
            and not (chosen.any_kl_weight if inputs.scale else inputs.choice_shape)
        )

    def _modules(self) -> networks.Modules:
        chosen, count, torso = self.config, self._inputs.num_actions, self._builder.flat_torso
        is_shared = chosen.remembers or chosen.shared_torso
        if self._make_module:
            if is_shared:
                raise errors.UsageError(
                    "memory and shared_torso need a torso; override the method make_network instead"
                )
            return networks.Modules(self._make_module(count), self._make_module(1), None)
        if not is_shared:
            return networks.Modules(
                self.make_network(torso(), count), self.make_critic(torso()), None
            )

        def dense() -> list[snt.Module]:
            activation = getattr(tf.nn, chosen.activation)
            return layers.dense_layers(chosen.hidden_sizes[-1:], self.w_init, activation)

        gru = memory.GRU(chosen.memory_size, chosen.sequence_length, self.w_init)
        shared = networks.SharedTorso(
            torso(), *((gru, dense()) if chosen.remembers else (None, []))
        )
        policy = self.make_network(shared, count)
        return networks.Modules(policy, self.make_critic(snt.Sequential(dense())), shared)

    def _graph(self) -> frozen.SavedGraph:
        graphs = [each.policy.graph() for each in self._updaters]
        return {"roles": graphs} if self._units else graphs[0]

    def _playing_graph(self) -> frozen.SavedGraph:
        graphs = [each.averaged_graph() for each in self._updaters]
        return {"roles": graphs} if self._units else graphs[0]

    def _learn(self, entries: entries_lib.Entries) -> dict[str, float]:
        if self.learner == "kernel":
            kernel_choice.check_loss(self)
        chosen, rows, roles = (
            self.config,
            self._credit.critic_inputs(entries),
            self._roles[entries.slots],
        )
        if chosen.clip_rewards:
            entries = entries._replace(rewards=entries.rewards.clip(-1, 1))
        if chosen.remembers:
            rows = np.concatenate([rows, entries.states, np.zeros((len(rows), 1), np.float32)], 1)
        estimates, values = self._estimate(rows, entries, roles)
        gae, values = self._credit.advantages(entries, values, chosen.gae_lambda)
        if chosen.self_imitation_size:
            returns = self._credit.advantages(entries, values, 1.0)[0] + values
        columns = entries.actions, entries.log_probabilities, gae, gae + values
        steps, metrics = self._counts["steps"], self._metrics
        for role in reversed(range(len(self._updaters))):  # The first role is logged.
            self._role, own = self._updaters[role], entries.acts & (roles == role)
            if not own.any():
                continue
            if chosen.self_imitation_size:
                self._role.offer_for_imitation(rows[own], entries.actions[own], returns[own])
            if chosen.remembers:
                own, follows = batches.in_sequences(entries.parents, own)
                rows[own, -1] = follows
            metrics = self._role.learn(
                updates.Moves(*(x[own] for x in (rows, *columns, *estimates))),
                steps=steps,
                trains_policy=role == 0 or steps > chosen.head_start,
                rng=self._rng,
            )
        return metrics

    def _estimate(
        self, rows: np.ndarray, entries: entries_lib.Entries, roles: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the last two fields of `Moves`, [2, E], and the values in reward units."""
        estimates, values = np.zeros((2, len(rows)), np.float32), np.zeros(len(rows))
        is_fresh = self.config.batches == 1  # The present policy has played these moves.
        for role, updater in enumerate(self._updaters):
            own = roles == role if len(self._updaters) > 1 else slice(None)
            played = entries.log_probabilities[own] if is_fresh else None
            estimates[:, own] = updater.estimate(rows[own], entries.actions[own], played)
            values[own] = updater.in_reward_units(estimates[0, own])
        return estimates, values

    def _save_learner(self) -> dict[str, Any]:
        return {"roles": [each.save() for each in self._updaters]}

    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        for role, updater in enumerate(self._updaters):
            if state:
                updater.restore(state["roles"][role])
            else:
                critic = whole["critics"] and whole["critics"][role]
                updater.load_weights(frozen.by_role(whole["graph"])[role], critic)


class MAPPO(PPO):
    """Multi-agent PPO (Yu et al. 2022): `PPO` whose critic by default sees the whole team."""

    Config = config.MAPPOConfig
