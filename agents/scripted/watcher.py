"""A player of the bandit game that also learns from the others' pulls, whose results are hidden.

An opponent who soon pulls an arm again was probably paid by it, and one who stays away was
probably not. Each such hint counts as part of a result, and less with each pull of that arm.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents.scripted import specialist
from mrl.base import settings
from mrl.environments.games.mab import rules
from mrl.kernels import chance
from mrl.kernels.jit import njit

RATES = 20  # The first rates, evenly spaced, among which an arm's belief is divided.
# After the belief, an arm's row has its mean and deviation; the wins and share left as they were a
# step ago; and the step of the others' pull that is still to be judged, and the share left then.
MEAN, DEVIATION, WINS, LEFT, PULLED_AT, LEFT_THEN, COLUMNS = range(RATES, RATES + 7)


class Weights(NamedTuple):
    exploration: float
    returning: float
    leaving: float
    fading: float
    patience: float
    greed: float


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
                continue
            if row[PULLED_AT]:
                theirs = state.records[other, arm, rules.PULLS]
                update(row, row[LEFT_THEN], weights.returning / theirs**weights.fading, 0.0)
            row[PULLED_AT], row[LEFT_THEN] = state.step, row[LEFT]
    for arm in range(state.arms):
        row = memory[arm]
        row[LEFT] = state.left[arm]
        if row[PULLED_AT] and state.step - row[PULLED_AT] >= weights.patience:
            theirs = max(state.pulls[arm] - state.records[seat, arm, rules.PULLS], 1.0)
            update(row, row[LEFT_THEN], 0.0, weights.leaving / theirs**weights.fading)
            row[PULLED_AT] = 0


@njit
def pull(
    states: np.ndarray, seats: np.ndarray, out: np.ndarray, memories: Any, weights: Any
) -> None:
    for i in range(len(states)):
        state, memory, best = states[i], memories[i], -1.0
        if memory[0, MEAN] == 0:
            for arm in range(state.arms):
                memory[arm, :RATES], memory[arm, LEFT] = 1.0, 1.0
                update(memory[arm], 1.0, 0.0, 0.0)
        watch(state, seats[i], memory, weights)
        hope = weights.exploration * (1 - state.step / state.max_moves)
        first = chance.below(state, state.arms)  # Ties go to the next arm from there.
        for offset in range(state.arms):
            arm = (first + offset) % state.arms
            row = memory[arm]
            rate = (row[MEAN] + hope * row[DEVIATION]) * row[LEFT]
            rate *= 1 + weights.greed * (row[PULLED_AT] > 0)
            if rate > best:
                best, out[i] = rate, arm


@dataclasses.dataclass(frozen=True)
class Watcher(specialist.Specialist):
    """Pulls the arm with the highest hopeful rate. The defaults were tuned in self-play.

    Attributes:
        exploration: the deviations that are added to an arm's mean, at the start of a game.
        returning: the part of a win that an opponent's return to an arm counts as.
        leaving: the part of a miss that its staying away for `patience` steps counts as.
        fading: the power of its pulls of that arm by which both are divided.
        greed: the share that is added to the rate of an arm which an opponent is wearing down.
    """

    name, game = "watcher", "mab"
    stateless = False

    exploration: float = settings.bounded(0.7, 0)
    returning: float = settings.bounded(0.8, 0, 10)
    leaving: float = settings.bounded(0.6, 0, 10)
    fading: float = settings.bounded(0.5, 0, 10)
    patience: float = settings.bounded(30.0, 1)
    greed: float = settings.bounded(0.02, -1)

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
