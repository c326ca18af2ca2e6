import json

import numpy as np
import pytest
from scipy import integrate

import mrl
from mrl import agents, environments, runs
from mrl.environments.reacher import physics
from mrl.experiments import lib


def textbook(_, state, torques):
    """The planar double pendulum in angles, from its Lagrangian, with unit masses and lengths."""
    (a, b), rates = state[:2], state[2:]
    inertia = [[2, np.cos(a - b)], [np.cos(a - b), 1]]
    forces = np.sin(a - b) * np.array([-(rates[1] ** 2), rates[0] ** 2])
    forces += [torques[0] - torques[1], torques[1]] - physics.GRAVITY * np.sin([a, b]) * [2, 1]
    return [*rates, *np.linalg.solve(inertia, forces - physics.DRAG * (inertia @ rates))]


@pytest.mark.parametrize("seed", range(4))
def test_in_a_plane_it_is_the_textbook_double_pendulum(seed):
    environment = environments.make("reacher", arms=2)
    environment.reset()
    shoulder, elbow = np.random.default_rng(seed).uniform(-0.4, 0.4, 2)
    for _ in range(20):
        timestep = environment.step([[0, shoulder, 0, elbow], [-shoulder, 0, -elbow, 0]])
    torques = shoulder * physics.SHOULDER_TORQUE, elbow * physics.ELBOW_TORQUE
    angles = integrate.solve_ivp(textbook, (0, 1), np.zeros(4), args=(torques,), rtol=1e-8).y[
        :2, -1
    ]
    across, down = np.sin(angles).sum(), -np.cos(angles).sum()
    hands = timestep.observation.observation[:, 6:9]
    np.testing.assert_allclose(hands, [[across, down, 0], [0, down, across]], atol=0.02)


def test_the_reward_is_for_the_hand_in_the_target_and_the_rods_keep_their_length():
    environment, rng = environments.make("reacher", seed=0, arms=50), np.random.default_rng(0)
    timestep, paid, steps = environment.reset(), 0, 0
    while not timestep.last():
        timestep, steps = environment.step(rng.uniform(-1, 1, (50, 4))), steps + 1
        vectors = timestep.observation.observation.reshape(50, 11, 3)
        np.testing.assert_allclose(np.linalg.norm(vectors[:, :2], axis=2), 1, atol=1e-5)
        inside = np.linalg.norm(vectors[:, 7] - vectors[:, 2], axis=1) <= 0.3
        np.testing.assert_allclose(timestep.reward, 0.04 * inside)
        paid += inside.sum()
    assert steps == 1000 and 20 < paid < 3 / 0.04 * 50 and timestep.discount.all()


def test_an_episode_is_saved_verified_and_drawn(mrl, tmp_path):
    config = {"arms": 30, "steps": 200}
    scores = lib.evaluate(
        "reacher", "random", num_episodes=1, env_config=config, out=tmp_path / "e.json"
    )
    shown = json.loads(mrl("replay", "--file=e.json", "--verify", "--html=e.html", "--json").stdout)
    assert shown["mismatches"] == 0 and scores.mean_return > 0
    np.testing.assert_allclose(shown["rewards"], scores.body_returns, atol=1e-4)
    content = json.loads((tmp_path / "e.json").read_text())
    content["hits"][4][2] ^= 1
    (tmp_path / "e.json").write_text(json.dumps(content))
    assert "step 5 differs: arm 2" in mrl("replay", "--file=e.json", "--verify").stdout


def test_describe_shows_the_bodies(mrl):
    facts = json.loads(mrl("describe", "--env=reacher", "--json").stdout)
    assert facts["environment"]["bodies"] == 20 and "ddpg" in facts["environment"]["agents"]
    assert facts["specs of one seat"]["observations.observation"] == "float32 [20, 33]"
    assert len(facts["start, as the first body sees it"].strip("[]").split()) == 33


def test_bad_actions_and_settings_are_refused():
    environment = environments.make("reacher", max_episode_steps=3)
    assert runs.evaluate(environment, agents.as_actor(agents.fighter("random"), environment), 1)
    environment.reset()
    for action in np.zeros(4), np.full((20, 4), np.nan):
        with pytest.raises(mrl.IllegalMoveError, match=r"shape \(20, 4\)"):
            environment.step(action)
    with pytest.raises(mrl.UsageError, match="did you mean 'arms'"):
        environments.make("reacher", arm=1)
