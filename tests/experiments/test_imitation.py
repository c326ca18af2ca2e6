"""Learning from episode files and teachers, and going on from there."""

import csv
import gzip
import json
import shutil

import numpy as np
import pytest

import mrl
from mrl import agents, environments, runs
from mrl.experiments import lib
from mrl.inference import frozen

SMALL = {"rows": 4, "columns": 5, "inarow": 3}
QUICK = {"env_config": SMALL, "jobs": 1, "eval_episodes": 2, "eval_every": 10**6}


def leftmost(observation):
    return observation.board.index(0)


def column(run, name, log="train"):
    with (run / f"{log}.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


def share_leftmost(run):
    """Of the run's moves in games against `random`."""
    options = {"simulations": 0, "foresight": False} if "alphazero" in run.name else {}
    fighter = agents.fighter(run, **options)
    environment = environments.make("connectx", seed=0, opponents=agents.fighter("random"), **SMALL)
    same = []
    for _ in range(20):
        timestep = environment.reset()
        while not timestep.last():
            action = fighter.act(environment.view(0))[0]
            same.append(action == timestep.observation.legal_actions.argmax())
            timestep = environment.step(action)
    return np.mean(same)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    for name, env, fighters, count, config in [
        ("good", "connectx", [leftmost, "random"], 60, SMALL),
        ("large", "connectx", ["random"] * 2, 2, {}),
        ("rps", "rps", ["random"] * 2, 1, {"episodeSteps": 5}),
        ("forfeits", "connectx", [lambda _: 99, "random"], 3, SMALL),
        ("strangers", "connectx", ["negamax", "random"], 4, SMALL),
    ]:
        out = folder.with_name(f"{folder.name}_{name}")
        lib.battle(env, fighters, count, env_config=config, out_dir=out, replays=count)
        shutil.copytree(out / "games", folder / name)
    text = (folder / "good/0.json").read_text()
    (folder / "cut.json").write_text(text[: len(text) // 2])
    (folder / "early.json").write_text(
        json.dumps((x := json.loads(text)) | {"steps": x["steps"][:2]})
    )
    (folder / "notes.json").write_text("[1, 2]")
    (folder / "again.JSON.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    return folder


@pytest.mark.parametrize("agent", ["alphazero", "ppo", "dqn"])
@pytest.mark.long
def test_a_team_s_moves_are_learned_and_bad_files_counted(downloads, tmp_path, agent):
    run = tmp_path / agent
    found, _ = lib.imitate(
        run,
        "connectx",
        agent,
        episodes=downloads,
        teams=["leftmost"],
        num_steps=2000,
        reuse=40,
        **QUICK,
    )
    skipped = {"cut off": 2, "forfeited": 3, "no chosen seat": 4, "other game": 1}
    assert found["skipped"] == skipped | {"other settings": 2, "unreadable": 1}
    assert found["episodes"] == 61 and found["agreement"] > 0.9 and share_leftmost(run) > 0.9
    assert column(run, "agreement", "test")[-1] == pytest.approx(found["agreement"], abs=1e-4)


def test_it_is_an_error_only_if_nothing_remains(downloads, tmp_path):
    with pytest.raises(mrl.UsageError, match=r"no episode of connectx.*3 forfeited"):
        lib.imitate(tmp_path / "a", "connectx", "ppo", episodes=downloads / "forfeits", **QUICK)
    with pytest.raises(mrl.UsageError, match="qmix cannot imitate"):
        lib.imitate(tmp_path / "a", "connectx", "qmix", teacher="random", **QUICK)
    assert not (tmp_path / "a").exists()


@pytest.mark.long
def test_the_value_is_that_of_the_games_and_noise_is_not_agreed_with(downloads, tmp_path):
    """Random moves can only be learned by heart, which games that are held out show."""
    options = {"episodes": downloads / "good", "num_steps": 3000, "reuse": 60, **QUICK}
    found, _ = lib.imitate(
        run := tmp_path / "a", "connectx", "alphazero", teams=["random"], **options
    )
    assert found["agreement"] < 0.6 and column(run, "policy_loss")[-1] < 0.9
    game, paths = environments.game("connectx", **SMALL), (downloads / "good").glob("*.json")
    state = runs.RunFolder(run).read_checkpoint("final")["agent"]
    network, products = frozen.FrozenGraph.load(state["graph"]), []
    for episode in map(environments.Episode.load, paths):
        seat = episode.names.index("random")
        last = max(n for n, step in enumerate(episode.steps) if step[seat]["status"] == "ACTIVE")
        rows = game.features.rows(episode.state(last), np.array([0]), np.array([seat]))
        products.append(network(rows)["values"].item() * episode.rewards[seat])
    assert np.mean(products) > 0.4


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("alphazero", {"games_per_batch": 32, "train_simulations": 8, "samples_per_insert": 64}),
        ("ppo", {"steps_per_batch": 256, "epochs": 20, "entropy": 0.3}),
        ("dqn", {"min_replay_size": 50, "samples_per_insert": 64, "epsilon": 0.3}),
    ],
)
@pytest.mark.long
def test_training_starts_from_a_clone_and_the_penalty_holds_it_there(tmp_path, agent, settings):
    agents.register("leftmost")(leftmost)
    clone, options = tmp_path / f"{agent}_clone", {"opponents": ["random"], **QUICK}
    lib.imitate(clone, "connectx", agent, teacher="leftmost", num_steps=4000, **options)
    shares = []
    for weight in 0, 100:
        run, own = tmp_path / f"{agent}_{weight}", settings | {"kl_weight": weight}
        lib.train(run, init_from=clone, agent_config=own, num_steps=0, **options)
        assert share_leftmost(run) > 0.95
        lib.train(run, resume=True, num_steps=4000, jobs=1)
        shutil.copy(run / "checkpoints/final.npz", run / "checkpoints/best.npz")
        shares.append(share_leftmost(run))
    assert shares[0] < 0.8 < 0.9 < shares[1] and min(column(run, "kl_from_first")) > -1e-6
    assert lib.train(clone, resume=True, num_steps=7000, jobs=1).steps >= 7000


def test_another_shape_is_refused_with_both(tmp_path, mrl):
    lib.train(tmp_path / "a", "connectx", "ppo", num_steps=0, **QUICK)
    done = mrl("train", "--init_from=a", "--env=connectx", "--run_dir=b", "--num_steps=0")
    assert done.returncode == 2 and not (tmp_path / "b").exists()
    assert all(part in done.stderr for part in ("128×5", "128×7", "rows 4, not 6"))


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "agent", "teacher", "config", "least"),
    [
        (
            "halite",
            "mappo",
            "miner:max_ships=20",
            {"size": 9, "episodeSteps": 60, "players": 2},
            0.45,
        ),
        ("hungry_geese", "alphazero", "greedy", {}, 0.6),
        ("gymnasium:CartPole-v1", "ppo", "upright", {}, 0.9),
        ("gymnasium:Pendulum-v1", "ppo", "brake", {}, 0.6),
    ],
)
def test_any_fighter_can_teach(mrl, tmp_path, env, agent, teacher, config, least):
    (tmp_path / "mine.py").write_text(
        "from mrl import agents\n"
        "agents.register('upright')(lambda seen: int(seen[2] + seen[3] > 0))\n"
        "agents.register('brake')(lambda seen: -seen[2:] / 4)\n"
    )
    flags = [f"--env={env}", f"--agent={agent}", f"--teacher={teacher}", "--plugin=mine.py"]
    flags += [f"--env_config={key}={value}" for key, value in config.items()]
    done = mrl("imitate", *flags, "--num_steps=8000", "--reuse=24", "--eval_episodes=1", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["agreement"] > least


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("alphazero", {"games_per_batch": 16, "train_simulations": 2, "challenge_games": 1}),
        ("ppo", {"steps_per_batch": 128}),
        ("dqn", {}),
    ],
)
@pytest.mark.long
def test_bots_join_a_league_and_the_harder_opponent_comes_up_more(tmp_path, agent, settings):
    (bot := tmp_path / "bot.py").write_text(
        "seen = []\n"
        "def agent(obs):\n"
        "    seen.append(obs.step)\n"
        "    assert seen == list(range(obs.mark - 1, obs.step + 1, 2))\n"
        "    return max(n for n in range(5) if not obs.board[n])\n"
    )
    options = QUICK | {
        "opponents": [str(bot), "negamax:depth=6", "random"],
        "agent_config": settings,
    }
    lib.train(whole := tmp_path / "whole", "connectx", agent, num_steps=1500, **options)
    hard, easy = (column(whole, f"against {x}")[-1] for x in options["opponents"][1:])
    assert hard + 0.15 < easy and column(whole, f"against {bot}")[-1] != 0.5
    lib.train(parts := tmp_path / "parts", "connectx", agent, num_steps=600, **options)
    lib.train(parts, resume=True, num_steps=1500, opponents=options["opponents"], jobs=1)
    assert column(parts, "against random") == column(whole, "against random")


def test_an_environment_draws_those_that_beat_it():
    pool = [agents.fighter(name) for name in ("paper", "scissors")]
    keys = {"episodeSteps": 2, "tieRewardThreshold": 1, "prefer_losses": True}
    environment, rewards = environments.make("rps", seed=0, opponents=pool, **keys), []
    for _ in range(1500):
        environment.reset()
        rewards.append(environment.step(0).reward)
    assert np.mean(np.less(rewards[-500:], 0)) == pytest.approx(1.05 / 1.1, abs=0.05)
