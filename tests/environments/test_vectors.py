"""A vector's copies play exactly what single environments and Gymnasium's own vectors play."""

import gymnasium
import numpy as np
import pytest
import tree

import mrl
from mrl import agents, environments
from mrl.environments.batch import rows_of
from mrl.environments.vectors import making


def legal_actions(timestep, rng, slips=0.0):
    masks = timestep.observation.legal_actions
    return (rng.random(masks.shape) * (masks + (rng.random(masks.shape) < slips))).argmax(-1)


def assert_same_step(found, expected):
    assert found.step_type == expected.step_type
    tree.map_structure(np.testing.assert_array_equal, found.observation, expected.observation)
    np.testing.assert_allclose(found.reward, 0 if expected.first() else expected.reward, 1e-6)
    np.testing.assert_array_equal(found.discount, 1 if expected.first() else expected.discount)


@pytest.mark.parametrize(
    ("name", "opponents", "config"),
    [
        ("connectx", ["random", "negamax:depth=1"], {"switch_seats": 0.5, "step_reward": 0.1}),
        ("connectx", ["random"], {"max_episode_steps": 4, "loss_reward": -3.0}),
        ("connectx", ["random"], {"illegal": "penalty"}),
        ("tictactoe", None, {}),
        ("hungry_geese", ["random", "flood_fill"], {"switch_seats": 0.75}),
        ("hungry_geese", ["random"], {"reward": "rank"}),
        ("rps", ["ensemble", "random"], {"episodeSteps": 6, "opponent_weights": (3, 1)}),
        ("pig", ["random"], {"switch_seats": 1.0}),
        ("kuhn", None, {}),
    ],
)
def test_each_copy_plays_the_episodes_of_a_single_environment(name, opponents, config, example):
    example("pig"), example("kuhn")
    vector = environments.make_vector(name, 5, seed=3, opponents=opponents, **config)
    singles = [
        environments.make(name, seed=seed, opponents=opponents, **config)
        for seed in making.copy_seeds(3, 5).tolist()
    ]
    rng, timestep, ends = np.random.default_rng(0), vector.reset(), 0
    expected = [each.reset() for each in singles]
    while ends < 12:
        tree.map_structure(
            lambda x, y: x.validate(y), vector.observation_spec(), timestep.observation
        )
        vector.reward_spec().validate(timestep.reward)
        for copy in range(5):
            assert_same_step(rows_of(timestep, copy), expected[copy])
        actions = legal_actions(timestep, rng, slips=0.1)
        timestep, expected = (
            vector.step(actions),
            list(map(type(singles[0]).step, singles, actions)),
        )
        ends += timestep.last().sum()


def test_a_game_that_ends_before_the_seat_s_first_move_still_pays():
    vector = environments.make_vector(
        "connectx", 3, seed=0, opponents=[lambda _: 99], switch_seats=1.0, win_reward=5.0
    )
    assert vector.reset().observation.legal_actions.all()
    last = vector.step(np.zeros(3, int))
    assert last.last().all() and last.reward.tolist() == [5] * 3


def test_python_environments_keep_their_final_observations():
    vector = environments.make_vector("gymnasium:CartPole-v1", num_envs=2, seed=0)
    single = environments.make("gymnasium:CartPole-v1", seed=0)
    assert_same_step(rows_of(vector.reset(), 0), single.reset())
    steps = [(vector.step([1, 0]), single.step(1)) for _ in range(25)]
    for found, expected in steps:
        assert_same_step(rows_of(found, 0), expected)
    assert sum(expected.last() for _, expected in steps) == 2


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_gymnasium_vector_gives_its_own_steps(mode):
    def make():
        return gymnasium.make_vec("CartPole-v1", 3, mode, max_episode_steps=12)

    vector, theirs = environments.make_vector(ours := make(), seed=0), make()
    seeds, reset = [], ours.reset
    ours.reset = lambda seed: seeds.append(seed) or reset(seed=seed)
    timestep, rng, ends = vector.reset(), np.random.default_rng(0), set()
    np.testing.assert_array_equal(timestep.observation, theirs.reset(seed=seeds[-1])[0])
    for _ in range(40):
        actions, was_last = np.array([1, *rng.integers(2, size=2)]), timestep.last()
        timestep = vector.step(actions)
        seen, rewards, terminated, truncated, _ = theirs.step(actions)
        np.testing.assert_array_equal(timestep.observation, seen)
        np.testing.assert_array_equal(timestep.first(), was_last)
        np.testing.assert_array_equal(timestep.last(), terminated | truncated)
        np.testing.assert_array_equal([timestep.reward, timestep.discount], [rewards, ~terminated])
        ends |= {*timestep.discount[timestep.last()]}
    assert ends == {0, 1}


def test_a_gymnasium_vector_s_masks_are_kept():
    vector = environments.make_vector(theirs := gymnasium.make_vec("Taxi-v3", 2), seed=0)
    seen = vector.reset().observation
    taxi = theirs.envs[0].unwrapped
    np.testing.assert_array_equal(seen.legal_actions, list(map(taxi.action_mask, seen.observation)))


def an_actor():
    return agents.as_actor("random", environments.make("connectx", opponents="random"))


def same_step_vector():
    mode = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}
    return gymnasium.make_vec("CartPole-v1", 2, "sync", mode)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda make: make("connectx", 0), "num_envs"),
        (lambda make: make("connectx"), "num_envs is None"),
        (lambda make: make("connectx", 2, opponents=["rondom"]), "random"),
        (lambda make: make(gymnasium.make("CartPole-v1"), 2), "give a function"),
        (lambda make: make(gymnasium.make_vec("CartPole-v1", 3), 2), "has 3 copies"),
        (lambda make: make(gymnasium.make_vec("CartPole-v1", 3), frame_stack=2), "frame_stack"),
        (lambda make: make("connectx", 2, opponents=an_actor()), "one game at a time"),
        (lambda make: make(same_step_vector()), "NEXT_STEP"),
        (lambda make: stepped(make("connectx", 2, opponents="random"), [1]), r"shape \(2,\)"),
        (lambda make: stepped(make("connectx", 2, opponents="random"), [1.5, 0]), "float64"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(mrl.UsageError, match=message):
        call(environments.make_vector)


def stepped(vector, actions):
    vector.reset()
    vector.step(actions)


def test_a_stateless_opponent_moves_in_all_games_at_once(monkeypatch):
    sizes, random = [], type(agents.fighter("random"))
    act = random.act
    monkeypatch.setattr(random, "act", lambda self, x: sizes.append(len(x)) or act(self, x))
    stepped(environments.make_vector("connectx", 50, opponents=["random"]), np.zeros(50, int))
    assert sizes == [50]


@pytest.mark.parametrize("name", ["hungry_geese", "gymnasium:CartPole-v1"])
def test_a_vector_can_start_at_a_later_episode(name):
    single = environments.make(name, seed=3)
    third = [single.reset() for _ in range(3)][-1]
    timestep = environments.make_vector(name, 2, seed=3, first_episode=2).reset()
    first_copy = rows_of(timestep.observation, 0)
    tree.map_structure(np.testing.assert_array_equal, first_copy, third.observation)
