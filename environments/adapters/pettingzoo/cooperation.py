"""Whether the seats of a game are a team, judged by what they are paid in random play."""

import itertools

import numpy as np

from mrl import interfaces
from mrl.interfaces import actions

_STEPS, _EPISODE_STEPS = 500, 100
_TOGETHER = 0.3  # The correlation that two teammates' rewards must pass.


def correlations(table: interfaces.Table) -> list[float]:
    """Returns that of the rewards of each pair of seats that played together."""
    rewards = _random_rewards(table)
    found = []
    for pair in itertools.combinations(rewards.T, 2):
        one, other = np.array(pair)[:, ~np.isnan(pair).any(0)]
        if one.any() and np.allclose(one, other):
            found.append(1.0)
        elif len(one):
            varies = one.std() and other.std()
            found.append(np.corrcoef(one, other)[0, 1] if varies else 0.0)
    return found


def is_team(table: interfaces.Table) -> bool:
    """Whether all seats' rewards rise and fall together, in some hundred random steps."""
    return table.num_seats > 1 and min(correlations(table), default=0.0) > _TOGETHER


def _random_rewards(table: interfaces.Table) -> np.ndarray:
    """Returns [T, S], with NaN for a seat that was not in play."""
    rng, spec, rewards = np.random.default_rng(0), table.seating.spec.actions, []
    choices = actions.Choices.of(spec)
    low, high = (np.clip(bound, -1e3, 1e3) for bound in actions.bounds(spec))
    for step in range(_STEPS):
        if step % _EPISODE_STEPS == 0 or not table.acting():
            table.start(int(rng.integers(2**63)))
        if choices:
            masks = table.look().legal_actions
            joint = choices.action((rng.random(masks.shape) * masks).argmax(1))
        else:
            joint = rng.uniform(low, high, (table.num_seats, *spec.shape)).astype(spec.dtype)
        acting, before = table.acting(), table.scores()
        table.play(joint)
        in_play = np.isin(np.arange(table.num_seats), acting)
        rewards.append(np.where(in_play, table.scores() - before, np.nan))
    return np.array(rewards)
