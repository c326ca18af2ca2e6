"""A player of the bandit game that also learns from the others' pulls, whose results are hidden.

An opponent who soon pulls an arm again was probably paid by it, and one who stays away was
probably not. Each such hint counts as part of a result, and less with each pull of that arm.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.base import settings
from mrl.environments.games.mab import rules
from mrl.kernels import chance
from mrl.kernels.jit import njit

RATES = 16  # The first rates, evenly spaced, among which an arm's belief is divided.
# After the belief, an arm's row has its mean and deviation; the wins and share left as they were a
# step ago; the step of the others' latest pull, and the share left then; and the step of its own.
MEAN, DEVIATION, WINS, LEFT, PULLED_AT, LEFT_THEN, OWN_AT, COLUMNS = range(RATES, RATES + 8)
AT_ONCE = 2  # Steps within which a pull is a repeat, or an answer to one's own.


class Weights(NamedTuple):
    exploration: float
    late_exploration: float
    repeating: float
    returning: float
    pausing: float
    leaving: float
    fading: float
    patience: float
    echo: float
    following: float


@njit
def update(row: np.ndarray, left: float, wins: float, misses: float) -> None:
    """Takes results, which may be fractions, from when that share of the first rate was left."""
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
def watch(state: Any, seat: int, memory: np.ndarray, weights: Weights) -> None:
    """Takes the latest step into the `memory`, [arms, COLUMNS]."""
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
    states: np.ndarray, seats: np.ndarray, out: np.ndarray, memories: Any, weights: Any
) -> None:
    for i in range(len(states)):
        state, memory, best = states[i], memories[i], -np.inf
        if memory[0, MEAN] == 0:
            for arm in range(state.arms):
                memory[arm, :RATES], memory[arm, LEFT] = 1.0, 1.0
                update(memory[arm], 1.0, 0.0, 0.0)
        watch(state, seats[i], memory, weights)
        progress = state.step / state.max_moves
        hope = weights.exploration * (1 - progress) + weights.late_exploration * progress
        first = chance.below(state, state.arms)  # Ties go to the next arm from there.
        for offset in range(state.arms):
            arm = (first + offset) % state.arms
            row = memory[arm]
            rate = (row[MEAN] + hope * row[DEVIATION]) * row[LEFT]
            lead = 2 * state.records[seats[i], arm, rules.PULLS] - state.pulls[arm]
            rate *= max(state.decay, 0.9) ** (weights.following * min(max(lead, -100), 100))
            if rate > best:
                best, out[i] = rate, arm


@dataclasses.dataclass(frozen=True)
class Watcher(specialist.Specialist):
    """Pulls the arm with the highest hopeful rate. The defaults were tuned in self-play.

    Attributes:
        exploration, late_exploration: the deviations that are added to an arm's mean, at the start
            of a game and at its end.
        repeating, returning: the wins that an opponent's pulling an arm again counts as, at once
            and later.
        pausing, leaving: the misses that not doing so counts as, at once and for `patience` steps.
        fading: the power of its pulls of that arm by which all four are divided.
        echo: the share of those wins that counts if it may only be following this player.
        following: each pull that it is ahead of this player undoes that share of a pull's decay.
    """

    name, game = "watcher", "mab"
    stateless = False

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

    @functools.cached_property
    def _memories(self) -> list[np.ndarray]:
        return []

    def enter(self) -> "Watcher":
        return dataclasses.replace(self)

    def act(self, views: interfaces.Views) -> np.ndarray:
        if not self._memories:
            self._memories.append(np.zeros((1, views.legal.shape[1], COLUMNS)))
        weights = Weights(*(float(getattr(self, name)) for name in Weights._fields))
        return self._run(pull, views, self._memories[0], weights)
