"""What PPO's loss receives, and the order in which a batch of moves is divided into minibatches."""

from typing import NamedTuple

import numpy as np

from mrl.kernels.jit import njit

#: The metrics under which the policy's and the critic's gradient norms are logged.
NORM_COLUMNS = "gradient_norm", "critic_gradient_norm"


class PPOBatch(NamedTuple):
    """A minibatch of B moves, as `PPO.loss` receives it.

    With `memory=gru` it consists of sequences of `sequence_length` moves, and each observation is
    followed by the recurrent state and a flag, which `PPO.network` reads.

    Attributes:
        observations: the body's flat observations, [B, D].
        team_observations: what only the critic sees of the body's team; [B, 0] for a lone body.
        actions: the actions' indices, [B], or [B, P] if they have P parts; or continuous actions
            [B, K], with their bounds at ±1.
        log_probabilities: log π_old(a | s), under the policy before this batch's updates, [B].
        advantages: GAE advantages, normalised over the whole batch, [B].
        value_targets: λ-returns, [B]. With `normalise_values` they are standardised.
        values: what `PPO.values` gave before this batch's updates, [B].
    """

    observations: np.ndarray
    team_observations: np.ndarray
    actions: np.ndarray
    log_probabilities: np.ndarray
    advantages: np.ndarray
    value_targets: np.ndarray
    values: np.ndarray


@njit
def _number_chains(parents: np.ndarray, out: np.ndarray) -> None:
    for move in range(len(parents)):
        out[move] = out[parents[move]] if parents[move] >= 0 else move


def in_sequences(parents: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orders some entries so that each body's moves are consecutive.

    Args:
        parents: the parent of each of E entries, or -1.
        chosen: the entries to order, bool [E].

    Returns:
        The chosen entries' indices, and whether each follows the one before it.
    """
    chains = np.empty_like(parents)
    _number_chains(np.where(chosen[parents], parents, -1), chains)
    order = np.flatnonzero(chosen)[np.argsort(chains[chosen], kind="stable")]
    return order, parents[order] == np.append(-2, order[:-1])


def minibatches(
    rng: np.random.Generator, count: int, shape: tuple[int, int, int], length: int = 1
) -> np.ndarray:
    """Returns the indices of the moves in each minibatch, [calls, K, B].

    Each epoch takes each of `count` moves once, in shuffled runs of `length` consecutive moves.
    """
    runs, epochs = -(-count // length), list[np.ndarray]()
    while len(epochs) * runs * length < np.prod(shape):
        firsts = rng.permutation(runs) * length + rng.integers(length)
        epochs.append((firsts[:, None] + np.arange(length)) % count)
    return np.concatenate(epochs, None)[: np.prod(shape)].reshape(shape)
