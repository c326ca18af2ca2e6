import collections

import numpy as np
import pytest
from scipy import stats

from mrl.arena import ratings, schedules, tally
from tests import simulated_players


@pytest.mark.parametrize("case", simulated_players.CASES)
def test_intervals_cover_the_truth_95_times_in_100(case):
    for share in simulated_players.coverage(1500 // case[0], *case):
        assert 0.92 <= share <= 0.98


def test_three_wins_in_four_are_191_points():
    better, worse = ratings.fit(
        np.array([[0, 2500], [500, 0]]), np.array([[0, 1000], [1000, 0]]), 2
    )
    assert better.rating - worse.rating == pytest.approx(400 * np.log10(3), abs=0.1)
    assert better.rating + worse.rating == pytest.approx(2000)


@pytest.mark.parametrize("games", [1, 20, 10**6])
def test_the_unbeaten_and_the_absent_have_finite_ratings(games):
    wins = np.triu(np.full((4, 4), games), 1)
    wins[:, 3] = 0
    best, second, third, absent = ratings.fit(wins, np.zeros((4, 4)), 2)
    assert np.inf > best.high > best.rating > second.rating > third.rating > third.low > -np.inf
    assert absent.rating == pytest.approx(1000) and absent.high > 2000


@pytest.mark.parametrize(("wins", "games"), [(0, 10), (7, 10), (500, 500)])
def test_the_win_rates_interval_is_wilsons(wins, games):
    expected = stats.binomtest(wins, games).proportion_ci(method="wilson")
    assert tally.wilson(wins, games) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize(("fighters", "seats"), [(2, 2), (5, 2), (2, 4), (4, 4), (7, 4), (10, 8)])
def test_every_fighter_has_each_seat_equally_often_on_the_same_seeds(fighters, seats):
    schedule = schedules.RoundRobin(fighters, seats, 0, 200)
    games = np.arange(schedule.length)
    lineups, seeds = schedule.lineups(games), schedule.game_seeds(games)
    for table in lineups.reshape(-1, seats, seats):
        assert (np.sort(table[0]) == np.sort(table, 0).T).all()
    assert (seeds.reshape(-1, seats) == seeds[::seats, None]).all()
    met = collections.Counter(
        (a, b) for row in lineups for a in set(row) for b in set(row) if a < b
    )
    assert len(met) == fighters * (fighters - 1) / 2
    assert list(met.values()) == pytest.approx([200] * len(met), rel=0 if seats == 2 else 0.35)
    np.testing.assert_array_equal(schedule.lineups(games[5:8]), lineups[5:8])


def test_an_odd_number_of_games_favours_nobody():
    schedule = schedules.RoundRobin(5, 2, 0, 1)
    assert np.bincount(schedule.lineups(np.arange(schedule.length))[:, 0]).tolist() == [2] * 5
