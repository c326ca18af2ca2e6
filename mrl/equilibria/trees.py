"""Enumerates a game's whole tree, within fixed limits of size, time and memory.

Shapes: S seats, and N nodes. A node is a history in which seats act or the game is over.
"""

import array
import dataclasses
import functools
import itertools
import math
import random
import time
from typing import Any, NamedTuple

import numpy as np
import psutil

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.equilibria import information, sequence_form, walking
from mrl.process import compiling, interrupts
from mrl.rules import outcomes

MAX_NODES, MAX_SECONDS, MAX_BYTES = 2_000_000, 60, 2_000_000_000
_PROBES = 200  # The random games from which a tree's size is estimated.
_TOO_LARGE = f"it has more than {MAX_NODES:,} histories"
_TREES_KEPT, _SYMMETRY_STEPS = 2, 8
_TREMBLE = 1e-9


class TooLargeError(errors.UsageError):
    """Raised for a game that cannot be enumerated. The message says why."""


class Nodes(NamedTuple):
    """The tree as arrays in which games can be played.

    The joint actions of a node are consecutive *branches*, in the order of `itertools.product`
    over its seats' legal actions. Branch 0 is the start of the game.

    Attributes:
        sets: The information set of each seat that is to act, or -1; [N, S].
        scores: Each seat's cumulative reward, [N, S].
        branches: The first branch of each node, [N].
        children: The first of the consecutive nodes that can follow each branch, and lastly N.
        probabilities: The probability of each node, given its branch; [N].
    """

    sets: np.ndarray
    scores: np.ndarray
    branches: np.ndarray
    children: np.ndarray
    probabilities: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Tree:
    """A game's information sets, its sequence form and its nodes.

    `chances` [Z] holds the probability of the chance events in each terminal history.
    """

    sets: information.InformationSets
    form: sequence_form.SequenceForm
    nodes: Nodes
    chances: np.ndarray

    def action_values(self, policy: np.ndarray) -> np.ndarray:
        """Returns the expected final score after each sequence, [Q], if all seats play a policy.

        A seat's beliefs follow from the others' policy by Bayes' rule. So that they exist after a
        move that the policy never plays, the others are taken to err very rarely.
        """
        others = (1 - _TREMBLE) * policy + _TREMBLE * self.sets.uniform
        ones = self.form._replace(payoffs=np.tile(self.chances, (len(self.form.payoffs), 1)))
        totals, weights = (
            sequence_form.counterfactual_values(form, policy, others) for form in (self.form, ones)
        )
        return totals / np.maximum(weights, np.finfo(float).tiny)

    @functools.cached_property
    def is_symmetric(self) -> bool:
        """Whether seats that have observed the same also have the same values for each action.

        This is checked along some steps of exponential weights, from uniform play.
        """
        sets, count = self.sets, len(self.form.payoffs)
        inputs = sets.digests[sets.seen]
        if not sets.observations_recall:
            inputs = sets.keys(with_seats=False, with_actions=not sets.observations_show_actions)
        keys = seeding.derive_each(inputs[sets.owners[count:]], sets.actions[count:])
        _, first, twins = np.unique(keys, return_index=True, return_inverse=True)
        policy, weights = sets.uniform, np.ones(len(sets.actions))
        for _ in range(_SYMMETRY_STEPS):
            values = sequence_form.counterfactual_values(self.form, policy)
            values /= abs(values).max() or 1
            if abs(values[count:] - values[count:][first[twins]]).max(initial=0) > 1e-9:
                return False
            weights *= np.exp(values)
            sequence_form.normalise(sets.starts, weights, policy)
        return True


class _Limits:
    """Called during the work, to stop it at the limits of time and memory or at Ctrl-C."""

    def __init__(self) -> None:
        self._process, self._due = psutil.Process(), 0.0
        self._deadline = self._cpu_seconds() + MAX_SECONDS
        self._most_bytes = self._process.memory_info().rss + MAX_BYTES

    def __call__(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.05
        interrupts.check()
        if self._cpu_seconds() > self._deadline:
            raise outcomes.UnlistedError(f"that takes more than {MAX_SECONDS} seconds")
        if self._process.memory_info().rss > self._most_bytes:
            raise outcomes.UnlistedError(f"that takes more than {MAX_BYTES / 1e9:g} GB")

    @staticmethod
    def _cpu_seconds() -> float:
        return time.thread_time() - compiling.seconds()


def _check_size(walker: walking.Walker, starts: list[tuple[float, Any]], check: _Limits) -> None:
    """Refuses a tree that random games show to be far too large, by Knuth's (1975) estimator."""
    rng, estimates = random.Random(0), np.zeros(_PROBES)
    for probe in range(_PROBES):
        results, width, step = starts, 1, 0
        while True:
            width *= len(results)
            estimates[probe] += min(width, 1e30)
            if estimates[probe] > 100 * MAX_NODES * _PROBES:
                raise outcomes.UnlistedError(_TOO_LARGE)
            check()
            history = walker.history(rng.choice(results)[1], step)
            if not history.legal:
                break
            width *= math.prod(map(len, history.legal.values()))
            move = {seat: rng.choice(legal) for seat, legal in history.legal.items()}
            results, step = walker.outcomes(history, move, check), step + 1
    mean = estimates.mean()
    if mean > 100 * MAX_NODES or mean - 4 * estimates.std() / _PROBES**0.5 > MAX_NODES:
        raise outcomes.UnlistedError(_TOO_LARGE)


def _enumerate(game: interfaces.Game) -> Tree:
    if game.action_shape:
        raise outcomes.UnlistedError("its action is an array of choices")
    walker, check, count = walking.of(game), _Limits(), game.num_seats
    starts = walker.outcomes(None, {}, check)
    _check_size(walker, starts, check)
    builder, idle = information.Builder(walker), [-1] * count
    # These are in the order of the visits, which is depth first.
    visited, sets, branches, terminals = (array.array("i") for _ in range(4))
    scores, payoffs, chances = (array.array("d") for _ in range(3))
    children, probabilities = array.array("i", [0]), array.array("d")
    pending: list[tuple[int, Any, int, float, list[int]]] = []

    def add_branch(results: Any, step: int, chance: float, sequences: list[int]) -> None:
        for probability, position in results:
            pending.append((len(probabilities), position, step, chance * probability, sequences))
            probabilities.append(probability)
        children.append(len(probabilities))
        if len(probabilities) > MAX_NODES:
            raise outcomes.UnlistedError(_TOO_LARGE)
        check()

    add_branch(starts, 0, 1.0, list(range(count)))
    pending.reverse()
    while pending:
        node, position, step, chance, sequences = pending.pop()
        history, own, choices = walker.history(position, step), idle.copy(), []
        for seat, legal in history.legal.items():
            own[seat] = builder.index(history, seat, sequences[seat])
            choices.append(list(enumerate(legal, builder.starts[own[seat]])))
        visited.append(node)
        sets.extend(own)
        scores.extend(history.scores)
        branches.append(len(children) - 1)
        if not choices:
            terminals.extend(sequences)
            chances.append(chance)
            payoffs.extend([chance * score for score in history.scores])
            continue
        earlier = len(pending)
        for joint in itertools.product(*choices):
            move, after = {}, sequences.copy()
            for seat, (sequence, action) in zip(history.legal, joint):
                after[seat], move[seat] = sequence, action
            add_branch(walker.outcomes(history, move, check), step + 1, chance, after)
        pending[earlier:] = reversed(pending[earlier:])  # The first child is visited first.
    if 4 * len(builder) * (math.prod(game.observation_spec.shape) + game.num_actions) > MAX_BYTES:
        raise outcomes.UnlistedError(f"its observations take more than {MAX_BYTES / 1e9:g} GB")

    found, indices, renumbered = builder.finish()
    form = sequence_form.SequenceForm(
        found.seats.searchsorted(np.arange(count + 1)),
        found.parents,
        found.starts,
        np.ascontiguousarray(renumbered[np.reshape(terminals, (-1, count))].T, np.uint32),
        np.ascontiguousarray(np.reshape(payoffs, (-1, count)).T),
    )
    order = np.argsort(visited)
    nodes = Nodes(
        np.append(indices, -1)[np.reshape(sets, (-1, count))[order]],
        np.reshape(scores, (-1, count))[order],
        np.array(branches, np.int64)[order],
        np.array(children, np.int64),
        np.array(probabilities),
    )
    return Tree(found, form, nodes, np.array(chances))


# The latest games' trees, or why they have none. A run makes its game many times over.
_known: dict[Any, Tree | str] = {}


def of(game: interfaces.Game) -> Tree:
    """Returns a game's tree.

    Raises:
        TooLargeError: If its chance cannot be enumerated, or it exceeds a limit.
    """
    key = game.identity
    if key not in _known:
        if len(_known) == _TREES_KEPT:
            del _known[next(iter(_known))]
        try:
            _known[key] = _enumerate(game)
        except outcomes.UnlistedError as error:
            _known[key] = f"{game.name} cannot be enumerated, since {error}"
    if isinstance(found := _known[key], str):
        raise TooLargeError(found)
    return found


def if_small(game: interfaces.Game) -> Tree | None:
    """Returns a game's tree, or `None` if it cannot be enumerated."""
    try:
        return of(game)
    except TooLargeError:
        return None
