"""Generalised advantage estimation (Schulman et al. 2016), and what a team's critic is shown."""

import dataclasses
from typing import Any

import numpy as np

from mrl.agents.rollouts import entries as entries_lib
from mrl.kernels.jit import njit


@njit
def estimate(
    parents: np.ndarray,
    acts: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    values: np.ndarray,
    gae_lambda: float,
    out: np.ndarray,
) -> None:
    """GAE over a tree of transitions, into the zeroed `out` [E]. `Entries` explains the arrays.

    A unit that spawns another is the parent of both, and their values add.
    """
    for entry in range(len(out) - 1, -1, -1):
        future = out[entry]  # An entry's children come later, and have added themselves here.
        out[entry] = (
            rewards[entry] + discounts[entry] * future - values[entry] if acts[entry] else 0
        )
        if parents[entry] >= 0:
            out[parents[entry]] += values[entry] + gae_lambda * out[entry]


def critic_inputs(
    critic: str, count: int, observations: np.ndarray, steps: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """Returns each body's flat observation, followed by what the critic sees of its team.

    Args:
        critic: `team` for the other bodies' observations in turn, `mean` for the mean of all
            bodies', or `none`.
        count: the number of bodies.
        observations: [E, D], in order of time.
        steps: the step of each, [E].
        slots: the body of each, [E].
    """
    if critic == "none":
        return observations
    teams = np.zeros((steps[-1] + 1, count, observations.shape[1]), np.float32)
    teams[steps, slots] = observations
    if critic == "mean":
        means = teams.sum(1) / np.maximum(np.bincount(steps), 1)[:, None]
        return np.concatenate([observations, means[steps]], 1, dtype=np.float32)
    turns = (slots[:, None] + np.arange(count)) % count
    return teams[steps[:, None], turns].reshape(len(turns), -1)


@dataclasses.dataclass(frozen=True)
class CreditAssignment:
    """How a team's rewards become each body's advantages.

    Attributes:
        discount: the discount factor.
        count: the number of bodies.
        critic: what the critic sees of the team, as in `critic_inputs`.
        share_rewards: whether each body gets the mean of the team's rewards.
        is_pooled: whether the bodies are units that share one value and one advantage.
    """

    discount: float
    count: int
    critic: str = "none"
    share_rewards: bool = False
    is_pooled: bool = False

    @classmethod
    def of(cls, config: Any, count: int, units: Any) -> "CreditAssignment":
        """Takes PPO's settings, the number of bodies, and the game's units if it has any."""
        critic, is_pooled = config.critic if count > 1 else "none", bool(units and units.are_pooled)
        return cls(config.discount, count, critic, config.share_rewards, is_pooled)

    def advantages(
        self, entries: entries_lib.Entries, values: np.ndarray, gae_lambda: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the advantages [E], and the values [E], which pooled units have averaged."""
        steps, rewards, found = entries.steps, entries.rewards * entries.acts, np.zeros(len(values))
        if self.share_rewards:
            totals, counts = (np.bincount(steps, x) for x in (rewards, entries.acts))
            rewards = (totals / np.maximum(counts, 1))[steps].astype(np.float32)
        if self.is_pooled:
            values = (np.bincount(steps, values) / np.bincount(steps))[steps]
        discounts = self.discount * entries.discounts
        estimate(entries.parents, entries.acts, rewards, discounts, values, gae_lambda, found)
        return found[entries.slots == 0][steps] if self.is_pooled else found, values

    def critic_inputs(self, entries: entries_lib.Entries) -> np.ndarray:
        """Returns the critic's input for each entry."""
        return critic_inputs(self.critic, self.count, *entries[:3])
