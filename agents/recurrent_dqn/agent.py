"""The recurrent DQN agent."""

from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces, replay
from mrl.agents.dqn import acting, updates
from mrl.agents.recurrent_dqn import config, learning, networks
from mrl.base import seeding
from mrl.fighters import actors
from mrl.interfaces import observation as observation_lib
from mrl.learning import bound, online, schedules
from mrl.networks import building


class RecurrentDQN(learning.SequenceLearning):
    """Q-learning with a GRU, for environments in which one observation does not tell the state.

    Args:
        environment_spec: one discrete action, and observations of any structure.
        seed: for the network, exploration and replay.
        **settings: fields of `RecurrentDQN.Config`.
    """

    Config = config.RecurrentDQNConfig
    fighter = interfaces.Agent.fighter  # It does not train against `self`.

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
        self._inputs = inputs = actors.Inputs(environment_spec)
        size, spec = chosen.hidden_size, environment_spec.observations
        builder = building.Builder(chosen.as_dict() | {"hidden_sizes": (size,)}, spec, seed)
        module = networks.RecurrentQ(size, inputs.num_actions, builder.w_init, builder.flat_torso())
        outputs = {"q_values": inputs.num_actions, "state": size}
        updater = updates.QUpdater(
            bound.BoundNetwork(module, inputs.size, outputs, state_size=size),
            self.loss,
            chosen.learning_rate,
            chosen.target_update_period,
            seed,
            max_gradient_norm=chosen.max_gradient_norm,
        )
        self.target_network = updater.target_network
        self._rng = np.random.default_rng(seeding.derive(seed, "actor"))
        self._state = self._previous_state = np.zeros((1, size), np.float32)
        self._learner = online.ReplayLearner(
            updater,
            replay.SequenceReplay(
                chosen.max_replay_size,
                inputs.size,
                length=chosen.sequence_length,
                seed=seeding.derive(seed, "replay"),
                extras_size=size,
                discount=chosen.discount,
                pictures=inputs.encoding.pictures(),
                mask=inputs.encoding.mask,
            ),
            batch_size=chosen.batch_size,
            min_steps=chosen.min_replay_size,
            updates_per_step=chosen.updates_per_step,
        )

    def select_action(self, observation: Any) -> Any:
        outputs = self.outputs(self._inputs.encoding.encode(observation)[None], self._state)
        self._previous_state, self._state = self._state, outputs["state"]
        mask, rng = observation_lib.legal_actions(observation, self._choices.count), self._rng
        explores = rng.random() < self._exploration()
        return self._choices.action(
            acting.pick(outputs["q_values"][0], mask, explores, rng.random())
        )

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._state = np.zeros_like(self._state)
        self._learner.replay.add_first(self._inputs.encoding.encode(timestep.observation))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        (flat,) = self._inputs.flatten(next_timestep.observation)
        self._learner.add(
            self._choices.number(action), next_timestep, flat, self._previous_state[0]
        )

    def diagnostics(self) -> dict[str, float]:
        return {"epsilon": self._exploration(), **super().diagnostics()}

    def _exploration(self) -> float:
        chosen, steps = self.config, self._learner.replay.steps
        return schedules.epsilon(chosen.epsilon, steps, chosen.epsilon_decay_steps)
