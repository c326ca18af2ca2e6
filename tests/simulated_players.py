"""Tournaments of players whose true ratings are known. A test and a benchmark use them."""

import numpy as np

from mrl.arena import playing, schedules, tally

ELO = 400 / np.log(10)


def results(rng, strengths, num_seats, games_a_pair, draws=0.0):
    """Seats finish in the order of strength plus Gumbel noise: the Plackett-Luce model.

    A share of each pair's wins and losses turns into draws, which leaves its mean score as it was.
    """
    schedule = schedules.RoundRobin(
        len(strengths), num_seats, int(rng.integers(2**32)), games_a_pair
    )
    games = playing.Games.blank(schedule, np.arange(schedule.length))
    games.hashes = games.numbers  # No game repeats another.
    seated = strengths[games.lineups]
    games.standings = games.rewards = seated + rng.gumbel(size=seated.shape)
    if draws:
        chance, luck = 1 / (1 + np.exp(seated[:, 1] - seated[:, 0])), rng.random(len(seated))
        is_draw = abs(luck - chance) < draws * np.minimum(chance, 1 - chance)
        games.standings = np.outer(np.sign(chance - luck) * ~is_draw, [1.0, -1.0])
    totals = tally.Tally([""] * len(strengths), num_seats)
    totals.add(games)
    return totals.results()


def coverage(trials, num_fighters, num_seats, games_a_pair, draws=0.0):
    """Returns the shares of intervals that hold the true rating and the true mean reward."""
    rng, ratings, rewards = np.random.default_rng(0), [], []
    for _ in range(trials):
        strengths = rng.normal(0, 150 / ELO, num_fighters)
        found = results(rng, strengths, num_seats, games_a_pair, draws)
        for strength, rating, record in zip(strengths, found.ratings, found.fighters):
            ratings.append(rating.low < 1000 + ELO * (strength - strengths.mean()) < rating.high)
            low, high = record.reward_interval
            rewards.append(low < strength + np.euler_gamma < high)
    return np.mean(ratings), np.mean(rewards)


CASES = [(2, 2, 100, 0), (6, 2, 20, 0), (6, 2, 20, 0.5), (4, 4, 120, 0), (9, 4, 20, 0)]
