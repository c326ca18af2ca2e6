"""Comparisons, ladders, and who meets whom."""

import itertools
import json

import numpy as np
import pytest

import mrl
from mrl.arena import comparing, schedules, sequential
from mrl.experiments import lib


def decided(chance, rng):
    test = sequential.BettingTest(comparing.MARGIN, 0.5)
    for games, wins in enumerate(rng.binomial(2, chance, 1000), 1):
        test.add(wins / 2 - 0.5)
        if test.verdict() != "undecided":
            return test.verdict(), 2 * games
    return "undecided", 2000


def test_the_test_keeps_its_level_and_beats_a_fixed_one_of_its_power():
    """A fixed test at 5% needs 259 games to find a 60% fighter nine times in ten."""
    rng = np.random.default_rng(0)
    equal, (verdicts, games) = (
        [decided(0.5, rng)[0] for _ in range(60)],
        zip(*(decided(0.6, rng) for _ in range(100))),
    )
    assert equal.count("same") >= 55 and verdicts.count("better") >= 90 and np.mean(games) < 259


@pytest.mark.parametrize(("fighters", "seats"), [(2, 2), (2, 3), (2, 4), (3, 2), (5, 4)])
def test_new_and_old_get_the_same_seats_and_seed_in_each_block(fighters, seats):
    schedule = schedules.Paired(fighters, seats, 0)
    games = np.arange(5 * schedule.block)
    lineups, seeds = schedule.lineups(games), schedule.game_seeds(games).reshape(5, -1)
    swapped = np.where(lineups < 2, 1 - lineups, lineups)
    np.testing.assert_array_equal(lineups[::2], swapped[1::2])
    assert (seeds == seeds[:, :1]).all() and len(set(seeds[:, 0])) == 5
    assert (lineups == 0).reshape(5, -1, seats).sum(1).min() == 1


def test_compare_stops_early_whatever_the_jobs_and_resumes(tmp_path, mrl):
    done = mrl("compare", "--env=tictactoe", "--fighter=negamax", "--fighter=random", "--json")
    found = json.loads(done.stdout)
    assert found["verdict"] == "better" and found["games"] < 60
    assert 0 < found["low"] < found["difference"] <= found["high"]
    pair, options = ("random", "negamax:depth=2"), {"opponents": ["random"], "seed": 1}
    whole, _ = lib.compare("tictactoe", *pair, jobs=2, **options)
    first, _ = lib.compare("tictactoe", *pair, num_episodes=9, out_dir=tmp_path / "c", **options)
    assert (whole.verdict, first.verdict, first.games) == ("worse", "undecided", 8)
    assert (
        lib.compare("tictactoe", *pair, out_dir=tmp_path / "c", resume=True, **options)[0] == whole
    )
    assert lib.compare("tictactoe", "negamax", "negamax:depth=4")[0].verdict == "same"


@pytest.mark.parametrize(("fighters", "games_a_pair"), [(8, 2), (8, 4), (8, 20), (13, 3), (5, 1)])
def test_every_pair_meets_at_tables_of_four(fighters, games_a_pair):
    schedule = schedules.RoundRobin(fighters, 4, 0, games_a_pair)
    lineups = schedule.lineups(np.arange(schedule.length))
    met = {pair for table in lineups for pair in itertools.combinations(sorted(table), 2)}
    assert met == set(itertools.combinations(range(fighters), 2))


def test_a_newcomer_joins_a_tournament_in_any_place_and_plays_alone(tmp_path):
    field = ["random", "mcts:simulations=4", "mcts:simulations=16"]
    before = lib.tournament("tictactoe", field, 60, out_dir=tmp_path)
    grown = ["mcts:simulations=8", *field]
    after = lib.tournament("tictactoe", grown, 60, out_dir=tmp_path)
    new, rating = after.fighters[0], after.ratings[0]
    assert [each.name for each in after.fighters] == grown and after.resumed == before.games
    assert after.games - before.games == new.wins + new.draws + new.losses
    assert rating.high - rating.low <= 100 and after.ratings[1].rating < rating.rating
    assert after.cross_table[1][2] == before.cross_table[0][1]
    again = lib.tournament("tictactoe", grown[::-1], 60, out_dir=tmp_path)
    assert again.resumed == after.games == again.games and again.ratings[3] == rating
    assert {f"{x.game}.json" for x in after.worst_losses} <= {
        x.name for x in tmp_path.glob("games/*")
    }
    with pytest.raises(mrl.UsageError, match="other fighters"):
        lib.tournament("tictactoe", field, 60, out_dir=tmp_path)
