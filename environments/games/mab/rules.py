"""The rules of a multi-armed bandit whose arms all seats share, and which decay with every pull.

A pull pays 1 if a uniform draw from 0 to `resolution` is below the arm's hidden threshold.
`records` [S, arms, 3] holds each seat's PULLS, WINS and EXPOSURE for each arm. EXPOSURE counts the
pulls, each weighted by the fraction of the arm's initial threshold that remained at the time.
"""

import math
from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

PULLS, WINS, EXPOSURE = range(3)  # Columns of `records` and of an observation [arms, FEATURES].
OTHERS_PULLS, OTHERS_LATEST, FEATURES = 3, 4, 5
SCALE = 0.125  # An observation's counts are multiplied by this factor.
_GUESSES = 200  # The most attempts of rejection sampling for one arm.


@njit
def start(state: Any) -> None:
    for arm in range(state.arms):
        state.thresholds[arm] = chance.below(state, state.resolution + 1)
        state.left[arm] = 1.0
    for seat in range(len(state.scores)):
        state.latest[seat] = -1


@njit
def acts(state: Any, seat: int) -> bool:
    return True


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    for arm in range(state.arms):
        mask[arm] = True


@njit
def step(state: Any, actions: np.ndarray) -> None:
    seats, playing = len(state.scores), 0
    for seat in range(seats):
        arm = state.latest[seat] = -1 if state.done[seat] else actions[seat]
        if not 0 <= arm < state.arms:
            state.forfeits[seat] = state.done[seat] = True
            continue
        won = chance.below(state, state.resolution + 1) < state.thresholds[arm]
        state.scores[seat] += won
        state.records[seat, arm, PULLS] += 1
        state.records[seat, arm, WINS] += won
        state.records[seat, arm, EXPOSURE] += state.left[arm]
        playing += 1
    # An arm decays once, by decay ** pulls. Decaying pull by pull would round unlike Kaggle.
    for seat in range(seats):
        arm, pulls, first = state.latest[seat], 0, seat
        for other in range(seats):
            if state.latest[other] == arm:
                pulls, first = pulls + 1, min(first, other)
        if first == seat and not state.done[seat]:
            factor = state.decay if pulls == 1 else math.pow(state.decay, float(pulls))
            state.thresholds[arm] *= factor
            state.left[arm] *= factor
            state.pulls[arm] += pulls
    state.over = playing < 2


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    scale = np.float32(SCALE)
    for arm in range(state.arms):
        for feature in range(3):
            out[arm, feature] = state.records[seat, arm, feature] * scale
        out[arm, OTHERS_PULLS] = (state.pulls[arm] - state.records[seat, arm, PULLS]) * scale
    for other in range(len(state.scores)):
        if other != seat and 0 <= state.latest[other] < state.arms:
            out[state.latest[other], OTHERS_LATEST] += 1


@njit
def _likelihood(rate: float, wins: float, pulls: float) -> float:
    return rate**wins * (1 - rate) ** (pulls - wins)


@njit
def redraw(state: Any, seat: int) -> None:
    """Resamples the thresholds given the seat's results, and then the other seats' wins.

    The thresholds come from rejection sampling, under the approximation that all of a seat's pulls
    of an arm had the same probability of winning, namely their mean.
    """
    for other in range(len(state.scores)):
        if other != seat:
            state.scores[other] = 0
    for arm in range(state.arms):
        pulls, wins = float(state.records[seat, arm, PULLS]), float(state.records[seat, arm, WINS])
        unit = float(state.records[seat, arm, EXPOSURE]) / max(pulls, 1) / (state.resolution + 1)
        peak = _likelihood(min(wins / max(pulls, 1), unit * state.resolution), wins, pulls)
        first = 0
        for _ in range(_GUESSES):
            first = chance.below(state, state.resolution + 1)
            if chance.uniform(state) * peak <= _likelihood(first * unit, wins, pulls):
                break
        state.thresholds[arm] = first * state.left[arm]
        for other in range(len(state.scores)):
            if other != seat:
                record = state.records[other, arm]
                expected = record[EXPOSURE] * first / (state.resolution + 1)
                record[WINS] = 0
                for _ in range(int(record[PULLS])):
                    record[WINS] += chance.uniform(state) * record[PULLS] < expected
                state.scores[other] += record[WINS]
