"""A fighter for the bandit game that also learns from its opponents' pulls.

The opponents' results are hidden. But an opponent who soon pulls an arm again probably won on it,
and one who stays away probably did not. Each such hint updates the arm's posterior as a fractional
win or miss, whose weight falls with the opponent's number of pulls of that arm.
"""

import collections
import dataclasses
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.base import settings
from mrl.environments.games.mab import rules
from mrl.kernels import chance
from mrl.kernels.jit import njit

RATES = 16  # An arm's posterior is over this many evenly spaced initial win rates.
# The memory has one row for each arm, which holds the posterior and then:
#   MEAN, DEVIATION: the posterior's mean and standard deviation.
#   WINS, LEFT: the seat's wins, and the remaining fraction of the initial rate, one step ago.
#   PULLED_AT, LEFT_THEN: the step of the opponents' last pull, and the remaining fraction then.
#   OWN_AT: the step of the seat's last pull.
MEAN, DEVIATION, WINS, LEFT, PULLED_AT, LEFT_THEN, OWN_AT, COLUMNS = range(RATES, RATES + 8)
AT_ONCE = 2  # A second pull within this many steps counts as an immediate repeat.


@njit
def update(row: np.ndarray, left: float, wins: float, misses: float) -> None:
    """Updates an arm's posterior by Bayes' rule with wins and misses, which may be fractional.

    `left` is the fraction of the arm's initial rate that remained at the time of these results.
    """
    total = mean = square = 0.0
    for place in range(RATES):
        first = (place + 0.5) / RATES
        row[place] *= first**wins * (1 - first * left) ** misses
        total += row[place]
    for place in range(RATES):
        row[place] /= total
        mean += row[place] * (place + 0.5) / RATES
        square += row[place] * ((place + 0.5) / RATES) ** 2
    row[MEAN], row[DEVIATION] = mean, max(square - mean**2, 0.0) ** 0.5


@njit
def watch(state: Any, seat: int, memory: np.ndarray, weights: Any) -> None:
    """Updates `memory` [arms, COLUMNS] with all seats' pulls of the last step."""
    for other in range(len(state.latest)):
        arm = state.latest[other]
        if 0 <= arm < state.arms:
            row = memory[arm]
            if other == seat:
                won = min(max(state.records[seat, arm, rules.WINS] - row[WINS], 0.0), 1.0)
                row[WINS] = state.records[seat, arm, rules.WINS]
                update(row, row[LEFT], won, 1 - won)
                row[OWN_AT] = state.step
                continue
            if row[PULLED_AT]:
                is_repeat = state.step - row[PULLED_AT] <= AT_ONCE
                wins = weights.repeating if is_repeat else weights.returning
                wins *= weights.echo if row[PULLED_AT] <= row[OWN_AT] else 1.0
                theirs = state.records[other, arm, rules.PULLS]
                update(row, row[LEFT_THEN], wins / theirs**weights.fading, 0.0)
            row[PULLED_AT], row[LEFT_THEN] = state.step, row[LEFT]
    for arm in range(state.arms):
        row = memory[arm]
        row[LEFT], away = state.left[arm], state.step - row[PULLED_AT]
        if row[PULLED_AT] and (away == AT_ONCE or away == int(weights.patience)):
            theirs = max(state.pulls[arm] - state.records[seat, arm, rules.PULLS], 1.0)
            misses = weights.pausing if away == AT_ONCE else weights.leaving
            update(row, row[LEFT_THEN], 0.0, misses / theirs**weights.fading)


@njit
def pull(
    states: np.ndarray, seats: np.ndarray, out: np.ndarray, memories: np.ndarray, weights: Any
) -> None:
    """Updates each state's memory, and writes the arm with the highest score to `out`."""
    for i in range(len(states)):
        state, memory, best = states[i], memories[i], -np.inf
        if memory[0, MEAN] == 0:
            for arm in range(state.arms):
                memory[arm, :RATES], memory[arm, LEFT] = 1.0, 1.0
                update(memory[arm], 1.0, 0.0, 0.0)
        watch(state, seats[i], memory, weights)
        progress = state.step / state.max_moves
        hope = weights.exploration * (1 - progress) + weights.late_exploration * progress
        first = chance.below(state, state.arms)  # A random starting arm breaks ties.
        for offset in range(state.arms):
            arm = (first + offset) % state.arms
            row = memory[arm]
            rate = (row[MEAN] + hope * row[DEVIATION]) * row[LEFT]
            lead = 2 * state.records[seats[i], arm, rules.PULLS] - state.pulls[arm]
            rate *= max(state.decay, 0.9) ** (weights.following * min(max(lead, -100), 100))
            if rate > best:
                best, out[i] = rate, arm


@dataclasses.dataclass(frozen=True)
class Watcher(specialist.StatefulSpecialist):
    """Pulls the arm with the best confidence bound on its rate. Self-play tuned the defaults.

    Attributes:
        exploration: The number of standard deviations that are added to an arm's mean at the start
            of a game.
        late_exploration: The number of standard deviations that are added at the end of a game. In
            between, the number is interpolated linearly.
        repeating: The wins credited to an arm when an opponent pulls it again within two steps.
        returning: The wins credited to an arm when an opponent pulls it again later.
        pausing: The misses credited to an arm when no opponent pulls it again within two steps.
        leaving: The misses credited to an arm when no opponent pulls it again within `patience`
            steps.
        fading: The exponent by which hints fade. Credited wins and misses are divided by n^fading,
            where n is the opponent's number of pulls of the arm.
        patience: The number of steps after which an opponent counts as having left an arm.
        echo: The factor on credited wins if this fighter has pulled the arm since the opponent did,
            so that the opponent may only be copying it.
        following: The fraction of one pull's decay that is ignored for each pull of an arm that the
            opponents have made more than this fighter.
    """

    name, game = "watcher", "mab"

    exploration: float = 0.23
    late_exploration: float = -0.24
    repeating: float = settings.bounded(1.87, 0, 10)
    returning: float = settings.bounded(0.26, 0, 10)
    pausing: float = settings.bounded(0.67, 0, 10)
    leaving: float = settings.bounded(0.71, 0, 10)
    fading: float = settings.bounded(0.77, 0, 10)
    patience: float = settings.bounded(46.0, 3, 10**6)
    echo: float = settings.bounded(0.29, 0, 1)
    following: float = settings.bounded(0.63, -1, 1)

    def act(self, views: interfaces.Views) -> np.ndarray:
        if not self._memories:
            self._memories.append(np.zeros((1, views.legal.shape[1], COLUMNS)))
        weights = Weights._make(float(getattr(self, name)) for name in Watcher.names())
        return self._run(pull, views, self._memories[0], weights)


#: The settings of `Watcher`, in a form that a kernel accepts as its `weights`.
Weights = collections.namedtuple("Weights", Watcher.names())  # type: ignore[misc]
