"""Agents on categories, pictures, compound actions, masks and numbers that are none."""

import acme
import dm_env
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs
from gymnasium import spaces

import mrl
from mrl import agents, environments, interfaces, models, networks, replay, runs
from mrl.experiments import lib
from mrl.inference import frozen
from mrl.learning import bound
from mrl.networks import encoding
from mrl.runs import limits
from tests import outside, toys

ONE, SEEN = spaces.Box(0, 1, (1,)), np.zeros(1, np.float32)
QUICK = {"eval_every": 10**6, "eval_episodes": 2, "jobs": 1}
TEAM = {"steps_per_batch": 32, "batches": 1}
IDLE = {  # Settings under which an agent explores, and makes no update that must be compiled.
    "dqn": {"min_replay_size": 10**6},
    "boot_dqn": {"min_replay_size": 10**6},
    "recurrent_dqn": {"min_replay_size": 10**6},
    "qmix": TEAM | {"min_replay_size": 10**6},
}
MIXED = spaces.Dict(
    cell=spaces.Discrete(3, start=-1),
    cards=spaces.MultiDiscrete([2, 4], start=[1, 0]),
    rest=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(-9, 9, (2,), np.int32)]),
)


class Witness(snt.Module):
    def __call__(self, inputs):
        return tf.concat([snt.flatten(tf.cast(x, tf.float32)) for x in tf.nest.flatten(inputs)], 1)


def test_a_network_sees_categories_as_gymnasium_flattens_them():
    MIXED.seed(0)
    spec = environments.make(outside.script(MIXED, ONE, None)).observation_spec()
    network, wide = (
        bound.BoundNetwork(Witness(), encoding.Encoding(spec), {"x": 13}),
        encoding.Expanded(spec),
    )
    assert not frozen.foreign_operations(network.graph())
    for seen in (MIXED.sample() for _ in range(20)):
        expected = np.concatenate([spaces.flatten(MIXED[k], seen[k]) for k in sorted(seen)])
        row = network.encoding.encode(seen)[None]
        for found in network.predict(row)["x"][0], network(row)["x"][0], wide.encode(seen):
            np.testing.assert_array_equal(found, expected)
        toys.assert_same(wide.decode(wide.encode(seen)), seen)


@pytest.mark.parametrize(
    ("spec", "top"),
    [
        (specs.BoundedArray((32, 32, 3), np.uint8, 0, 255), 7 / 255),
        (specs.BoundedArray((4, 4, 3), np.uint8, 0, 255), -7 / 4),
        (specs.Array((32, 32), np.uint8), 7 / 255),
        (specs.Array((6, 7), np.uint8), 7),
        (specs.BoundedArray((16, 16), np.uint8, 0, 9), 7),
        (specs.BoundedArray((16, 16), np.float32, 0, 255), 7),
    ],
)
def test_only_the_bytes_of_a_picture_are_scaled(spec, top):
    network = bound.BoundNetwork(Witness(), encoding.Encoding(spec), {"x": np.prod(spec.shape)})
    seen = np.full(spec.shape, 7, spec.dtype)
    np.testing.assert_allclose(
        network.predict(network.encoding.encode_batch([seen]))["x"], top, 1e-6
    )
    np.testing.assert_allclose(encoding.Expanded(spec).encode(seen), top, 1e-6)


@pytest.mark.parametrize(
    "first", [lambda: snt.Embed(5, 3), lambda: lambda x: tf.one_hot(tf.cast(x, tf.int32), 5)]
)
def test_a_module_that_declares_raw_inputs_gets_the_numbers_of_categories(first):
    module = snt.Sequential([first(), snt.Linear(2)])
    module.raw_inputs = True
    network = bound.BoundNetwork(module, encoding.Encoding(specs.DiscreteArray(5)), {"x": 2})
    np.testing.assert_allclose(
        network.predict(np.float32([[3]]))["x"], module(tf.constant([3])), 1e-5
    )


def test_categories_stay_so_in_frames_and_teams_and_too_many_are_refused():
    stacked = environments.make("gymnasium:FrozenLake-v1", frame_stack=2, single_precision=True)
    team = environments.make("pettingzoo:rps_v2", team=True)
    assert encoding.Expanded(stacked.observation_spec()).size == 32
    assert (
        encoding.Expanded(interfaces.Seating.of(team).team_spec.body_spec.observations).size
        == 4 + 3 + 1
    )
    with pytest.raises(mrl.UsageError, match="1,000,000,000 categories"):
        encoding.Encoding(specs.DiscreteArray(10**9))


@pytest.mark.parametrize(
    ("agent", "shown", "steps"),
    [
        ("dqn", "discrete", 2000),
        pytest.param("mappo", "picture", 4000, marks=pytest.mark.long),
        pytest.param("boot_dqn", "discrete", 1500, marks=pytest.mark.long),
    ],
)
def test_a_table_of_answers_is_learned_and_its_run_plays_it(tmp_path, agent, shown, steps):
    config = {"mappo": {"steps_per_batch": 128, "learning_rate": 3e-3}}.get(agent, {})
    options = {"env_config": {"shown": shown}, "agent_config": config, **QUICK}
    lib.train(tmp_path, "gymnasium:Quiz-v0", agent, num_steps=steps, **options)
    fighter = f"{tmp_path}:checkpoint=final"
    assert lib.evaluate("gymnasium:Quiz-v0", fighter, env_config={"shown": shown}).mean_return >= 1


COMPOUND = spaces.Dict(turn=spaces.Discrete(3, start=-1), keys=spaces.MultiDiscrete([2, 2]))
MASK = {"turn": np.int8([1, 0, 1]), "keys": (np.int8([0, 1]), np.int8([1, 1]))}


@pytest.mark.parametrize(
    ("agent", "config", "steps"),
    [
        *((agent, config, 60) for agent, config in IDLE.items()),
        ("mcts", {"num_simulations": 8}, 9),
        ("mcts", {"num_simulations": 8, "simulator": False}, 9),
        pytest.param("mappo", TEAM, 60, marks=pytest.mark.long),
    ],
)
def test_every_agent_takes_compound_actions_and_obeys_their_masks(tmp_path, agent, config, steps):
    name = outside.script(spaces.Discrete(2), COMPOUND, 1, {"action_mask": MASK})
    lib.train(tmp_path, name, agent, agent_config=config, num_steps=steps, **QUICK)
    environment = environments.make(name)  # A run gets its masks even where they are not shown.
    runs.evaluate(environment, agents.as_actor(agents.fighter(tmp_path), environment), 1)
    played = {tuple(outside.flat(action)) for action in outside.Script.played}
    assert len(played) > 1 and played <= {(1, key, turn) for key in (0, 1) for turn in (-1, 1)}


def test_dqn_learns_the_best_compound_action(tmp_path):
    name = outside.script(ONE, COMPOUND, SEEN, best=[1, 0, -1], length=1)
    assert lib.train(tmp_path, name, "dqn", num_steps=600, **QUICK).test.mean_return == 1


def test_ddpg_acts_in_nested_boxes_on_categories(tmp_path):
    space = spaces.Tuple([spaces.Box(2, 3, (2,)), spaces.Dict(x=spaces.Box(-5, -4, (1, 1)))])
    lib.train(tmp_path, outside.script(MIXED, space, MIXED.sample()), "td3", num_steps=9, **QUICK)
    assert len(outside.Script.played) > 9 and all(map(space.contains, outside.Script.played))


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max, 1e30])
def test_bounds_too_large_to_scale_to_are_refused(tmp_path, bound):
    name = outside.script(ONE, spaces.Box(-bound, bound, (1,)), SEEN)
    with pytest.raises(mrl.UsageError, match="finite bounds"):
        lib.train(tmp_path, name, "ddpg")


def test_a_search_gives_a_model_actions_of_its_specs_type():
    class Strict(toys.Chain):
        def step(self, action):
            return super().step(self.action_spec().validate(action))

    environment = Strict()
    network = snt.Sequential([snt.Linear(4), networks.PolicyValueHead(2)])
    spec, model = acme.make_environment_spec(environment), models.Simulator(environment)
    agent = agents.MCTS(network, model, snt.optimizers.Adam(), 1, 1.0, 100, 20, spec, 4, seed=0)
    assert toys.loop(environment, agent).run_episode()["episode_return"] == 3


@pytest.mark.parametrize(
    ("agent", "config"), [("dqn", IDLE["dqn"]), ("qmix", IDLE["qmix"]), ("mcts", {})]
)
def test_an_endless_episode_ends_with_the_budget(tmp_path, monkeypatch, agent, config):
    monkeypatch.setattr(limits, "MAX_STEPS", 4)
    name = outside.script(ONE, spaces.Discrete(2), SEEN, reward=1, length=None)
    with pytest.warns(UserWarning, match="cut short"):
        summary = lib.train(tmp_path, name, agent, agent_config=config, num_steps=8, **QUICK)
    assert (summary.steps, summary.test.mean_return) == (config.get("steps_per_batch", 8), 4)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("place", range(4))
def test_nothing_but_numbers_enters_a_replay(place, bad):
    store = replay.Replay(9, 1, seed=0, action_size=1)
    store.add_first(SEEN)
    before, step = store.save(), [np.zeros(1), 0.0, 1.0, np.zeros(1)]
    step[place] += bad
    with pytest.raises(mrl.NumericsError, match=["action", "reward", "discount", "obs"][place]):
        store.add(*step)
    np.testing.assert_equal(store.save(), before)


def test_a_last_observation_of_nan_is_stopped_for_a_team_too():
    class Spoiled(toys.Chain):
        def step(self, action):
            timestep = super().step(action)
            return dm_env.termination(0.0, self.observe() * np.nan) if timestep.last() else timestep

    agent = agents.QMIX(Spoiled(), seed=0, steps_per_batch=1)
    with pytest.raises(mrl.NumericsError, match="observation"):
        toys.loop(Spoiled(), agent).run_episode()
