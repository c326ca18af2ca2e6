"""The bootstrapped DQN agent."""

from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces, replay
from mrl.agents import kernel_choice
from mrl.agents.boot_dqn import config, learning, networks
from mrl.agents.dqn import acting, kernel, updates
from mrl.base import seeding
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.interfaces import observation as observation_lib
from mrl.learning import online, variables
from mrl.networks import building


class BootDQN(learning.EnsembleLearning):
    """Explores deeply, by following one member of an ensemble of Q-networks for a whole episode.

    The priors never change, so their values are computed once and stored with each observation.

    Args:
        environment_spec: one discrete action, and observations of any structure.
        seed: for the networks, exploration and replay.
        **settings: fields of `BootDQN.Config`.
    """

    Config = config.BootDQNConfig

    def __init__(
        self,
        environment_spec: acme.specs.EnvironmentSpec,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        seating = interfaces.Seating("the environment", environment_spec)
        self.config = chosen = self.Config.tuned(seating, settings)
        self._choices, seed = seating.team_spec.choices, seeding.resolve(seed)
        self._inputs = actors.Inputs(environment_spec)
        self._encoding = encoding = self._inputs.encoding
        sizes = encoding.size, *chosen.hidden_sizes, self._choices.count
        self._ensemble: networks.QEnsemble
        if chosen.network == "mlp":
            self._ensemble = networks.BatchedMLPs(chosen.members, sizes, seed)
        else:
            builder = building.Builder(chosen.as_dict(), environment_spec.observations, seed)
            self._ensemble = networks.SeparateTorsos(chosen.members, sizes, builder)
        period, self._mlps = chosen.target_update_period, None
        arguments = self._ensemble.network, self.loss, chosen.learning_rate, period, seed
        if kernel_choice.is_allowed(self, BootDQN, encoding, sizes[-1]):
            self._mlps = networks.for_kernel(chosen.members, sizes)
            mask = encoding.mask.start if encoding.mask else -1
            rule = kernel.Rule(mask, encoding.size, double_q=False, loss_weight=1.0, period=period)
            updater: updates.QUpdater = kernel.KernelUpdater(
                *arguments, agent=self, mlps=self._mlps, rule=rule
            )
        else:
            updater = updates.QUpdater(*arguments)
        self.target_network, self.learner = updater.target_network, updater.backend
        self._rng, self._member = np.random.default_rng(seeding.derive(seed, "actor")), 0
        self._first_observation: Any = None
        self._learner = online.ReplayLearner(
            updater,
            replay.Replay(
                chosen.max_replay_size,
                encoding.size + chosen.members * sizes[-1],
                seed=seeding.derive(seed, "replay"),
                extras_size=chosen.members,
                discount=chosen.discount,
                pictures=encoding.pictures(),
            ),
            batch_size=chosen.batch_size,
            min_steps=chosen.min_replay_size,
            updates_per_step=chosen.samples_per_insert / chosen.batch_size,
        )

    def q_values(self, observation: Any) -> np.ndarray:
        """Returns each member's Q-values with its prior, [K, A].

        Args:
            observation: one observation of the environment.
        """
        return self._q_values(self._encoding.encode(observation))

    def outputs(self, observations: np.ndarray, state: np.ndarray | None = None) -> frozen.Outputs:
        return {"q_values": np.array([self._q_values(flat).mean(0) for flat in observations])}

    def diagnostics(self) -> dict[str, float]:
        """Adds the entropy of the members' greedy actions at the latest episode's start."""
        if (first := self._first_observation) is None:
            return {}
        mask = observation_lib.legal_actions(first, self._choices.count)
        votes = np.where(mask, self.q_values(first), -np.inf).argmax(1)
        shares = np.unique(votes, return_counts=True)[1] / len(votes)
        return {"entropy": float(shares @ np.log(1 / shares)), **super().diagnostics()}

    def select_action(self, observation: Any) -> Any:
        flat, member = self._encoding.encode(observation), self._member
        if self._mlps:
            values = self._mlps.predict(flat[None], member)[0] + self._prior(flat)[member]
        else:
            values = self._q_values(flat)[member]
        mask = observation_lib.legal_actions(observation, len(values))
        return self._choices.action(acting.pick(values, mask, False, self._rng.random()))

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._member = int(self._rng.integers(self.config.members))
        self._first_observation = timestep.observation
        self._learner.replay.add_first(self._stored(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        masks = self._rng.random(self.config.members) < self.config.mask_share
        stored = self._stored(next_timestep.observation)
        self._learner.add(self._choices.number(action), next_timestep, stored, masks)

    def save(self) -> dict[str, Any]:
        return {**super().save(), "priors": self._named_priors()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        priors = variables.matched(state["priors"], self._named_priors())
        self._ensemble.set_priors(list(priors.values()))

    def _graph(self) -> frozen.SavedGraph:
        self._learner.updater.sync_to_sonnet()
        return self._ensemble.graph(self.config.prior_scale)

    def _named_priors(self) -> dict[str, np.ndarray]:
        """Returns the priors' weights, under the names of the members' matching variables."""
        return dict(zip(self.network.variables, self._ensemble.priors, strict=True))

    def _q_values(self, flat: np.ndarray) -> np.ndarray:
        if not self._mlps:
            return self._ensemble.learned(flat) + self._prior(flat)
        learned = [self._mlps.predict(flat[None], k)[0] for k in range(self.config.members)]
        return np.array(learned) + self._prior(flat)

    def _prior(self, flat: np.ndarray) -> np.ndarray:
        return self.config.prior_scale * self._ensemble.prior(flat)

    def _stored(self, observation: Any) -> np.ndarray:
        flat = self._encoding.ongoing(self._encoding.encode(observation))
        return np.append(flat, self._prior(flat))
