"""Keeps networks, replays and checkpoints small in an environment with very many actions.

A network has a row of weights for each action, and a checkpoint holds many copies of the network:
the optimiser's moments, the targets, the best version and the past ones.
"""

from collections.abc import Sequence

from mrl import interfaces
from mrl.base import errors
from mrl.interfaces import actions
from mrl.replay import sparse

_USUAL_WEIGHTS = 1 << 21  # A preset keeps the last layer's weights below this, where it can.
_NARROWEST = 32
_MOST_WEIGHTS = 1 << 23
_MOST_STORED = 1 << 28  # Numbers in a replay that stores illegal actions too: 1 GiB of float32.


def _count_actions(seating: interfaces.Seating) -> int:
    """Returns the number of discrete actions if there are very many, and otherwise 0."""
    choices = actions.Choices.of(seating.team_spec.body_spec.actions)
    return choices.count if choices and sparse.is_wide(choices.count) else 0


def narrowed(hidden_sizes: Sequence[int], seating: interfaces.Seating) -> tuple[int, ...]:
    """Returns a preset's layers, with the last halved until the layer after it is of usual size."""
    *first, last = hidden_sizes
    while last * _count_actions(seating) > _USUAL_WEIGHTS and last >= 2 * _NARROWEST:
        last //= 2
    return (*first, last)


def check(
    agent: str,
    seating: interfaces.Seating,
    weights: int,
    stored: int = 0,
    settings: str = "hidden_sizes",
) -> None:
    """Raises `UsageError` if the number of actions would make checkpoints or a replay very large.

    Args:
        agent: the agent's name.
        seating: the environment.
        weights: the number of the networks' weights for each action.
        stored: the numbers that a full replay holds for each action, legal or not.
        settings: those that decide `weights`, for the message.
    """
    count = _count_actions(seating)
    if count * stored > _MOST_STORED:
        raise errors.UsageError(
            f"{agent} stores all {count:,} actions of each step, and its replay would take "
            f"{4 * count * stored / 1e9:,.1f} GB; lower max_replay_size, or use dqn, which stores "
            "only the legal actions"
        )
    if count * weights > _MOST_WEIGHTS:
        raise errors.UsageError(
            f"with {count:,} actions the weights of {agent} take {4 * count * weights / 1e6:,.0f} "
            f"MB (the limit is {4 * _MOST_WEIGHTS / 1e6:.0f}), and a checkpoint holds many copies; "
            f"lower {settings}, or split each move into several smaller choices"
        )
