"""Masks, teams, bytes, statistics and tuples are taken as the environment has them."""

import acme
import gymnasium
import numpy as np
import pytest
import sonnet as snt
from dm_env import specs
from gymnasium import spaces

import mrl
from mrl import agents, environments, runs
from mrl.agents.generalist import history
from mrl.experiments import lib
from mrl.experiments.lib import seats
from mrl.inference import frozen
from mrl.learning import bound
from mrl.networks import encoding
from tests import outside

ONE, SEEN = spaces.Box(0, 1, (1,)), np.zeros(1, np.float32)


class Guarded(outside.Script):
    """Allows the last two of four actions, from a step on, and says so in one of three ways."""

    def __init__(self, way, first_step=0):
        super().__init__(ONE, spaces.Discrete(4), SEEN, length=5)
        self.way, self.first_step, self.resets = way, first_step, 0
        if way == "method":
            self.action_masks = lambda: [False, False, True, True]

    def reset(self, **options):
        self.resets += 1
        return super().reset(**options)[0], self.mask()

    def step(self, action):
        return *super().step(action)[:4], self.mask()

    def mask(self):
        is_given = self.way == "info" and self.time >= self.first_step
        return {"action_mask": np.int8([0, 0, 1, 1])} if is_given else {}


@pytest.mark.parametrize("way", ["info", "method"])
def test_a_learner_obeys_masks_by_default(way):
    environment = environments.make(outside.gym(lambda: Guarded(way)), seed=0)
    network = snt.Sequential([snt.Flatten(), snt.Linear(4)])
    agent = agents.DQN(acme.make_environment_spec(environment), network, epsilon=1.0, seed=0)
    acme.EnvironmentLoop(environment, agent, logger=acme.utils.loggers.NoOpLogger()).run(8)
    assert set(outside.Script.played) == {2, 3}


def test_looking_for_a_mask_costs_no_episode():
    environment = environments.make(engine := Guarded("info"), seed=0)
    environment.reset()
    assert engine.resets == 1


def test_a_mask_that_comes_late_is_never_ignored_unasked():
    name = outside.gym(lambda: Guarded("info", first_step=2))
    with pytest.raises(mrl.UsageError, match="masks=True"):
        lib.evaluate(name, "random", num_episodes=1)
    assert lib.evaluate(name, "random", env_config={"masks": True}).illegal_moves == 0


def test_a_team_is_declared_or_known_and_never_inferred(monkeypatch):
    name = outside.zoo({"a": (0, 3, False), "b": (0, 3, False)})  # Both are always paid alike.
    with pytest.raises(mrl.UsageError, match=r"team=True.*is_cooperative"):
        seats.SeatFactory(name)
    for declared in True, False:
        monkeypatch.setitem(outside.Lives.metadata, "is_cooperative", declared)
        assert seats.SeatFactory(name).config.get("team", False) == declared
    assert seats.SeatFactory("pettingzoo:simple_spread_v4").config["team"]
    assert seats.SeatFactory("pettingzoo:simple_tag_v4").opponents == ["random"]


@pytest.mark.parametrize("shape", [(7, 7, 3), (19, 19), (128,)])
def test_small_codes_stay_apart_and_pixels_are_only_scaled(shape):
    spec, rng = specs.BoundedArray(shape, np.uint8, 0, 255), np.random.default_rng(0)
    codes, pixels = (rng.integers(top, size=shape, dtype=np.uint8) for top in (11, 256))
    codes.flat[:9] = 255  # Such as walls.
    rows = encoding.Expanded(spec)
    expected = np.array([codes / np.where(codes < 255, -4, 255), pixels / 255]).reshape(2, -1)
    np.testing.assert_allclose(rows.encode_batch([codes, pixels]), expected, rtol=1e-6)
    for each in codes, pixels:
        np.testing.assert_array_equal(rows.decode(rows.encode(each)), each)
    network = bound.BoundNetwork(snt.Flatten(), plain := encoding.Encoding(spec), {"x": None})
    assert not frozen.foreign_operations(network.graph())
    for found in network.predict, network:
        np.testing.assert_allclose(
            found(plain.encode_batch([codes, pixels]))["x"], expected, atol=1e-5
        )


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("part", [spaces.Discrete(3), spaces.Box(0, 2, (2,))])
def test_a_tuple_of_equal_parts_is_not_taken_for_a_batch(count, part):
    space = spaces.Tuple([part] * count)
    environment = environments.make(outside.script(space, spaces.Discrete(2), space.sample()))
    rows = encoding.Encoding(environment.observation_spec())
    network = bound.BoundNetwork(snt.Sequential([snt.Flatten(), snt.Linear(2)]), rows, {"x": 2})
    batch = rows.encode_batch([space.sample() for _ in range(5)])
    alone = [network.predict(row[None])["x"][0] for row in batch]
    np.testing.assert_allclose(network.predict(batch)["x"], alone, atol=1e-6)


class Thermometer(gymnasium.Env):
    """Shows a temperature of 300 ± 20, and pays for saying whether it is above 300."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.heat = np.float32(self.np_random.normal(300, 20, 1))
        return self.heat, {}

    def step(self, action):
        return self.heat, float(action == (self.heat[0] > 300)), True, False, {}


@pytest.mark.parametrize(
    ("agent", "settings"), [("dqn", {}), ("ppo", {"steps_per_batch": 256, "batch_size": 32})]
)
def test_a_run_keeps_the_statistics_of_a_normalising_wrapper(tmp_path, agent, settings):
    environments.register("hot")(lambda: gymnasium.wrappers.NormalizeObservation(Thermometer()))
    options = {"agent_config": settings, "eval_every": 10**6, "eval_episodes": 1, "jobs": 1}
    lib.train(tmp_path, "hot", agent, num_steps=700, **options)
    steps = lib.train(tmp_path, resume=True, num_steps=1500, jobs=1).steps
    (sums,) = runs.RunFolder(tmp_path).read_checkpoint("final")["statistics"].values()
    count, mean, square = sums[0, 0], *(sums[1:, 0] / sums[0, 0])
    # An episode shows its one number twice, and each copy may have begun another.
    assert count == pytest.approx(2 * steps, abs=16)
    assert (mean, np.sqrt(square - mean**2)) == pytest.approx((300, 20), abs=2)
    fighter = f"{tmp_path}:checkpoint=final"
    firsts = [lib.evaluate("hot", fighter, num_episodes=1, seed=n).mean_return for n in range(30)]
    assert np.mean(firsts) > 0.85
    environment = environments.make("hot", seed=0)
    runs.evaluate(environment, agents.as_actor(agents.fighter(fighter), environment), 20)
    np.testing.assert_allclose(*environment.statistics().values(), sums)


def test_a_search_plans_behind_normalising_wrappers_and_is_scored_in_plain_rewards(tmp_path):
    wrappers = gymnasium.wrappers
    environments.register("hot")(
        lambda: wrappers.NormalizeReward(wrappers.NormalizeObservation(Thermometer()))
    )
    summary = lib.train(tmp_path, "hot", "mcts", num_steps=20, eval_episodes=5)
    assert summary.test.mean_return == pytest.approx(1) and summary.test.oracle


@pytest.mark.parametrize("unit", [0.001, 0.1, 1, 500])
def test_the_generalist_tells_the_cells_of_a_wide_observation_apart_in_any_unit(unit):
    seen, rows = history.HistoryFeatures(100, 2), []
    for observation in np.eye(100, dtype=np.float32)[:10] * unit:
        seen.perceive(observation, -1)
        rows.append(seen.features[0].copy())
    seen.calibrate(np.array(rows), slice(0))
    cells = set()
    for observation in np.eye(100, dtype=np.float32) * unit:
        seen.perceive(observation, -1)
        cells.add(seen.cell)
    assert len(cells) == 100 and 0.5 < seen.features.max() < 2
