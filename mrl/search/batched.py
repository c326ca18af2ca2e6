"""A model that a search plans in, given as two functions over batches of arrays.

Shapes: B roots, K leaves, S seats, A actions, C outcomes of chance.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mrl.base import settings
from mrl.search.kernels import records

#: The mover of an afterstate, at which chance chooses an outcome.
CHANCE = records.CHANCE


class RootOutput(NamedTuple):
    """What a model says of the B positions from which a search starts.

    Attributes:
        logits: The logits of the prior, [B, A]. An action with -inf is never searched.
        values: Each seat's expected return, [B, S]. With one seat the shape may be [B].
        embedding: The states in the model's own form: an array, or a tuple or dict of arrays, with
            a leading axis of B.
        movers: The seat that is to act, integers [B]. By default it is 0.
    """

    logits: np.ndarray
    values: np.ndarray
    embedding: Any
    movers: np.ndarray | None = None


class RecurrentOutput(NamedTuple):
    """What a model says of K moves, and of the states that they lead to.

    Attributes:
        logits: The logits of the prior in the new states, [K, max(A, C)]. The search reads the
            first A columns, or at an afterstate the first C, as the outcomes' log probabilities. An
            action or outcome with -inf is never searched.
        values: Each seat's expected return from the new states on, [K, S]; or [K] with one seat.
        embedding: The new states, in the form of the root's.
        rewards: Each seat's reward for the move, in the shape of `values`.
        discounts: The probability that the episode goes on, [K]. A 0 marks a final state. The
            search multiplies it by its own `discount`, except on the way into an afterstate.
        movers: The seat that is to act next, or `CHANCE` for an afterstate; integers [K]. A model
            with one seat and no chance may leave it out.
    """

    logits: np.ndarray
    values: np.ndarray
    embedding: Any
    rewards: np.ndarray
    discounts: np.ndarray
    movers: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class BatchedModel:
    """A model of an environment, or of a game whose seats take turns, for `search.plan`.

    The search calls `root` once, and then `recurrent` once in each round, for the new leaves of all
    its trees. It stores each embedding, and never plays the same move from the same node twice. So
    chance must be expressed by afterstates, and not by drawing numbers in `recurrent`.

    Attributes:
        root: Takes a batch of B observations, as `search.plan` was given them.
        recurrent: Takes K embeddings and the action [K] to play in each. In an afterstate the
            action is the index of an outcome. The function may change its arguments.
        num_actions: A.
        num_seats: S.
        num_outcomes: C, the most outcomes that an afterstate has, or 0 if there is no chance.
    """

    root: Callable[[Any], RootOutput]
    recurrent: Callable[[Any, np.ndarray], RecurrentOutput]
    num_actions: int
    num_seats: int = 1
    num_outcomes: int = 0

    def __post_init__(self) -> None:
        settings.checked("num_actions", self.num_actions, int, 1)
        settings.checked("num_seats", self.num_seats, int, 1, CHANCE)
        settings.checked("num_outcomes", self.num_outcomes, int, 0)
