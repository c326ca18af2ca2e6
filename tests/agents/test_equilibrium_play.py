"""Under imperfect information PPO approaches an equilibrium, and runs are judged by NashConv."""

import json

import numpy as np
import pandas as pd
import pytest

import mrl
from mrl import agents, environments, interfaces
from mrl.environments.vectors import making
from mrl.experiments import lib
from mrl.experiments.lib import describing
from tests import beside_openspiel, card_games, toys

LONG = pytest.mark.long
SMALL = {"steps_per_batch": 1024, "batch_size": 128, "hidden_sizes": (32,)}


@pytest.fixture(autouse=True)
def card_tables():
    for name in "DoubleRock", "Pennies", "Glimpse":
        environments.register(name)(getattr(card_games, name))


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ("DoubleRock", (False, 0, "none")),
        ("Pennies", (True, 0, "none")),
        ("Glimpse", (False, 1, "none")),
        ("openspiel:leduc_poker", (False, 0, "none")),
        ("openspiel:goofspiel(num_cards=3,imp_info=True)", (False, 0, "none")),
        ("openspiel:phantom_ttt", (True, 0, "none")),
        pytest.param("openspiel:hanabi", (False, 1, "gru"), marks=LONG),
    ],
)
def test_the_network_is_told_what_its_observation_lacks(env, expected):
    config = describing.agent("ppo", env, {})["ppo"]
    assert (config["observe_seat"], config["history"], config["memory"]) == expected
    assert config["sample_actions"] and config["discount"] == 1


def test_an_open_game_and_a_fixed_opponent_keep_the_greedy_preset():
    assert not describing.agent("ppo", "tictactoe", {})["ppo"]["sample_actions"]
    seating = interfaces.Seating.of(environments.make("DoubleRock", opponents="random"))
    assert not agents.PPO.Config.tuned(seating, {}).sample_actions


def test_self_play_on_the_tree_has_the_games_own_steps_and_odds():
    def make(seed, first_episode):
        return environments.make("openspiel:leduc_poker", seed=seed, opponents="self")

    def play(for_learning):
        batch = making.make_batch(make, 0, np.zeros(3000, int), lambda _: True, for_learning)
        rng, none, seen = np.random.default_rng(0), np.zeros(0, int), set()
        turns = batch.advance(np.arange(batch.size), none, none, none)
        while (acts := turns.timestep.step_type < 2).any():
            boards, masks, _ = (x[acts] for x in turns.timestep.observation)
            seen |= {row.tobytes() for row in np.concatenate([boards, masks], 1)}
            actions = (masks * rng.random(masks.shape)).argmax(1)
            turns = batch.advance(none, turns.copies[acts], turns.seats[acts], actions)
        return type(batch._tables), seen, np.array([x.score for x in batch.results.episodes])

    (fast, ours, returns), (slow, theirs, expected) = play(True), play(False)
    assert fast is not slow and len(ours & theirs) > 0.8 * len(ours | theirs)
    assert set(returns) == set(expected)
    assert np.abs(returns).mean() == pytest.approx(np.abs(expected).mean(), abs=0.25)


@LONG
def test_ppo_learns_each_seats_own_mixture_and_plays_it(tmp_path):
    summary = lib.train(tmp_path, "Pennies", "ppo", num_steps=250_000, agent_config=SMALL)
    tests = pd.read_csv(tmp_path / "test.csv")
    assert summary.best_test.nash_conv == pytest.approx(tests.nash_conv.min())
    assert tests.nash_conv[0] == pytest.approx(1, abs=0.05) and summary.test.nash_conv < 0.45
    run, seen = agents.load(tmp_path), (np.ones((2, 1)), np.ones((2, 2)))
    heads = run.predict(*seen, seats=[0, 1]).probabilities[:, 0]
    np.testing.assert_allclose(heads, [3 / 7, 2 / 7], atol=0.1)
    with pytest.raises(mrl.UsageError, match="give seats="):
        run.predict(*seen)
    score = lib.evaluate("Pennies", tmp_path, env_config={"switch_seats": 0}, num_episodes=3000)
    assert score.mean_return == pytest.approx(1.5 * heads[0] - 0.5, abs=0.1)
    assert lib.exploit("Pennies", f"{tmp_path}:sample_actions=False").nash_conv > 1


@LONG
def test_ppo_bluffs_in_kuhn_poker_as_openspiel_confirms(tmp_path):
    summary = lib.train(tmp_path, "openspiel:kuhn_poker", "ppo", num_steps=600_000)
    found = beside_openspiel.of_run("kuhn_poker", agents.load(tmp_path, "final"))
    assert found == pytest.approx(summary.test.nash_conv, abs=1e-5) and found < 0.12


@pytest.mark.parametrize("memory", [{}, pytest.param({"memory": "gru"}, marks=LONG)])
def test_a_memory_is_the_same_in_training_play_and_predict(memory, tmp_path):
    options = {"agent_config": SMALL | memory, "eval_every": 10**6}
    summary = lib.train(tmp_path, "Glimpse", "ppo", num_steps=40_000, **options)
    rules, policy = card_games.Glimpse(), card_games.policy_of(agents.load(tmp_path, "final"))
    gains = card_games.gains_by_recursion(rules, [(x, ()) for x in rules.deals()], policy)
    assert sum(gains) == pytest.approx(summary.test.nash_conv, abs=1e-5)
    # Only a seat that recalls its card guesses better than chance.
    assert sum(gains) < 0.6 and summary.test.mean_return > 0.3


@LONG
def test_a_resumed_run_keeps_its_average_and_its_memories(tmp_path):
    options = {"env": "Glimpse", "agent": "ppo", "agent_config": SMALL, "eval_every": 10**6}
    whole = lib.train(tmp_path / "whole", num_steps=20_000, **options)
    lib.train(tmp_path / "parts", num_steps=12_000, **options)
    rest = lib.train(tmp_path / "parts", resume=True, num_steps=20_000)
    assert rest.test.nash_conv == pytest.approx(whole.test.nash_conv, abs=1e-6)


def test_acmes_loop_gives_the_network_its_seat_and_its_past():
    environment = environments.make("Glimpse", seed=0, opponents="random", switch_seats=1)
    agent = agents.PPO(environment, seed=0, observe_seat=True, history=1, history_actions=True)
    toys.loop(environment, agent).run(1)
    entries = agent._in_loop.take()
    first, second = entries.observations[:2]
    assert second[9:].tolist() == [0, 1, *first[:9], *np.eye(2)[entries.actions[0]]]


@LONG
def test_a_run_against_a_given_opponent_keeps_its_best_by_score(tmp_path):
    for opponents, best_by in (["random"], "score"), ([], "nash_conv"):
        options = {"opponents": opponents, "num_steps": 1500, "overwrite": True}
        summary = lib.train(tmp_path, "openspiel:kuhn_poker", "dqn", **options)
        tests = pd.read_csv(tmp_path / "test.csv")
        best = tests.nash_conv.min() if best_by == "nash_conv" else None
        assert json.loads((tmp_path / "config.json").read_text())["best_by"] == best_by
        assert summary.best_test.nash_conv == pytest.approx(best or summary.best_test.nash_conv)
        assert best or summary.best_test.win_rate == tests.win_rate.max()
        assert (
            lib.exploit("openspiel:kuhn_poker", tmp_path).nash_conv == summary.best_test.nash_conv
        )


def test_alphazero_is_refused_where_information_is_hidden(example, tmp_path):
    example("kuhn")
    for env in "kuhn", "openspiel:leduc_poker", "mab", "Glimpse", "openspiel:phantom_ttt":
        with pytest.raises(mrl.UsageError, match=r"use ppo, or cfr"):
            lib.train(tmp_path, env, "alphazero", num_steps=1)


@LONG
def test_determinised_search_shows_that_it_is_exploitable(example, tmp_path):
    example("kuhn")
    settings = {"determinise": True, "num_simulations": 8}
    options = {"agent_config": settings, "num_steps": 4000, "eval_every": 10**6}
    test = lib.train(tmp_path, "kuhn", "alphazero", **options).test
    assert test.nash_conv > 0.2 and "(sampled)" in str(test)


@LONG
def test_sweeps_and_studies_use_nash_conv(tmp_path):
    options = {"num_steps": 30, "eval_episodes": 2, "seeds": [0], "jobs": 1}
    swept = lib.sweep(tmp_path / "sweep", ["openspiel:kuhn_poker"], ["cfr"], **options)
    tuned = lib.tune(
        tmp_path / "study", "openspiel:kuhn_poker", "cfr", {"gamma": [2.0]}, trials=1, **options
    )
    assert 0 < swept["groups"][0]["nash_conv"] < 0.1 and tuned["by_nash_conv"]
    assert tuned["score"] == pytest.approx(-swept["groups"][0]["nash_conv"])
