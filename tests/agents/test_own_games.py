"""Agents learn games in Python, whose best play is known."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import mrl
from mrl import environments, runs
from mrl.experiments import lib
from mrl.inference import frozen
from mrl.networks import ramps
from tests import rules

SMALL = {"games_per_batch": 32, "moves_per_batch": 8, "hidden_sizes": (32,), "learning_rate": 5e-3}
QUICK = {"eval_every": 10**9, "eval_episodes": 2, "jobs": 1}


def trained(folder, kind, steps, env_config=None, **settings):
    environments.register("mine")(kind)
    options = {"agent_config": SMALL | settings, "env_config": env_config, **QUICK}
    lib.train(folder, "mine", "alphazero", num_steps=steps, **options)
    network = frozen.FrozenGraph.load(
        runs.RunFolder(folder).read_checkpoint("final")["agent"]["graph"]
    )
    game = environments.game("mine", **env_config or {})

    def ask(states, seat):
        logits, values = network(
            game.features.rows(states, np.arange(len(states)), np.full(len(states), seat))
        ).values()
        return np.exp(logits) / np.exp(logits).sum(1, keepdims=True), values

    return game, ask


@pytest.mark.parametrize("scale", [1e4, pytest.param(1e-3, marks=pytest.mark.long)])
def test_alphazero_learns_a_game_of_chance_at_any_scale(tmp_path, scale):
    game, ask = trained(tmp_path, rules.Wager, 6000, {"scale": scale})
    states = game.start(range(40))
    stakes, (policies, values) = game.observe(states, 0)[:, 0], ask(states, 0)
    assert (policies.argmax(1) == (stakes < 3.5)).all()
    np.testing.assert_allclose(values[:, 0] / scale, np.maximum(stakes, 3.5), atol=0.3)


@pytest.mark.long
def test_alphazero_learns_each_seat_s_value_among_three(tmp_path):
    game, ask = trained(
        tmp_path, rules.Tree, 10_000, {"movers": (1, 2, 2, 0), "scale": 10, "shift": 500}
    )
    best, gains = game.rules.solve()
    policies, values = ask(game.start(0), 1)
    assert policies.argmax() == best
    discount = runs.RunFolder(tmp_path).read_config()["agent_config"]["discount"]
    np.testing.assert_allclose(values[0], np.roll(gains, -1) * discount**3, atol=5)


@pytest.mark.long
def test_alphazero_learns_to_mix_simultaneous_moves(tmp_path):
    class Pennies(rules.Duel):
        """Both seats must mix their first two moves equally, which is worth half the scale."""

        pay = np.array([[1, 0, 2], [0, 1, 2], [-1, -1, -1]])

    game, ask = trained(tmp_path, Pennies, 10_000, {"scale": 100}, averaging=0.5)
    for seat, worth in enumerate([50, -50]):
        policies, values = ask(game.start(0), seat)
        np.testing.assert_allclose(policies[0], [0.5, 0.5, 0], atol=0.15)
        assert values[0, 0] == pytest.approx(worth, abs=25)


@pytest.mark.long
def test_a_run_with_chance_is_the_same_resumed_and_in_two_processes(tmp_path, example, mrl):
    example("pig")
    options = {"agent_config": SMALL, "env_config": {"goal": 12}, **QUICK}
    lib.train(tmp_path / "whole", "pig", "alphazero", num_steps=2000, **options)
    lib.train(tmp_path / "parts", "pig", "alphazero", num_steps=700, **options)
    refusal = mrl("train", "--run_dir=parts", "--resume").stderr
    assert "resuming needs the game pig; give --plugin=" in refusal and "pig.py" in refusal
    lib.train(tmp_path / "parts", resume=True, num_steps=2000, jobs=2)
    whole, parts = (runs.RunFolder(tmp_path / name) for name in ("whole", "parts"))
    pd.testing.assert_frame_equal(
        *(pd.read_csv(run.train_log).drop(columns="seconds") for run in (whole, parts))
    )
    np.testing.assert_equal(*(run.read_checkpoint("final")["agent"] for run in (whole, parts)))


@pytest.mark.parametrize("agent", ["dqn", "mcts"])
@pytest.mark.long
def test_other_agents_learn_and_their_runs_fight_until_the_game_changes_shape(tmp_path, agent):
    environments.register("nim")(rules.Nim)
    settings = {"epsilon_decay_steps": 2000} if agent == "dqn" else {"num_simulations": 40}
    lib.train(
        tmp_path,
        "nim",
        agent,
        agent_config=settings,
        num_steps=4000 if agent == "dqn" else 300,
        **QUICK,
    )
    assert lib.battle("nim", [tmp_path, "random"], 100).fighters[0].win_rate > 0.85
    environments.register("nim")(
        type("Nim", (rules.Nim,), {"observe": lambda self, state, seat: state})
    )
    with pytest.raises(mrl.UsageError, match=r"cannot play nim: .* observation shapes \[\[11\]"):
        lib.battle("nim", [tmp_path, "random"], 2)
    with pytest.raises(mrl.UsageError, match=r"cannot resume .* in nim: .* observation shapes"):
        lib.train(tmp_path, resume=True, num_steps=9000)


def test_a_game_that_outlasts_the_budget_and_hides_its_state(tmp_path):
    class Secret(rules.Nim):
        hides, max_moves = True, 40

    environments.register("secret")(Secret)
    settings = {**SMALL, "moves_per_batch": 2, "test_simulations": 0}
    options = {"agent_config": settings, "env_config": {"stones": 99}, **QUICK}
    with pytest.raises(mrl.UsageError, match=r"Secret\.redraw.*oracle=True"):
        lib.train(tmp_path, "secret", "alphazero", num_steps=100, **options)
    assert not list(tmp_path.iterdir())
    settings["oracle"] = True
    summary = lib.train(tmp_path, "secret", "alphazero", num_steps=100, **options)
    assert (summary.steps, summary.episodes, summary.oracle) == (128, 0, True)
    assert json.loads((tmp_path / "config.json").read_text())["oracle"]

    def battle(fighter):
        return lib.battle("secret", [fighter, "random"], 1, env_config={"stones": 99}).fighters[0]

    assert battle(f"{tmp_path}:simulations=2").name.endswith("(oracle)")
    assert not battle(f"{tmp_path}:simulations=0").name.endswith("(oracle)")
    with pytest.raises(mrl.UsageError, match=r"cannot play secret: .*oracle=True"):
        battle(f"{tmp_path}:oracle=False")


def test_ramps_tell_counts_apart_beyond_the_sample_and_order_one_hot_parts():
    rng = np.random.default_rng(0)
    layer = ramps.Ramps(
        np.c_[2 ** rng.integers(1, 7, 500), np.eye(20)[rng.integers(20, size=500)]].astype("f")
    )
    rows = np.c_[2 ** np.arange(1, 12), np.eye(20)[:11]].astype("f")
    added = layer(tf.constant(rows)).numpy()[:, 21:]
    assert set(added.ravel()) == {0, 1} and (np.diff(added.sum(1)) == 2).all()
