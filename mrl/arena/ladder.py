"""Which games tell most about fighters who have joined a tournament late."""

import math

import numpy as np

from mrl.arena import ratings, tally

PRECISION = 50  # Elo points: the widest half of an interval at which a newcomer counts as rated.
_WAVE = 8  # Tables that are chosen together, from the results before them.
_ELO = 400 / math.log(10)


def next_tables(totals: tally.Tally, founders: int, num_seats: int, most: int) -> list[list[int]]:
    """Returns the next wave; none once each newcomer is rated, or has met others `most` times.

    A newcomer first meets everyone. From then on it meets those whom it is likeliest to split games
    with, as long as their own ratings are known well enough to tell anything.
    """
    found, met = totals.results().ratings, totals.met().astype(float)
    strengths, margins = np.array([[x.rating, (x.high - x.low) / 2] for x in found]).T
    wanted = min(PRECISION, float(np.median(margins[:founders])))
    due = [n for n in range(founders, len(found)) if margins[n] > wanted and met[n].sum() < most]
    variances, tables = (margins / ratings.Z / _ELO) ** 2, []
    for number in range(_WAVE if due else 0):
        new = due[number % len(due)]
        chances = 1 / (1 + np.exp((strengths - strengths[new]) / _ELO))
        information = chances * (1 - chances)
        worth = (met[new] == 0) + information / (1 + met[new] * information * variances) ** 2
        others = [int(each) for each in np.argsort(-worth, kind="stable") if each != new]
        tables.append(np.resize([new, *others], num_seats).tolist())
        met[new, tables[-1]] += num_seats
    return tables
