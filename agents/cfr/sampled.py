"""Monte Carlo CFR (Lanctot et al. 2009) with linear weights, for a tree that is too large to sweep.

In an iteration each seat in turn is the *traverser*. Chance and the other seats' actions are
sampled. The traverser tries all of its actions, as in external sampling, while the budget of
branches lasts. After that it samples one, as in outcome sampling, and importance weights keep the
regrets unbiased. Nearly all the time goes into the game's rules, so this is not compiled.
"""

import array
import random
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents.cfr import config as config_lib
from mrl.base import seeding
from mrl.equilibria import information, sequence_form, walking

_MAX_WEIGHT = 1e100  # Keeps the importance weights of a very long game finite.
#: The table's columns, each with the type code of its array.
_COLUMNS = {"seats": "h", "previous": "Q", "previous_actions": "i", "digests": "Q"}
_COLUMNS |= {"starts": "q", "actions": "i", "regrets": "d", "sums": "d"}


class _Turn(NamedTuple):
    """An information set as a traversal meets it."""

    key: int
    start: int  # Of its regrets and sums, or -1 if the table had no room for it.
    policy: Sequence[float]


class SampledSolver:
    """Holds the regrets and sums of the information sets that it has met."""

    most_iterations = 8

    def __init__(self, game: interfaces.Game, config: config_lib.CFRConfig, seed: int):
        self._walker, self._config, self._seed = walking.of(game), config, seed
        self._num_seats, self._rng, self._is_full = game.num_seats, random.Random(), False
        self._columns: dict[str, Any] = {name: array.array(x) for name, x in _COLUMNS.items()}
        self._columns["starts"].append(0)
        self._starts: dict[int, int] = {}  # By key.

    def iterate(self, done: int, count: int) -> None:
        """Makes `count` iterations, after `done` others. Each has its own seed."""
        before = [(seat, 0) for seat in range(self._num_seats)]
        for iteration in range(done + 1, done + count + 1):
            self._rng.seed(seed := seeding.derive(self._seed, iteration))
            self._walker.seed(seed)
            for seat in range(self._num_seats):
                history = self._walker.sample(None, {})
                self._traverse(seat, history, before, self._config.max_branches, iteration)

    def strategy(self) -> dict[str, Any]:
        """Returns the table of the average strategy."""
        table: dict[str, Any] = {name: np.array(x) for name, x in self._columns.items()}
        del table["regrets"]
        sums = table["probabilities"] = table.pop("sums")
        sequence_form.normalise(table["starts"], sums.copy(), sums)
        return table | dict.fromkeys(("is_complete", "observations_recall", "is_symmetric"), False)

    def save(self) -> dict[str, Any]:
        return {name: np.array(self._columns[name]) for name in ("regrets", "sums")}

    def restore(self, table: dict[str, Any], state: dict[str, Any]) -> None:
        saved = table | state
        self._columns = {
            name: array.array(x, saved[name].tobytes()) for name, x in _COLUMNS.items()
        }
        keys = information.key(table["previous"], table["previous_actions"], table["digests"])
        self._starts = dict(zip(keys.tolist(), table["starts"].tolist()))

    def _traverse(
        self,
        seat: int,
        history: walking.History,
        before: list[tuple[int, int]],
        branches: int,
        weight: float,
    ) -> float:
        """Updates the table from a history on, and returns an estimate of the traverser's return.

        Args:
            seat: The traverser.
            history: Where to start.
            before: The key and the action of each seat's previous turn.
            branches: The number of lines of play that this call may make.
            weight: The iteration, divided by the probability of the traverser's sampled actions.
        """
        sampled: list[tuple[_Turn, int, float, float]] = []
        while True:
            if not history.legal:
                value = history.scores[seat]
                break
            before, move = before.copy(), {}
            for other in [each for each in history.legal if each != seat]:
                turn = self._turn(history, other, before[other])
                if other == (seat + 1) % self._num_seats:
                    self._add("sums", turn, turn.policy, weight)
                move[other] = self._rng.choices(history.legal[other], turn.policy)[0]
                before[other] = turn.key, move[other]
            if legal := history.legal.get(seat):
                turn = self._turn(history, seat, before[seat])
                if self._num_seats == 1:
                    self._add("sums", turn, turn.policy, weight)
                if 1 < len(legal) <= branches:
                    values, share = [], branches // len(legal)
                    for action in legal:
                        before[seat] = turn.key, action
                        after = self._walker.sample(history, move | {seat: action})
                        values.append(self._traverse(seat, after, before, share, weight))
                    value = self._regret(turn, values, weight)
                    break
                epsilon = self._config.epsilon
                odds = [epsilon / len(legal) + (1 - epsilon) * each for each in turn.policy]
                (index,) = self._rng.choices(range(len(legal)), odds)
                sampled.append((turn, index, odds[index], weight))
                move[seat], before[seat] = legal[index], (turn.key, legal[index])
                weight = min(weight / odds[index], _MAX_WEIGHT)
            history = self._walker.sample(history, move)
        for turn, index, probability, weight in reversed(sampled):
            values = [0.0] * len(turn.policy)
            values[index] = value / probability
            value = self._regret(turn, values, weight)
        return value

    def _regret(self, turn: _Turn, values: list[float], weight: float) -> float:
        """Adds the regrets of the actions' `values`, and returns the policy's value."""
        value = sum(probability * each for probability, each in zip(turn.policy, values))
        self._add("regrets", turn, [each - value for each in values], weight)
        return value

    def _add(self, column: str, turn: _Turn, amounts: Sequence[float], weight: float) -> None:
        totals = self._columns[column]
        for place, amount in enumerate(amounts if turn.start >= 0 else (), turn.start):
            totals[place] += weight * amount

    def _turn(self, history: walking.History, seat: int, before: tuple[int, int]) -> _Turn:
        """Finds or adds an information set, and gives it the policy of regret matching."""
        legal, columns = history.legal[seat], self._columns
        digest = information.digest(self._walker.observation_bytes(history, seat), legal)
        key = information.key(*before, digest)
        if (start := self._starts.get(key, -1)) >= 0:
            positive = [x if x > 0 else 0.0 for x in columns["regrets"][start : start + len(legal)]]
            if total := sum(positive):
                return _Turn(key, start, [each / total for each in positive])
        elif len(self._starts) < self._config.max_information_sets:
            start = self._starts[key] = len(columns["actions"])
            for name, value in zip(_COLUMNS, (seat, *before, digest, start + len(legal))):
                columns[name].append(value)
            columns["actions"].extend(legal)
            for name in "regrets", "sums":
                columns[name].extend([0.0] * len(legal))
        elif not self._is_full:
            self._is_full = True
            warnings.warn(
                f"cfr's table is full with {len(self._starts):,} information sets, and it plays "
                "any other uniformly; ppo can generalise in a game of this size",
                stacklevel=1,
            )
        return _Turn(key, start, [1 / len(legal)] * len(legal))
