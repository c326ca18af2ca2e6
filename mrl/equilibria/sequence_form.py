"""Kernels on a game's sequence form (von Stengel 1996): values, best responses and CFR.

A *policy* [Q] gives each sequence's last action its probability. A sequence's *reach* is the
product of those along it. Shapes: S seats, I information sets, Q sequences, Z terminal histories.
"""

from typing import NamedTuple

import numpy as np

from mrl.kernels.jit import njit


class SequenceForm(NamedTuple):
    """A game as arrays. `information.InformationSets` explains `parents` and `starts`.

    Attributes:
        firsts: Each seat's first information set, and lastly I; [S + 1].
        sequences: Each seat's last sequence in each terminal history, [S, Z].
        payoffs: Each seat's return there, times the probability of its chance; [S, Z].
    """

    firsts: np.ndarray
    parents: np.ndarray
    starts: np.ndarray
    sequences: np.ndarray
    payoffs: np.ndarray


@njit
def _realise(form: SequenceForm, seat: int, policy: np.ndarray, reach: np.ndarray) -> None:
    """Writes the reach of a seat's sequences."""
    reach[seat] = 1
    for index in range(form.firsts[seat], form.firsts[seat + 1]):
        before = reach[form.parents[index]]
        for sequence in range(form.starts[index], form.starts[index + 1]):
            reach[sequence] = before * policy[sequence]


@njit
def _terminal_values(form: SequenceForm, seat: int, reach: np.ndarray, values: np.ndarray) -> None:
    """Writes the counterfactual value of the games that end after each of a seat's sequences."""
    values[seat] = 0
    values[form.starts[form.firsts[seat]] : form.starts[form.firsts[seat + 1]]] = 0
    for terminal in range(form.payoffs.shape[1]):
        value = form.payoffs[seat, terminal]
        for other in range(len(form.payoffs)):
            if other != seat:
                value *= reach[form.sequences[other, terminal]]
        values[form.sequences[seat, terminal]] += value


@njit
def _back_up(form: SequenceForm, seat: int, policy: np.ndarray, values: np.ndarray) -> None:
    """Adds to each of a seat's sequences the values of its later turns under a policy."""
    for index in range(form.firsts[seat + 1] - 1, form.firsts[seat] - 1, -1):
        total = 0.0
        for sequence in range(form.starts[index], form.starts[index + 1]):
            total += policy[sequence] * values[sequence]
        values[form.parents[index]] += total


@njit
def _respond(form: SequenceForm, seat: int, values: np.ndarray, response: np.ndarray) -> None:
    """Backs up a seat's best actions, and marks them in the zeroed `response`."""
    for index in range(form.firsts[seat + 1] - 1, form.firsts[seat] - 1, -1):
        best = form.starts[index]
        for sequence in range(best + 1, form.starts[index + 1]):
            best = sequence if values[sequence] > values[best] else best
        response[best] = 1
        values[form.parents[index]] += values[best]


def reaches(form: SequenceForm, policy: np.ndarray) -> np.ndarray:
    """Returns the reach of every sequence, [Q]."""
    reach = np.empty(len(policy))
    for seat in range(len(form.payoffs)):
        _realise(form, seat, policy, reach)
    return reach


def counterfactual_values(
    form: SequenceForm, policy: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """Returns each sequence's counterfactual value, [Q]. The first S are the seats' returns.

    Args:
        form: The game.
        policy: What the seat that owns a sequence plays.
        others: What the other seats play; by default `policy` too.
    """
    reach, values = reaches(form, policy if others is None else others), np.empty(len(policy))
    for seat in range(len(form.payoffs)):
        _terminal_values(form, seat, reach, values)
        _back_up(form, seat, policy, values)
    return values


def best_responses(form: SequenceForm, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each seat's return [S] if it alone plays a best response, and those responses [Q]."""
    reach, values, response = reaches(form, policy), np.empty(len(policy)), np.zeros(len(policy))
    for seat in range(len(form.payoffs)):
        _terminal_values(form, seat, reach, values)
        _respond(form, seat, values, response)
    return values[: len(form.payoffs)], response


@njit
def normalise(starts: np.ndarray, weights: np.ndarray, policy: np.ndarray) -> None:
    """Writes the policy that is proportional to the positive `weights`, or uniform without any."""
    for index in range(len(starts) - 1):
        first, end, total = starts[index], starts[index + 1], 0.0
        for sequence in range(first, end):
            total += max(weights[sequence], 0.0)
        for sequence in range(first, end):
            policy[sequence] = (
                max(weights[sequence], 0.0) / total if total > 0 else 1 / (end - first)
            )


@njit(allocates=True)
def discounted_cfr(
    form: SequenceForm,
    regrets: np.ndarray,
    sums: np.ndarray,
    done: int,
    count: int,
    alpha: float,
    beta: float,
    gamma: float,
) -> None:
    """Makes `count` iterations of discounted CFR (Brown and Sandholm 2019), after `done` others.

    The seats update in turn. After iteration t, positive regrets [Q] are multiplied by
    t^α / (t^α + 1) and negative ones by t^β / (t^β + 1). The reach of the new policy is added to
    `sums` [Q] with the weight t^γ.
    """
    policy, reach, values = np.ones(len(sums)), np.empty(len(sums)), np.empty(len(sums))
    normalise(form.starts, regrets, policy)
    for seat in range(len(form.payoffs)):
        _realise(form, seat, policy, reach)
    for t in range(done + 1, done + count + 1):
        positive, negative = 1 / (1 + float(t) ** -alpha), 1 / (1 + float(t) ** -beta)
        weight = float(t) ** gamma
        for seat in range(len(form.payoffs)):
            _terminal_values(form, seat, reach, values)
            first, end = form.firsts[seat], form.firsts[seat + 1]
            for index in range(end - 1, first - 1, -1):
                value = 0.0
                for sequence in range(form.starts[index], form.starts[index + 1]):
                    value += policy[sequence] * values[sequence]
                values[form.parents[index]] += value
                for sequence in range(form.starts[index], form.starts[index + 1]):
                    regret = regrets[sequence] + values[sequence] - value
                    regret *= positive if regret > 0 else negative
                    regrets[sequence] = (
                        regret if abs(regret) > 1e-200 else 0
                    )  # Subnormals are slow.
            normalise(form.starts[first : end + 1], regrets, policy)
            _realise(form, seat, policy, reach)
            for sequence in range(form.starts[first], form.starts[end]):
                sums[sequence] += weight * reach[sequence]
