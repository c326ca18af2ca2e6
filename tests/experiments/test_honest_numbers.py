"""Win rates, intervals, comparisons and faults mean what they say."""

import json
import pathlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mrl
from mrl import agents, environments, interfaces
from mrl.arena import sequential, tally
from mrl.experiments import lib
from mrl.experiments.lib import studies
from mrl.reports import statistics
from mrl.runs import results

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "capped": lambda rng, size: np.minimum(rng.normal(size=size), 0),
    "solved or not": lambda rng, size: (rng.random(size) < 0.7) + rng.normal(0, 0.1, size),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("seeds", "count"), [(5, 1), (2, 5)])
def test_the_interquartile_mean_s_interval_holds_its_level(shape, seeds, count):
    rng = np.random.default_rng(0)

    def scores(size):
        return [SHAPES[shape](rng, size) + number for number in range(count)]

    truth = stats.trim_mean(np.concatenate(scores(100_000)), 0.25)
    found = [statistics.interquartile_mean(scores(seeds)) for _ in range(800)]
    assert 0.92 <= np.mean([each.low <= truth <= each.high for each in found]) < 1


@pytest.mark.parametrize("chance", [0.5, 0.8, 0.9])
@pytest.mark.parametrize(("seeds", "count"), [(5, 1), (2, 5)])
def test_the_probability_of_improvement_s_interval_holds_its_level(chance, seeds, count):
    rng, lead = np.random.default_rng(0), stats.norm.ppf(chance) * np.sqrt(2)
    pairs = rng.normal(size=(400, 2, count, seeds))
    found = [statistics.probability_of_improvement(ours + lead, theirs) for ours, theirs in pairs]
    assert np.mean([each.low <= chance <= each.high for each in found]) >= 0.92
    assert max(each.low for each in found) < 0.8


def test_five_runs_that_beat_five_others_are_better_but_not_certainly():
    assert 0.5 < statistics.probability_of_improvement([np.arange(5) + 9], [np.arange(5)]).low < 0.6


@pytest.mark.parametrize("shape", ["normal", "skewed"])
def test_the_test_of_rewards_seldom_errs_however_often_it_is_looked_at(shape):
    rng, errs = np.random.default_rng(0), 0
    for _ in range(200):
        test = sequential.NormalTest(margin=0)
        for result in SHAPES[shape](rng, 500) - (np.exp(0.5) if shape == "skewed" else 0):
            test.add(result)
            if test.verdict() != "undecided":
                errs += 1
                break
    assert errs <= 16


@pytest.mark.parametrize("env", ["bsuite:catch/0", "gymnasium:CartPole-v1", "openspiel:blackjack"])
def test_nobody_wins_without_an_opponent(tmp_path, env):
    scores = lib.evaluate(env, "random", num_episodes=5)
    assert (scores.win_rate, scores.draw_rate, scores.opponents) == (None, None, [])
    assert "%" not in str(scores)
    with pytest.raises(mrl.UsageError, match="goal_score instead"):
        lib.train(tmp_path, env, "dqn", num_episodes=1, goal_win_rate=0.5)


def test_a_score_shows_its_draws_and_names_its_opponent(tmp_path):
    """Random tic-tac-toe is drawn with the probability 8/63."""
    scores = lib.evaluate("tictactoe", "random", num_episodes=2000)
    assert scores.draw_rate == pytest.approx(8 / 63, abs=0.025)
    assert str(scores).endswith(f"{scores.draw_rate:.1%} draws against random")
    summary = lib.train(
        tmp_path, "tictactoe", "dqn", eval_opponents=["negamax"], num_episodes=3, eval_episodes=4
    )
    assert (summary.train.opponents, summary.test.opponents) == (["random"], ["negamax"])
    assert "draws against negamax" in (tmp_path / "report.html").read_text()


def leftmost(observation):
    return observation.board.index(0)


def rightmost(observation):
    return max(column for column in range(7) if observation.board[column] == 0)


def careful(observation):
    """Has no chance either, and completes or blocks a column or a row of three."""
    board = np.reshape(observation.board, (6, 7))
    free = [column for column in (3, 2, 4, 1, 5, 0, 6) if board[0, column] == 0]
    for mark in observation.mark, 3 - observation.mark:
        for column in free:
            after, row = board == mark, np.flatnonzero(board[:, column] == 0)[-1]
            after[row, column] = True
            if any("1111" in "".join(map(str, 1 * x)) for x in (after[row], after[:, column])):
                return column
    return free[0]


def test_repeated_games_count_once(tmp_path):
    for games in 40, 100:
        found = lib.battle("connectx", [leftmost, rightmost], games, out_dir=tmp_path, resume=True)
    few = lib.battle("connectx", [leftmost, rightmost], 2)
    assert (found.repeats, found.fighters[0].wins) == (98, 50)
    assert found.fighters[0].win_rate_interval == pytest.approx(tally.wilson(1, 2))
    assert found.fighters[0].reward_interval is None
    np.testing.assert_allclose(found.ratings, few.ratings)


def test_games_that_repeat_by_luck_all_count():
    found = lib.battle("rps", ["random", "random"], 500, env_config={"episodeSteps": 2})
    assert found.repeats == 0


def test_a_comparison_varies_the_openings_of_fighters_without_chance():
    verdict, _ = lib.compare("connectx", rightmost, careful)
    assert verdict.verdict == "worse" and verdict.opening_moves > 1
    assert lib.compare("connectx", "random", "negamax:depth=1")[0].opening_moves == 0
    verdict, _ = lib.compare("connectx", careful, careful)
    assert (verdict.verdict, verdict.difference) == ("same", 0)


def test_random_openings_are_the_same_in_a_batch_and_alone():
    both = (
        lib.compare("rps", "paper", "rock", env_config={"episodeSteps": 60}, watch=watch)
        for watch in (None, id)
    )
    (verdict, batched), (other, alone) = both
    assert verdict == other and verdict.verdict == "better" and batched.fighters == alone.fighters


class Harvest(interfaces.Rules):
    """Each seat gets what it bids plus some noise, and the first to move also gets 100."""

    num_seats, num_actions = 2, 10

    def start(self, rng):
        return ()

    def mover(self, state):
        return len(state) if len(state) < 2 else None

    def legal(self, state):
        return range(10)

    def step(self, state, action, rng):
        return (*state, action + rng.normal() + 100 * (not state))

    def scores(self, state):
        return state if len(state) == 2 else (0, 0)

    def observe(self, state, seat):
        return [len(state)]


@pytest.mark.parametrize("opponents", [(), (lambda _: 0,)])
def test_by_reward_finds_a_margin_that_never_changes_who_wins(opponents):
    environments.register("harvest")(Harvest)
    fighters = lambda _: 7, lambda _: 4
    assert lib.compare("harvest", *fighters, opponents=opponents)[0].verdict == "same"
    verdict, _ = lib.compare("harvest", *fighters, opponents=opponents, by="reward")
    assert verdict.verdict == "better" and verdict.low <= 3 <= verdict.high < 6


def test_by_reward_does_not_take_a_rare_loss_for_none():
    def careless(observation):
        if observation.step == 0 and np.random.random() < 0.02:
            raise KeyError
        return 1

    options = {"opponents": ["random"], "env_config": {"episodeSteps": 2, "tieRewardThreshold": 1}}
    for seed in range(3):
        verdict, _ = lib.compare(
            "rps", careless, "paper", by="reward", seed=seed, num_episodes=400, **options
        )
        assert verdict.verdict != "same" and verdict.low < 0 < verdict.high - verdict.low


@pytest.fixture
def flaky():
    @agents.register("flaky")
    def play(observation, configuration, *, rate=0.5):
        if observation.step < 2 and np.random.random() < rate:
            raise KeyError("oops")
        return observation.board.index(0)


@pytest.mark.filterwarnings("ignore:.*forfeits")
def test_an_opponent_s_faults_stand_beside_the_score(tmp_path):
    (bot := tmp_path / "bot.py").write_text("def agent(o, c): raise KeyError")
    options = {"num_episodes": 2, "env_config": {"episodeSteps": 3}}
    assert lib.evaluate("rps", "rock", opponents=[str(bot)], **options).counts == {
        "opponent_faults": 1
    }
    assert lib.evaluate("rps", str(bot), opponents=["rock"], **options).counts == {"faults": 1}


@pytest.mark.long
def test_a_sweep_and_a_study_show_an_opponent_s_faults(tmp_path, mrl):
    (tmp_path / "bot.py").write_text("def agent(o, c): raise KeyError")
    flags = "--env=rps --agent=dqn --opponent=bot.py --num_episodes=1 --eval_episodes=2 --seeds=0"
    for command in ["sweep"], ["tune", "--space=epsilon=0.1,0.2", "--trials=1"]:
        said = mrl(*command, *flags.split(), "--jobs=1").stdout
        assert "against bot.py, with an opponent's fault in 100% of the games" in said


def test_tuning_counts_faults_and_fails_a_value_that_always_crashes(tmp_path, flaky):
    options = {"opponents": ["random"], "trials": 8, "num_episodes": 10, "jobs": 1}
    for _ in range(2):  # The second call only finds what the first has done.
        found = lib.tune_fighter(tmp_path, "connectx", "flaky", {"rate": [0.3, 1.0]}, **options)
        assert found["best"] == {"rate": 0.3} and 4 < found["faults"] < 22
        assert found["opponent_faults"] == 0 and "KeyError" in found["fault"]
        assert found["failed"] and all("KeyError" in cause for cause in found["failed"].values())
    table = pd.read_csv(tmp_path / "trials.csv")
    assert (table.state == "fail").tolist() == (table.rate == 1).tolist()
    assert table.score.max() <= 1


def test_a_study_leaves_the_range_in_which_trials_fail(tmp_path):
    space, late = studies.Space({"x": lib.Range(0.0, 1.0)}, lambda _: False), []
    for seed in range(3):
        folder = results.ResultFolder(tmp_path / str(seed), results.STUDY)
        with folder.claimed():
            study = studies.Study(folder, space, seed)
            while wave := study.wave(28):
                for each in wave.values():
                    study.add(
                        each, studies.Outcome(None if each["x"] > 0.5 else -abs(each["x"] - 0.2))
                    )
        late += [trial.value is None for trial in study.trials[16:]]
    assert np.mean(late) < 0.25  # Blind draws fail half of the time.


def test_the_commands_print_who_was_played_and_what_is_an_oracle(mrl, tmp_path):
    line = "compare --env=rps --env_config=episodeSteps=40 --fighter=frequency --fighter=random"
    found = json.loads(mrl(*line.split(), "--opponent=rock", "--by=reward", "--json").stdout)
    assert (found["verdict"], found["by"]) == ("better", "reward")
    lib.train(tmp_path / "run", "bsuite:bandit/0", "mcts", num_episodes=1, eval_episodes=1)
    assert "(oracle)" in mrl("evaluate", "--env=bsuite:bandit/0", "--fighter=./run").stdout
    assert "(oracle)" in pathlib.Path(tmp_path / "run/report.html").read_text()
