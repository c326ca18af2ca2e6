"""The real client libraries, against a stand-in player. `make test-long` sets the libraries up."""

import json
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import mrl
from mrl import environments, runs
from mrl.environments.adapters.unity import libraries
from mrl.experiments import lib
from tests import unity_player

pytestmark = pytest.mark.long
APIS = ["mlagents", "unityagents"]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def build(tmp_path):
    """Makes a stand-in, and afterwards checks that neither it nor a worker is left."""
    yield lambda **settings: unity_player.build(tmp_path, libraries.python(), **settings)
    notes = unity_player.launches(tmp_path / "Stand In.x86_64")
    pids, deadline = {note[key] for note in notes for key in ("pid", "parent")}, time.time() + 20
    while any(map(is_running, pids)):
        assert time.time() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(("api", "period"), [("mlagents", 1), ("mlagents", 3), ("unityagents", 1)])
def test_each_body_lives_one_episode(build, api, period):
    path = build(api=api, lives=[2, 3, 4], period=period)
    with environments.make(f"unity:{path}", seed=0) as environment:
        for _ in range(2):
            timestep, alive, discounts = environment.reset(), [], []
            while not timestep.last():
                seen, was_alive = timestep.observation.observation, timestep.observation.alive
                timestep = environment.step(seen + np.float32([[0.1], [0.0], [-0.2]]))
                np.testing.assert_allclose(
                    timestep.reward, was_alive * [-0.02, 0, -0.08], atol=1e-6
                )
                environment.reward_spec().validate(timestep.reward)
                alive.append(timestep.observation.alive.tolist())
                discounts.append(timestep.discount.tolist())
            assert alive == [[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]]
            assert discounts == [[1, 1, 1], [1, 1, 1], [1, 0, 1], [1, 0, 1]]
        worker = psutil.Process(unity_player.launches(path)[0]["parent"])
        listening = [c.laddr.ip for c in worker.net_connections() if c.status == "LISTEN"]
        assert listening and set(listening) <= {"127.0.0.1", "::ffff:127.0.0.1"}
    assert "-nographics" in unity_player.launches(path)[0]["arguments"]
    assert unity_player.launches(path)[1]["mode"] == (20 if api == "mlagents" else True)


@pytest.mark.parametrize(
    ("api", "branches", "mask"),
    [("mlagents", [3, 2], [1, 1, 1, 1, 0, 0]), ("unityagents", [2], [1, 1])],
)
def test_a_lone_agent_with_discrete_actions_is_a_plain_environment(build, api, branches, mask):
    path = build(api=api, lives=[6], branches=branches)
    with environments.make(f"unity:{path.parent}", watch=True) as environment:
        timestep = environment.reset()
        with pytest.raises(mrl.IllegalMoveError):
            environment.step(len(mask))
        for _ in range(6):
            assert timestep.observation.legal_actions.tolist() == mask
            sides = (timestep.observation.observation > 0)[: len(branches)]
            timestep = environment.step(np.ravel_multi_index(sides, branches))
            assert timestep.reward == 1
    assert timestep.last() and "-nographics" not in unity_player.launches(path)[0]["arguments"]
    assert unity_player.launches(path)[1]["mode"] == (1 if api == "mlagents" else False)


def test_ddpg_learns_through_the_adapter_and_plays_back(build, tmp_path, mrl):
    name = f"unity:{build(api='unityagents', lives=[10] * 8)}"
    settings = {"min_replay_size": 200, "discount": 0.0, "n_step": 1, "hidden_sizes": (32, 32)}
    settings |= {"learn_every": 10, "iterations_per_learn": 50, "batch_size": 64}
    options = {"num_steps": 400, "eval_every": 1000, "agent_config": settings}
    summary = lib.train(tmp_path / "run", name, "ddpg", **options)
    assert summary.test.mean_return > -0.3 and len(summary.train.body_returns) == 8  # Idle: -4.3.
    played = json.loads(mrl("play", f"--env={name}", "--fighter=run", "--json").stdout)
    assert played["mean_return"] > -0.3


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"die_at": 4}, r"exited with status 3 \(last output: the stand-in gives up\)"),
        ({"stall_at": 4}, "no answer within the timeout"),
    ],
)
def test_a_player_that_dies_or_stalls_is_reported(build, api, settings, message):
    environment = environments.make(f"unity:{build(api=api, **settings)}")
    environment._connection._timeout = 1 if "stall_at" in settings else 60
    with pytest.raises(mrl.Error, match=message):
        for _ in range(9):
            environment.step(np.zeros((3, 2)))


def test_a_player_that_never_connects_is_reported(build):
    with pytest.raises(mrl.Error, match=r"timeout of 2 s.*api=mlagents"):
        environments.make(f"unity:{build(stall_at=0)}", timeout=2)


def test_a_death_in_training_keeps_the_checkpoint(build, tmp_path):
    with pytest.raises(mrl.Error, match="exited with status 3"):
        lib.train(tmp_path / "run", f"unity:{build(die_at=40)}", "td3", eval_episodes=1)
    assert runs.RunFolder(tmp_path / "run").read_checkpoint("latest")["progress"]["test"]


def test_nothing_outlives_a_killed_trainer(build):
    path = build(stall_at=2)
    code = f"from mrl import environments as e; m = e.make('unity:{path}'); m.reset(); m.reset()"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while len(unity_player.launches(path)) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()


def test_mistakes_are_named_before_anything_starts(build, tmp_path, monkeypatch):
    path = build()
    with pytest.raises(mrl.UsageError, match="no Unity build at"):
        environments.make(f"unity:{tmp_path}/other")
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(mrl.UsageError, match="in use"),
    ):
        environments.make(f"unity:{path}", port=taken.getsockname()[1])
    with (
        monkeypatch.context() as patch,
        pytest.raises(mrl.UsageError, match="mrl setup --part=unity"),
    ):
        patch.setenv("MRL_UNITY_HOME", str(tmp_path / "none"))
        environments.make(f"unity:{path}")
    path.chmod(0o644)
    with pytest.raises(mrl.UsageError, match="not executable"):
        environments.make(f"unity:{path}")
    assert not unity_player.launches(path)


@pytest.mark.parametrize("camera", ["png", "floats"])
@pytest.mark.parametrize("package", ["2.3.0-exp.3", "3.0.0"])
def test_a_camera_has_its_channels_last_whatever_the_build(build, package, camera):
    path, pixels = build(package=package, camera=camera), np.arange(24).reshape(2, 4, 3)
    with environments.make(f"unity:{path}") as environment:
        for timestep in environment.reset(), environment.step(np.zeros((3, 2))):
            np.testing.assert_allclose(255 * timestep.observation.observation[1][0], pixels, 1e-5)
    with environments.make(f"unity:{path}", channels="as_sent") as environment:
        shape = environment.observation_spec().observation[1].shape[1:]
        assert shape == ((3, 2, 4) if package == "3.0.0" else (2, 4, 3))


@pytest.mark.parametrize(("api", "is_repeated"), [("unityagents", True), ("mlagents", False)])
def test_nothing_bootstraps_from_the_next_episode_of_an_old_build(build, api, is_repeated):
    with environments.make(f"unity:{build(api=api, lives=[2])}") as environment:
        _, before, last = environment.reset(), *map(environment.step, np.zeros((2, 2)))
    assert last.last() and last.discount == 1
    assert np.array_equal(last.observation, before.observation) == is_repeated
