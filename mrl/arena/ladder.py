"""Chooses the games that are most informative about fighters who join a tournament late."""

import numpy as np

from mrl.arena import ratings, tally

PRECISION = 50  # The widest half-interval, in Elo points, at which a newcomer counts as rated.
_LINEUPS_PER_WAVE = 8  # Lineups that are chosen together, before any of them is played.


def next_tables(totals: tally.Tally, founders: int, num_seats: int, limit: int) -> list[list[int]]:
    """Returns the next lineups to play, or an empty list when no newcomer needs more games.

    A newcomer first meets every other fighter. After that it meets the fighters closest to it in
    strength, as long as their ratings are precise enough to be informative. It is done when its
    rating's margin is at most `PRECISION` and at most the median margin of the founders.

    Args:
        totals: The results so far.
        founders: Number of fighters in the original round robin. Later indices are newcomers.
        num_seats: Number of seats in the game.
        limit: Number of meetings with other fighters after which a newcomer stops anyway.
    """
    rated, met = totals.results().ratings, totals.met().astype(float)
    strengths, margins = np.array([[x.rating, (x.high - x.low) / 2] for x in rated]).T
    target = min(PRECISION, float(np.median(margins[:founders])))
    due = [n for n in range(founders, len(rated)) if margins[n] > target and met[n].sum() < limit]
    variances, tables = (margins / ratings.Z / ratings.ELO_SCALE) ** 2, []
    for number in range(_LINEUPS_PER_WAVE if due else 0):
        new = due[number % len(due)]
        chances = 1 / (1 + np.exp((strengths - strengths[new]) / ratings.ELO_SCALE))
        information = chances * (1 - chances)
        worth = (met[new] == 0) + information / (1 + met[new] * information * variances) ** 2
        others = [int(each) for each in np.argsort(-worth, kind="stable") if each != new]
        tables.append(np.resize([new, *others], num_seats).tolist())
        met[new, tables[-1]] += num_seats
    return tables
