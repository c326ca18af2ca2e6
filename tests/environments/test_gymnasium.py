"""Gymnasium's environments, held against the bare library."""

import struct
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import mrl
from mrl import agents, environments, models, runs
from mrl.experiments import lib
from mrl.interfaces import actions
from mrl.runs import limits
from tests import outside, toys

ONE, SEEN = spaces.Box(0, 1, (1,)), np.zeros(1, np.float32)
BUILT_IN = [
    name
    for name, spec in gymnasium.registry.items()
    if any(family in str(spec.entry_point) for family in ("classic_control", "toy_text"))
]
NESTED = spaces.Dict(b=spaces.Discrete(2, start=5), a=spaces.Tuple([spaces.MultiBinary(2)]))


def test_all_of_both_families_are_compared():
    assert len(BUILT_IN) >= 12


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::UserWarning")
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_step_is_the_librarys(name):
    ours, theirs = environments.make(f"gymnasium:{name}", seed=0, masks=False), gymnasium.make(name)
    theirs.action_space.seed(0)
    timestep = None
    for _ in range(1100):
        if timestep is None or timestep.last():
            timestep = ours.reset()
            seed = ours._environment.unwrapped.np_random_seed
            toys.assert_same(timestep.observation, theirs.reset(seed=seed)[0])
        action = theirs.action_space.sample()
        timestep, (seen, reward, terminated, truncated, _) = ours.step(action), theirs.step(action)
        toys.assert_same(timestep.observation, seen)
        assert (timestep.reward, timestep.discount) == (reward, not terminated)
        assert timestep.last() == (terminated or truncated)


def random_space(rng, depth=0):
    kind = rng.integers(3 if depth > 1 else 5)
    if kind == 0:
        return spaces.Discrete(rng.integers(1, 4), start=rng.integers(-2, 3))
    if kind == 1:
        return spaces.MultiDiscrete(rng.integers(1, 3, 2), start=rng.integers(-2, 3, 2))
    if kind == 2:
        return spaces.MultiBinary(int(rng.integers(1, 3)))
    parts = [random_space(rng, depth + 1) for _ in range(rng.integers(1, 3))]
    return spaces.Tuple(parts) if kind == 3 else spaces.Dict(list(zip("za", parts)))


def random_mask(space, rng):
    if isinstance(space, spaces.Discrete):
        return rng.integers(2, size=space.n, dtype=np.int8)
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(rng.integers(2, size=n, dtype=np.int8) for n in space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return rng.integers(3, size=space.shape, dtype=np.int8)
    if isinstance(space, spaces.Tuple):
        return tuple(random_mask(part, rng) for part in space)
    return {key: random_mask(part, rng) for key, part in space.items()}


@pytest.mark.parametrize("seed", range(40))
def test_a_mask_allows_just_what_the_space_would_sample_under_it(seed):
    rng = np.random.default_rng(seed)
    space = random_space(rng)
    mask, _ = random_mask(space, rng), space.seed(seed)
    name = outside.script(space, space, space.sample(), {"action_mask": mask})
    environment = environments.make(name, masks=True)
    choices = actions.Choices(environment.action_spec())
    legal = np.flatnonzero(environment.reset().observation.legal_actions).tolist()
    sampled = {int(choices.number(space.sample(mask))) for _ in range(25 * len(legal))}
    assert sampled == set(legal)
    assert lib.evaluate(name, "random", num_episodes=3).illegal_moves == 0
    for action in outside.Script.played:
        assert space.contains(action) and choices.number(action) in sampled


@pytest.mark.parametrize("others", [{"observation": SEEN}, {"board": SEEN, "clock": SEEN}])
def test_a_mask_in_the_observation_is_obeyed_beside_any_keys(others):
    seen = spaces.Dict({"action_mask": spaces.MultiBinary(4), **dict.fromkeys(others, ONE)})
    given = {"action_mask": np.int8([0, 0, 1, 0]), **others}
    name = outside.script(seen, spaces.Discrete(4, start=-1), given)
    toys.assert_same(environments.make(name, masks=False).reset().observation, given)
    masked = environments.make(name).reset().observation
    toys.assert_same(masked.observation, others.get("observation", given))
    lib.evaluate(name, "random", num_episodes=5)
    assert set(outside.Script.played) == {1}


def test_a_function_sees_the_librarys_observation_and_its_masked_moves_are_counted():
    seen = []
    scores = lib.evaluate("gymnasium:Taxi-v3", lambda x: seen.append(x) or 5, num_episodes=1)
    assert (scores.mean_return, scores.illegal_moves) == (-2000, 200) and seen[0] in range(500)


@pytest.mark.parametrize(
    ("mask", "space", "message"),
    [
        (np.ones(3), spaces.Discrete(4), "expected 4 entries, got 3"),
        (np.array([0, -np.inf]), spaces.Discrete(2), "only 0 and 1"),
        (np.ones(50), spaces.MultiDiscrete([10] * 5), "10,000 combinations"),
    ],
)
def test_a_mask_that_cannot_be_obeyed_is_named(mask, space, message):
    with pytest.raises(mrl.UsageError, match=message):
        lib.evaluate(outside.script(ONE, space, SEEN, {"action_mask": mask}), "random")


@pytest.mark.parametrize("space", [spaces.Text(3), spaces.Sequence(ONE), spaces.Dict()])
def test_other_spaces_are_refused_by_name(space):
    with pytest.raises(mrl.UsageError, match=type(space).__name__):
        environments.make(outside.script(spaces.Tuple([space]), ONE, None))


@pytest.mark.parametrize(
    ("space", "given", "reward", "message"),
    [
        (spaces.Box(0, 9, (3, 2)), np.zeros((2, 3)), 0, r"shape \(2, 3\), where .* \(3, 2\)"),
        (spaces.Box(0, 255, (1,), np.uint8), [0.5], 0, "0.5, which its space's uint8"),
        (spaces.Box(0, 255, (1,), np.uint8), [300], 0, "300, which"),
        (spaces.Discrete(3), None, 0, "not numbers: None"),
        (spaces.Dict(a=ONE, b=ONE), {"a": SEEN}, 0, r"keys \['a', 'b'\]"),
        (spaces.Dict(a=spaces.Tuple([ONE])), {"a": (SEEN, SEEN)}, 0, r"observation\['a'\] of 2"),
        (ONE, [np.nan], 0, "NaN in its observation"),
        (ONE, SEEN, [1, 2], "reward that is not one number"),
        (ONE, SEEN, None, "reward that is not one number"),
        (ONE, SEEN, np.inf, "infinite reward"),
    ],
)
def test_what_does_not_fit_its_space_is_named(space, given, reward, message):
    environment = environments.make(outside.script(space, ONE, given, reward=reward))
    with pytest.raises(mrl.Error, match=f"Made-v0.*{message}"):
        environment.reset(), environment.step(SEEN)


def test_values_outside_a_box_pass_as_in_the_library():
    environment = environments.make(outside.script(ONE, ONE, [1.5], reward=np.ones(1)))
    with pytest.warns(UserWarning, match="observation of gymnasium:Made-v0 lies outside") as said:
        timesteps = environment.reset(), environment.step([1.25])
    assert len(said) == 1 and timesteps[1][1:] == (1, 1, 1.5) and outside.Script.played == [1.25]


@pytest.mark.parametrize("action", [{"a": ([0, 2],), "b": 5}, {"a": ([0, 1],), "b": 5.5}, 3])
def test_a_discrete_action_outside_its_space_is_refused(action):
    environment = environments.make(outside.script(ONE, NESTED, SEEN))
    environment.reset()
    with pytest.raises(mrl.IllegalMoveError):
        environment.step(action)


class Dice(gymnasium.Env):
    """Draws on spaces that belong to its class, and takes only a signed 32-bit seed."""

    observation_space, action_space = spaces.Discrete(1000), spaces.Discrete(1000)

    def reset(self, *, seed=None, options=None):
        struct.pack("i", seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.action_space.sample(), 0.0, False, False, {}


def test_seeds_fit_the_engine_and_reach_its_spaces_in_a_simulator_too():
    name, found = outside.gym(Dice), []
    for _ in range(2):
        environment = environments.make(name, seed=0, max_episode_steps=3)
        model, seen = models.Simulator(environment), []
        for _ in range(10):
            timestep = environment.reset()
            model.reset(timestep.observation)
            model.save_checkpoint()
            model.step(0), model.reset(), model.load_checkpoint()
            model.update(timestep, 0, after := environment.step(0))
            seen += [timestep.observation, after.observation]
        found.append(seen)
    assert found[0] == found[1] and len(set(seen)) > 15


@pytest.mark.parametrize("limit", [50, 300])
def test_max_episode_steps_lowers_and_raises_the_limit(limit):
    config = {"max_episode_steps": limit}
    scores = lib.evaluate(
        "gymnasium:MountainCar-v0", lambda _: 1, env_config=config, num_episodes=1
    )
    assert scores.mean_return == -limit


def test_an_endless_episode_is_cut_with_a_warning_unless_its_limit_was_chosen(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 40)
    with pytest.warns(UserWarning, match="max_episode_steps"):
        assert lib.evaluate("gymnasium:CliffWalking-v1", lambda _: 0)[:2] == (1, -40)
    environment = environments.make("gymnasium:CliffWalking-v1", max_episode_steps=60)
    with warnings.catch_warnings(action="error"):
        actor = agents.as_actor(lambda _: 0, environment)
        assert runs.evaluate(environment, actor, 2)[:2] == (2, -60)


def test_a_module_that_registers_is_imported_from_the_current_folder(mrl, tmp_path):
    (tmp_path / "my_tasks.py").write_text(
        "import gymnasium\n"
        "gymnasium.register('Mine-v0', 'gymnasium.envs.classic_control:CartPoleEnv',"
        " max_episode_steps=5)\n"
    )
    env = "--env=gymnasium:my_tasks:Mine-v0"
    flags = "--run_dir=run", "--num_episodes=1", "--eval_episodes=1"
    assert "5.000" in mrl("train", env, "--agent=dqn", *flags).stdout
    assert f"would import a module; give {env}" in mrl("train", "--resume", *flags).stderr
    assert "cannot import yours" in mrl("describe", "--env=gymnasium:yours:Mine-v0").stderr
