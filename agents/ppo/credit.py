"""What a critic is shown of a team, and what each of its moves is credited with."""

import dataclasses
from typing import Any

import numpy as np

from mrl.agents.ppo import advantages
from mrl.agents.rollouts import collecting


@dataclasses.dataclass(frozen=True)
class Credit:
    """The fields are those of `MAPPOConfig`, the number of bodies, and whether they are pooled."""

    discount: float
    count: int
    critic: str = "none"
    share_rewards: bool = False
    is_pooled: bool = False

    @classmethod
    def of(cls, config: Any, count: int, units: Any) -> "Credit":
        critic, is_pooled = config.critic if count > 1 else "none", bool(units and units.are_pooled)
        return cls(config.discount, count, critic, config.share_rewards, is_pooled)

    def advantages(
        self, entries: collecting.Entries, values: np.ndarray, gae_lambda: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Also returns the values. Pooled units share the mean of theirs, and one advantage."""
        steps, rewards, found = entries.steps, entries.rewards * entries.acts, np.zeros(len(values))
        if self.share_rewards:
            totals, counts = (np.bincount(steps, x) for x in (rewards, entries.acts))
            rewards = (totals / np.maximum(counts, 1))[steps].astype(np.float32)
        if self.is_pooled:
            values = (np.bincount(steps, values) / np.bincount(steps))[steps]
        discounts = self.discount * entries.discounts
        advantages.estimate(
            entries.parents, entries.acts, rewards, discounts, values, gae_lambda, found
        )
        return found[entries.slots == 0][steps] if self.is_pooled else found, values

    def rows(self, entries: collecting.Entries) -> np.ndarray:
        """Returns each entry's row, followed by its team's in turn or by their mean."""
        if self.critic == "none":
            return entries.rows
        teams = np.zeros((entries.steps[-1] + 1, self.count, entries.rows.shape[1]), np.float32)
        teams[entries.steps, entries.slots] = entries.rows
        if self.critic == "mean":
            means = teams.sum(1) / np.maximum(np.bincount(entries.steps), 1)[:, None]
            return np.concatenate([entries.rows, means[entries.steps]], 1, dtype=np.float32)
        turns = (entries.slots[:, None] + np.arange(self.count)) % self.count
        return teams[entries.steps[:, None], turns].reshape(len(turns), -1)
