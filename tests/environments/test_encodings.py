"""Learning in one of Kaggle's games through a user's encoding."""

import json

import kaggle_environments
import numpy as np
import pytest

import mrl
from mrl import agents, environments
from mrl.agents.ppo import advantages
from mrl.agents.rollouts import entries as entries_lib
from mrl.experiments import lib

SHORT = {"episodeSteps": 40}
PLUGIN = """
from mrl.environments import KaggleEncoding, register

@register("signs")
class Signs(KaggleEncoding):
    game, num_actions = "rps", 3

    def __init__(self, shift=0):
        self.shift = shift

    def observe(self, observation, configuration):
        return [observation.get("lastOpponentAction") == sign for sign in range(3)]

    def decode(self, choice, observation, configuration):
        return (choice + self.shift) % 3
"""


def test_choices_are_the_moves_that_kaggle_s_engine_is_given(example):
    example("planet_encoding")
    other, rng = agents.fighter("kaggle:nearest_enemy"), np.random.default_rng(0)
    environment = environments.make("planet_units", seed=0, opponents=other, randomSeed=5, **SHORT)
    timestep, rewards = environment.reset(), []
    while not timestep.last():
        environment.observation_spec().observation.validate(timestep.observation.observation)
        masks = timestep.observation.legal_actions
        timestep = environment.step((masks * rng.random(masks.shape)).argmax(1))
        rewards.append(timestep.reward)
    moves = iter([step[0]["action"] for step in environment.episode().steps[1:]])
    real = kaggle_environments.make("planet_wars", SHORT | {"seed": 5})
    last = real.run([lambda _: next(moves), "nearest_enemy"])[-1]
    assert (
        environment.episode().steps[-1][0]["observation"]["planets"] == last[0].observation.planets
    )
    assert (
        sum(rewards) == pytest.approx(last[0].reward, abs=1e-5) and np.count_nonzero(rewards) > 20
    )
    assert lib.check("planet_units", env_config=SHORT, num_episodes=1) == []


def test_pooled_units_share_the_team_s_return():
    steps, slots = np.array([0, 0, 1, 1, 1, 2]), np.array([0, 1, 0, 1, 2, 0])
    rewards, zeros = np.float32([1, 1, 2, 2, 2, 0]), np.zeros(6)
    parents = np.array([-1, -1, 0, -1, -1, 2])
    entries = entries_lib.Entries(
        *(zeros, steps, slots, parents, steps < 2, zeros, zeros),
        *(rewards, np.float32(steps == 0), zeros, zeros),
    )
    assignment = advantages.CreditAssignment(0.5, 3, is_pooled=True)
    found, values = assignment.advantages(entries, np.array([1.0, 3, 0, 0, 3, 9]), 1.0)
    assert values[:5].tolist() == [2, 2, 1, 1, 1] and (found + values)[:5].tolist() == [2] * 5


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"observe": lambda self, seen, _: [0] * (seen.step + 1)}, r"shape \(1,\); it gave \(2,\)"),
        ({"legal": lambda *_: [1, 1]}, r"must give \(3,\) flags"),
        ({"max_units": 1, "observe": lambda *_: [[0], [0]]}, "2 units, and its max_units is 1"),
        ({"decode": lambda *_: 1 / 0}, "failed .ZeroDivisionError"),
    ],
)
def test_a_faulty_encoding_is_named(members, message):
    sound = {"game": "rps", "num_actions": 3, "observe": lambda *_: [0], "decode": lambda *_: 0}
    environments.register("mine")(type("Mine", (environments.KaggleEncoding,), sound | members))
    with pytest.raises(mrl.Error, match=message):
        lib.evaluate("mine", "random", num_episodes=1, env_config=SHORT)


def test_random_play_obeys_each_unit_s_mask():
    chosen = set()
    members = {
        "game": "rps",
        "num_actions": 4,
        "max_units": 3,
        "observe": lambda *_: [[0], [1]],
        "legal": lambda *_: [[0, 1, 1, 0], [0, 0, 0, 1]],
        "decode": lambda self, choices, *_: chosen.add(tuple(choices)) or 0,
    }
    environments.register("mine")(type("Mine", (environments.KaggleEncoding,), members))
    lib.evaluate("mine", "random", num_episodes=1, env_config=SHORT)
    assert chosen == {(1, 3), (2, 3)}


@pytest.mark.long
def test_one_body_imitates_files_and_is_exported_with_its_keywords(mrl, tmp_path):
    (tmp_path / "signs.py").write_text(PLUGIN)
    pair = ["kaggle:reactionary", "random"]
    lib.battle("rps", pair, 10, env_config=SHORT, out_dir=tmp_path / "o")
    flags = (
        "--env=signs",
        "--env_config=shift=1",
        "--env_config=episodeSteps=40",
        "--plugin=signs.py",
    )
    source = "--episodes=o/games", f"--team={pair[0]}", "--num_steps=3000", "--eval_episodes=1"
    done = mrl("imitate", *flags, *source, "--agent=dqn", "--run_dir=a", "--json")
    assert json.loads(done.stdout)["agreement"] > 0.5, done.stderr
    assert "--plugin=" in mrl("export", "--fighter=a").stderr
    assert mrl("export", "--fighter=a", flags[-1]).returncode == 0
    game = kaggle_environments.make("rps", SHORT)
    assert game.run([str(tmp_path / "submission.py"), "rock"])[-1][0].reward > 30


@pytest.mark.long
def test_the_example_goes_from_a_teacher_to_a_submission(example, tmp_path):
    example("planet_encoding")
    options = {"eval_opponents": ["kaggle:nearest_enemy"], "eval_episodes": 1, "eval_every": 10**6}
    clone, run = tmp_path / "clone", tmp_path / "run"
    found, _ = lib.imitate(
        clone, "planet_units", "mappo", teacher="expander", num_steps=2000, **options
    )
    settings = {"kl_weight": 1.0, "steps_per_batch": 200}
    pool = ["self", "expander"]
    lib.train(run, init_from=clone, opponents=pool, agent_config=settings, num_steps=300, **options)
    lib.export(run, out := tmp_path / "a.tar.gz")
    results = lib.battle("kaggle:planet_wars", [str(out), "kaggle:do_nothing"], 2)
    assert found["agreement"] > 0.7 and results.fighters[0].wins == 2
