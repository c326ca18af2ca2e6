"""The PPO agent, and MAPPO, which is PPO with the defaults for a team."""

import dataclasses
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import sonnet as snt

from mrl.agents.ppo import advantages, config, learning, updates
from mrl.agents.rollouts import collecting
from mrl.inference import frozen
from mrl.learning import cloning
from mrl.networks import layers


class PPO(learning.ClippedLearning):
    """Proximal policy optimisation, with one policy and one critic for all bodies of a role.

    Args:
        environment: one seat, with one discrete action or continuous ones for each body or unit.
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
            num_actions: A or K.
        """
        return snt.Sequential([torso, layers.head(num_actions, self.w_init, 0.01)])

    def make_critic(self, torso: snt.Module) -> snt.Module:
        """Returns the critic, whose output is a value [B, 1]. Override this for another head.

        Args:
            torso: a second module of the kind that `network=NAME` chose.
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
        inputs, torso, given = self._inputs, self._builder.flat_torso, self._make_module
        self._credit = advantages.CreditAssignment.of(self.config, inputs.count, self._units)
        size = inputs.size * {"team": inputs.count, "mean": 2, "none": 1}[self._credit.critic]
        self._updaters = []
        for _ in range(self._roles.max() + 1):
            policy = (
                given(inputs.num_actions)
                if given
                else self.make_network(torso(), inputs.num_actions)
            )
            critic = given(1) if given else self.make_critic(torso())
            if self._builder.is_raw:
                self.config = dataclasses.replace(self.config, normalise_observations=False)
            self._updaters.append(
                updates.RoleUpdater(
                    policy, critic, inputs, size, self.loss, self.config, self._seed
                )
            )
        self._role = self._updaters[0]

    def _graph(self) -> frozen.SavedGraph:
        graphs = [each.policy.graph() for each in self._updaters]
        return {"roles": graphs} if self._units else graphs[0]

    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        inputs, roles = self._credit.critic_inputs(entries), self._roles[entries.slots]
        values, steps, metrics = np.zeros(len(inputs)), self._counts["steps"], dict[str, float]()
        for role, updater in enumerate(self._updaters):
            values[roles == role] = updater.values(inputs[roles == role])
        gae, _ = self._credit.advantages(entries, values, self.config.gae_lambda)
        monte_carlo, values = self._credit.advantages(entries, values, 1.0)
        columns = inputs, entries.actions, entries.log_probabilities, gae, gae + values
        for role in reversed(range(len(self._updaters))):  # The first role is logged.
            self._role = self._updaters[role]
            if (own := entries.acts & (roles == role)).any():
                if self.config.self_imitation_size:
                    self._role.offer_for_imitation(
                        inputs[own], entries.actions[own], (monte_carlo + values)[own]
                    )
                trains_policy = role == 0 or steps > self.config.head_start
                metrics = self._role.learn(
                    *(x[own] for x in columns),
                    steps=steps,
                    trains_policy=trains_policy,
                    rng=self._rng,
                )
        return metrics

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
