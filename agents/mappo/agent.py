"""The MAPPO agent, and PPO."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import sonnet as snt

from mrl import interfaces
from mrl.agents.mappo import advantages, config, learning
from mrl.agents.teams import agent, collecting, policies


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
        super().__init__(environment, seed, settings)
        chosen, inputs = self._config, self._inputs
        builder = self._builder
        make = make_network or (
            lambda size: snt.Sequential([builder.on_rows(), builder.head(size, 0.01)])
        )
        self._critic = chosen.critic if inputs.count > 1 else "none"
        size = inputs.size * {"team": inputs.count, "mean": 2, "none": 1}[self._critic]
        self._learners = [
            learning.Learner(make(inputs.num_actions), make(1), inputs, size, chosen)
            for _ in range(self._roles.max() + 1)
        ]

    def _program(self) -> dict[str, Any]:
        programs = [learner.policy.program() for learner in self._learners]
        return {"roles": programs} if self._form == "units" else programs[0]

    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        rows, roles = self._for_the_critic(entries), self._roles[entries.slots]
        values, found = np.zeros(len(rows)), np.zeros(len(rows))
        for role, learner in enumerate(self._learners):
            values[roles == role] = learner.values(rows[roles == role])
        rewards = entries.rewards * entries.acts
        if self._config.share_rewards:
            totals, counts = (np.bincount(entries.steps, x) for x in (rewards, entries.acts))
            rewards = (totals / np.maximum(counts, 1))[entries.steps].astype(np.float32)
        discounts = self._config.discount * entries.discounts
        returns, steps = (
            np.zeros(len(rows)),
            (entries.parents, entries.acts, rewards, discounts, values),
        )
        advantages.estimate(*steps, self._config.gae_lambda, found)
        advantages.estimate(*steps, 1.0, returns)
        columns = rows, entries.actions, entries.log_probabilities, found, found + values
        logged: list[dict[str, float]] = [{}]
        for role, learner in reversed(list(enumerate(self._learners))):
            if (chosen := entries.acts & (roles == role)).any():
                if self._config.rehearsals:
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

    def _for_the_critic(self, entries: collecting.Entries) -> np.ndarray:
        """Returns each entry's row, followed by its team's in turn or by their mean."""
        if self._critic == "none":
            return entries.rows
        count = self._inputs.count
        teams = np.zeros((entries.steps[-1] + 1, count, self._inputs.size), np.float32)
        teams[entries.steps, entries.slots] = entries.rows
        if self._critic == "mean":
            means = teams.sum(1) / np.maximum(np.bincount(entries.steps), 1)[:, None]
            return np.concatenate([entries.rows, means[entries.steps]], 1, dtype=np.float32)
        turns = (entries.slots[:, None] + np.arange(count)) % count
        return teams[entries.steps[:, None], turns].reshape(len(turns), -1)

    def _save_learner(self) -> dict[str, Any]:
        return {"roles": [learner.save() for learner in self._learners]}

    def _restore_learner(self, state: dict[str, Any] | None, program: dict[str, Any]) -> None:
        for role, learner in enumerate(self._learners):
            if state:
                learner.restore(state["roles"][role])
            else:
                learner.policy.adopt(policies.programs_of(program)[role])


class PPO(MAPPO):
    """`MAPPO` with the defaults of `PPOConfig`, which suit one body."""

    Config = config.PPOConfig


def build(
    chosen: Any, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
) -> interfaces.Agent:
    kind = PPO if isinstance(chosen, config.PPOConfig) else MAPPO
    return kind(environment, seed=seed, **chosen.as_dict())
