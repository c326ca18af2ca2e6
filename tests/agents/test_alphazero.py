import json

import dm_env
import numpy as np
import pandas as pd
import pytest

import mrl
from mrl import agents, environments, runs
from mrl.agents.alphazero import acting, config
from mrl.agents.rollouts import league
from mrl.environments import native
from mrl.experiments import lib
from mrl.inference import accelerated, frozen
from mrl.learning import returns
from tests import matrix_game, toys

SMALL = {"games_per_batch": 64, "moves_per_batch": 16, "hidden_sizes": (64,), "batch_size": 128}
QUICK = {"eval_opponents": ["random"], "eval_episodes": 50, "eval_every": 20_480, "jobs": 1}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    settings = {**SMALL, "learning_rate": 3e-3, "train_simulations": 16}
    lib.train(folder, "tictactoe", "alphazero", agent_config=settings, num_steps=60_000, **QUICK)
    return folder


def test_the_bare_network_learns_and_with_search_holds_perfect_play(trained):
    bare = f"{trained}:simulations=0,foresight=False,checkpoint=final"
    assert lib.evaluate("tictactoe", bare, num_episodes=300).win_rate > 0.75  # Random has 0.44.
    assert lib.battle("tictactoe", [str(trained), "negamax:depth=9"], 100).fighters[0].losses == 0


def test_each_test_meets_the_fixed_fighters_and_the_best_so_far(trained):
    log = pd.read_csv(trained / "test.csv")
    assert (log["against random"] == log.win_rate).all()
    assert log["against the best so far"].isna().tolist() == [True, False, False, False]
    assert "against the best so far" in (trained / "report.html").read_text()
    last_promotion = log[~(log["against the best so far"] < 0.5)].steps.max()
    assert runs.RunFolder(trained).read_checkpoint()["progress"]["steps"] == last_promotion


def test_a_run_plays_without_tensorflow_and_only_where_it_was_trained(trained, python):
    arguments = "evaluate", "--env=tictactoe", f"--fighter={trained}", "--json"
    done = python("-X", "importtime", "-m", "mrl.experiments", *arguments)
    assert json.loads(done.stdout)["win_rate"] > 0.8 and "tensorflow" not in done.stderr
    with pytest.raises(mrl.UsageError, match="trained with game tictactoe, not connectx"):
        lib.battle("connectx", [str(trained), "random"], 2)


@pytest.mark.long
def test_neither_resuming_nor_more_processes_change_a_run(tmp_path):
    settings = {**SMALL, "past_share": 0.3, "challenge_games": 4, "train_simulations": 4}
    options = {**QUICK, "agent_config": settings, "opponents": ["self", "negamax:depth=2"]}
    lib.train(tmp_path / "whole", "tictactoe", "alphazero", num_steps=8000, **options)
    lib.train(tmp_path / "parts", "tictactoe", "alphazero", num_steps=3000, **options)
    lib.train(tmp_path / "parts", resume=True, num_steps=8000, jobs=2)
    whole, parts = (runs.RunFolder(tmp_path / name) for name in ("whole", "parts"))
    logs = [pd.read_csv(run.train_log).drop(columns="seconds") for run in (whole, parts)]
    pd.testing.assert_frame_equal(*logs)
    np.testing.assert_equal(*(run.read_checkpoint("final")["agent"] for run in (whole, parts)))


def test_self_play_learns_a_simultaneous_game_s_strategies_and_value():
    """Seat 0 must mix its first two moves equally, and so must seat 1. That is worth 0.5."""
    game = matrix_game.make(payoffs=[1, 0, 2, 0, 1, 2, -1, -1, -1])
    agent = agents.AlphaZero(game, seed=0, averaging=0.3, learning_rate=3e-3, **SMALL)
    for _ in range(25):
        agent.observe(0, dm_env.termination(0.0, None))
        agent.update()
    logits, values = frozen.FrozenGraph.load(agent.save()["graph"])(
        np.eye(2, dtype=np.float32)
    ).values()
    policies = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose(policies, [[0.5, 0.5, 0]] * 2, atol=0.12)
    np.testing.assert_allclose(values[:, 0], [0.5, -0.5], atol=0.35)


def test_an_mlp_keeps_its_own_presets_and_is_restored_where_the_preset_is_squared():
    game = environments.game("connectx")
    saved = agents.AlphaZero(game, seed=0, network="mlp").save()
    shapes = [each.shape for each in saved["graph"]["constants"]]
    assert (256, 256) in shapes
    agent = agents.AlphaZero(game, seed=1)
    assert (768, 96) in [each.shape for each in agent.save()["graph"]["constants"]]
    agent.restore({key: saved[key] for key in ("graph", "training", "design")})
    np.testing.assert_equal(agent.save()["graph"], saved["graph"])


def test_geese_get_their_digest_unless_the_network_or_the_saved_state_needs_the_board():
    game, small = environments.game("hungry_geese"), {"games_per_batch": 2, "moves_per_batch": 2}
    seating, kind = native.seating(game), config.AlphaZeroConfig
    large = native.seating(environments.game("hungry_geese", rows=20))
    assert kind.tuned(seating, {}).features == "digest"
    assert kind.tuned(seating, {"network": "conv"}).features == "default"
    assert kind.tuned(large, {}).features == "default"
    with pytest.raises(mrl.UsageError, match="unknown feature set"):
        kind.tuned(large, {"features": "digest"})
    saved = agents.AlphaZero(game, seed=0, features="default", **small).save()
    agent = agents.AlphaZero(game, seed=1, **small)
    assert agent.fighter().features == "digest"
    agent.restore({key: saved[key] for key in ("graph", "training", "design")})
    assert agent.fighter().features == "default"
    np.testing.assert_equal(agent.save()["graph"], saved["graph"])
    agent.observe(0, dm_env.termination(0.0, None))
    agent.update()
    assert agent.save()["training"]["issued"] == 3


@pytest.mark.parametrize("share", [0.0, 0.8])
def test_a_share_of_games_start_from_archived_positions(share):
    game, settings = environments.game("connectx"), {"games_per_batch": 200, "archive_share": share}
    worker = acting.SelfPlay(game, config.AlphaZeroConfig(**settings), [None], [1.0])
    worker._rng, archived = np.random.default_rng(0), game.start(range(50))
    for _ in range(6):
        game.step(archived, game.random_moves(archived, worker._rng))
    worker._archived = [archived]
    starts = worker._starts(np.arange(1000, dtype=np.uint64))
    branches = starts[starts["step"] > 0]
    assert len(branches) / 1000 == pytest.approx(share, abs=0.08) and not starts["over"].any()
    assert set(branches["step"]) <= {7, 8} and (archived["step"] == 6).all()
    has_stones = branches["stones"][:, None] & archived["stones"] == archived["stones"]
    assert has_stones.all(2).any(1).all()


def test_value_targets_by_hand():
    values = np.array([0.1, 0.2, 0.3, 0.4]).reshape(4, 1, 1)
    rewards = np.array([0.0, 1, 0, 0]).reshape(4, 1, 1)
    discounts, traces = np.array([[0.9], [0], [0.9], [0.9]]), np.full((4, 1), 0.5)
    expected = [0.05 + 0.45 * 0.6, 0.6, 0.15 + 0.45 * 0.4, 0.4]
    np.testing.assert_allclose(
        returns.value_targets(values, rewards, discounts, traces).ravel(), expected
    )


@pytest.mark.parametrize("network", ["squared", "conv", "tower"])
def test_networks_run_alike_in_sonnet_numpy_and_tensorflow_and_learn(network):
    game = environments.game("connectx", rows=4, columns=5)
    settings = {**SMALL, "network": network, "filters": 4, "blocks": 1, "train_simulations": 2}
    settings |= {"inference": "tensorflow", "samples_per_insert": 8, "averaging": 0}
    agent = agents.AlphaZero(game, seed=0, **settings)
    module = agent.network.module
    rows = np.random.default_rng(0).random((5, game.features.size), np.float32)
    before = module(rows, False)["logits"].numpy()
    toys.loop(environments.make("connectx", rows=4, columns=5, opponents=lambda o: 0), agent).run(1)
    logits = module(rows, False)["logits"].numpy()
    assert np.abs(logits - before).max() > 1e-3
    for load in (frozen.FrozenGraph.load, accelerated.load):
        np.testing.assert_allclose(load(agent.save()["graph"])(rows)["logits"], logits, atol=1e-4)


def test_the_archive_stays_small_and_evenly_spaced():
    archive = league.Archive()
    for version in range(1000):
        archive.offer({"version": version})
    assert {archive.draw(seed)["version"] for seed in range(300)} == set(range(0, 1000, 64))


@pytest.mark.long
def test_dqn_trains_against_its_past_versions(tmp_path):
    options = {**QUICK, "opponents": ["self"], "agent_config": {"epsilon_decay_steps": 3000}}
    lib.train(tmp_path, "tictactoe", "dqn", num_steps=6100, **options)
    archive = runs.RunFolder(tmp_path).read_checkpoint("latest")["agent"]["training"]["league"]
    assert len({kept["constants"][0].tobytes() for kept in archive["archive"]["kept"]}) == 4
    assert lib.evaluate("tictactoe", tmp_path, num_episodes=300).win_rate > 0.6


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("bsuite:catch/0", {}, "needs a game with native rules"),
        ("halite", {}, "an array of choices"),
        ("rps", {"agent_config": {"network": "tower"}}, "no board"),
        ("connectx", {"env_config": {"step_reward": 1}}, "by its own rules"),
        ("connectx", {"env_config": {"max_episode_steps": 5}}, "by its own rules"),
        ("connectx", {"opponents": ["human"]}, "one game at a time"),
        ("connectx", {"eval_opponents": ["self"]}, "fixed opponents"),
    ],
)
def test_what_it_cannot_learn_is_refused(tmp_path, env, options, message):
    with pytest.raises(mrl.UsageError, match=message):
        lib.train(tmp_path / "run", env, "alphazero", **options)
    assert not list(tmp_path.iterdir())
