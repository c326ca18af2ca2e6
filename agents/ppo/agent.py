"""The MAPPO agent, and PPO."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import sonnet as snt

from mrl import interfaces
from mrl.agents.ppo import config, credit, learning
from mrl.agents.rollouts import agent, collecting, sampling
from mrl.learning import cloning


class MAPPO(agent.TeamAgent):
    """One policy for all bodies of a role, with a critic that sees the whole team."""

    Config: type[config.MAPPOConfig] = config.MAPPOConfig

    def __init__(
        self,
        environment: dm_env.Environment,
        make_network: Callable[[int], snt.Module] | None = None,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        """Sets up untrained networks.

        Args:
            environment: one seat, with one discrete action or real ones for each body or unit.
            make_network: returns a new module that turns flat rows into that many outputs.
            seed: for the networks, the episodes of workers and the learning.
            **settings: fields of `MAPPOConfig`, over those that suit the environment.
        """
        self._make_network, self._settings = make_network, settings
        self._set_up(environment, seed, settings)

    def _set_up(self, environment: Any, seed: int | None, settings: dict[str, Any]) -> None:
        super().__init__(environment, seed, settings)
        chosen, inputs = self._config, self._inputs
        builder = self._builder
        make = self._make_network or (
            lambda size: snt.Sequential([builder.on_rows(), builder.head(size, 0.01)])
        )
        self._credit = credit.Credit.of(chosen, inputs.count, self._units)
        size = inputs.size * {"team": inputs.count, "mean": 2, "none": 1}[self._credit.critic]
        self._learners = [
            learning.Learner(make(inputs.num_actions), make(1), inputs, size, chosen)
            for _ in range(self._roles.max() + 1)
        ]

    def _program(self) -> dict[str, Any]:
        programs = [learner.policy.program() for learner in self._learners]
        return {"roles": programs} if self._form == "units" else programs[0]

    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        rows, roles = self._credit.rows(entries), self._roles[entries.slots]
        values = np.zeros(len(rows))
        for role, learner in enumerate(self._learners):
            values[roles == role] = learner.values(rows[roles == role])
        found, _ = self._credit.advantages(entries, values, self._config.gae_lambda)
        returns, values = self._credit.advantages(entries, values, 1.0)
        columns = rows, entries.actions, entries.log_probabilities, found, found + values
        logged: list[dict[str, float]] = [{}]
        for role, learner in reversed(list(enumerate(self._learners))):
            if (chosen := entries.acts & (roles == role)).any():
                if self._config.self_imitation_size:
                    learner.remember(
                        rows[chosen], entries.actions[chosen], (returns + values)[chosen]
                    )
                learner.anneal(self._counts["steps"])
                improves = role == 0 or self._counts["steps"] > self._config.head_start
                logged.append(
                    learner.learn(
                        learning.Batch(*(x[chosen] for x in columns)), self._rng, improves
                    )
                )
        return logged[-1]

    def cloning_targets(self) -> list[cloning.CloningTarget]:
        return [learner.student(self._begin) for learner in self._learners]

    def _save_learner(self) -> dict[str, Any]:
        return {"roles": [learner.save() for learner in self._learners]}

    def save(self) -> dict[str, Any]:
        return super().save() | {"critics": [learner.critic() for learner in self._learners]}

    def restore(self, state: dict[str, Any]) -> None:
        """Unless the settings say, a fleet sees what the saved one saw."""
        seen = {"features": state["features"]} | self._settings
        if self._form == "units" and seen["features"] != self._config.features:
            self._set_up(self._environment, self._seed, seen)
        super().restore(state)

    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        for role, learner in enumerate(self._learners):
            if state:
                learner.restore(state["roles"][role])
            else:
                critic = whole["critics"] and whole["critics"][role]
                learner.adopt(sampling.programs_of(whole["program"])[role], critic)


class PPO(MAPPO):
    """`MAPPO` with the defaults of `PPOConfig`, which suit one body."""

    Config = config.PPOConfig


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    kind = PPO if isinstance(chosen, config.PPOConfig) else MAPPO
    return kind(environment, seed=seed, **chosen.as_dict())
