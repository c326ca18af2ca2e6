import random

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.envs.classic_control import cartpole
from gymnasium.utils import env_checker
from pettingzoo import test as pettingzoo_checks

import mrl
from mrl import agents, environments, models, runs, search
from mrl.environments import games
from tests import toys

SHORT = {"episodeSteps": 12}
TABLES = {
    **dict.fromkeys(games.GAMES.summaries, SHORT),
    **{f"kaggle:{name}": SHORT for name in ("connectx", "hungry_geese", "rps", "mab")},
    "kaggle:halite": {"episodeSteps": 6, "size": 7},
    "pettingzoo:tictactoe_v3": {},
    "pettingzoo:leduc_holdem_v4": {},
    "pettingzoo:rps_v2": {"max_cycles": 4},
}


class Unfaithful(cartpole.CartPoleEnv, gymnasium.utils.EzPickle):
    """Like the Box2D and MuJoCo environments, it is copied by being made anew."""

    def __init__(self):
        super().__init__()
        gymnasium.utils.EzPickle.__init__(self)


gymnasium.register("Unfaithful-v0", Unfaithful)


def any_legal(timestep, environment, rng):
    if not hasattr(timestep.observation, "legal_actions"):
        spec = environment.action_spec()
        return (
            rng.uniform(spec.minimum, spec.maximum + (spec.shape == ())).astype(spec.dtype)
            if spec.shape
            else rng.integers(spec.num_values)
        )
    mask = timestep.observation.legal_actions
    return (rng.random(mask.shape) * mask).argmax(-1)


def check_simulator(environment):
    model, rng = models.Simulator(environment), np.random.default_rng(0)
    for _ in range(2):
        timestep = environment.reset()
        toys.assert_same(model.reset(), timestep)
        while not timestep.last():
            model.save_checkpoint()
            for _ in range(2):
                detour = model.step(any_legal(timestep, environment, rng))
                model.reset() if detour.last() else model.step(any_legal(detour, environment, rng))
                model.load_checkpoint()
            action = any_legal(timestep, environment, rng)
            timestep = environment.step(action)
            toys.assert_same(model.step(action), timestep)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("opponents", [None, [agents.fighter("random")]], ids=["all", "one"])
def test_both_views_work_with_the_simulator(name, opponents):
    check_simulator(environments.make(name, opponents=opponents, seed=0, **TABLES[name]))


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("gymnasium:Pendulum-v1", {"max_episode_steps": 10}),
        ("gymnasium:FrozenLake-v1", {}),
        ("gymnasium:Blackjack-v1", {}),
        ("gymnasium:Unfaithful-v0", {}),
        ("pettingzoo:rps_v2", {"parallel": False, "max_cycles": 3}),
        ("hungry_geese", {"opponents": agents.fighter("kaggle:greedy"), **SHORT}),
        ("hungry_geese", {"reward": "rank", "record": True, "frame_stack": 2, **SHORT}),
    ],
)
def test_other_environments_work_with_the_simulator(name, config):
    check_simulator(environments.make(name, seed=0, **config))


@pytest.mark.parametrize(
    "name", [n for n in TABLES if "halite" in n or "geese" in n or "mab" in n or "leduc" in n]
)
def test_every_reset_is_new_a_seed_repeats_and_global_generators_are_untouched(name):
    def episodes():
        environment = environments.make(name, seed=1, **TABLES[name])
        for _ in range(3):
            timestep, rng, seen = environment.reset(), np.random.default_rng(0), b""
            while not timestep.last():
                timestep = environment.step(any_legal(timestep, environment, rng))
                seen += timestep.observation.observation.tobytes()
            yield seen

    three = list(episodes())
    before = random.getstate(), np.random.get_state()[1].tolist()
    assert list(episodes()) == three and len(set(three)) == 3
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@pytest.mark.parametrize(
    ("name", "opponent"),
    [
        ("connectx", "negamax"),
        ("rps", "statistical"),
        ("mab", "round_robin"),
        ("halite", "random"),
        ("hungry_geese", "greedy"),
    ],
)
def test_the_return_is_the_engines_reward_against_its_own_agents(name, opponent):
    config = {**TABLES[f"kaggle:{name}"], **({"tieRewardThreshold": 1} if name == "rps" else {})}
    environment = environments.make(
        f"kaggle:{name}", seed=0, opponents=agents.fighter(f"kaggle:{opponent}"), **config
    )
    scores = runs.evaluate(
        environment, agents.as_actor(agents.fighter("random"), environment, 0), 1
    )
    engine = environment.table.engine
    assert scores.mean_return == engine.state[0].reward
    assert {agent.status for agent in engine.state} == {"DONE"}


@pytest.mark.parametrize(
    ("name", "twin"), [("tictactoe_v3", "tictactoe"), ("connect_four_v3", "connectx")]
)
def test_a_pettingzoo_game_plays_like_its_native_twin(name, twin):
    def timesteps(name):
        opponent, rng = agents.fighter("negamax:depth=2"), np.random.default_rng(0)
        environment = environments.make(name, seed=0, opponents=opponent, switch_seats=0.5)
        seen = [environment.reset()]
        for _ in range(60):
            seen.append(environment.step(any_legal(seen[-1], environment, rng)))
        return seen, environment.render()

    theirs = timesteps(f"pettingzoo:{name}")
    toys.assert_same(theirs, timesteps(twin))
    assert -1 in [timestep.reward for timestep in theirs[0]]  # It came on the other seat's turn.


@pytest.mark.parametrize("parallel", [True, False])
def test_pettingzoos_rewards_truncation_and_illegal_moves(parallel):
    environment = environments.make(
        "pettingzoo:rps_v2", parallel=parallel, max_cycles=3, opponents=lambda _: 1
    )
    timesteps = [environment.reset(), *map(environment.step, [0, 2, 1])]
    assert [timestep.reward for timestep in timesteps[1:]] == [-1, 1, 0]
    assert timesteps[-1].last() and timesteps[-1].discount == 1
    environment.reset()
    assert environment.step(7)[:3] == (2, -1, 0) and environment.outcome == -1


def test_gymnasiums_steps_and_its_two_kinds_of_end():
    environment, real = (
        environments.make("gymnasium:CartPole-v1", seed=0),
        gymnasium.make("CartPole-v1"),
    )
    timestep = environment.reset()
    real.reset()
    real.unwrapped.state = timestep.observation.astype(float)
    while not timestep.last():
        timestep, (observation, reward, terminated, _, _) = environment.step(1), real.step(1)
        np.testing.assert_allclose(timestep.observation, observation, atol=1e-5)
        assert (timestep.reward, timestep.discount) == (reward, not terminated)
    pendulum = environments.make("gymnasium:Pendulum-v1")
    assert [pendulum.step([0.0]) for _ in range(201)][-1][0:3:2] == (2, 1)


def test_search_plans_in_a_gymnasium_environment():
    model = models.Simulator(
        environments.make("gymnasium:FrozenLake-v1", desc=["SFG"], is_slippery=False)
    )
    root = search.mcts(
        model.reset().observation, model, search.bfs, lambda _: ([0.25] * 4, 0), 20, 4
    )
    assert root.children[2].children[2].value == 1 and root.children_values.argmax() == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", games.GAMES.summaries)
def test_our_games_pass_the_libraries_own_checks(name):
    env_checker.check_env(
        environments.to_gymnasium(
            name, opponents=agents.fighter("random"), render_mode="ansi", **SHORT
        )
    )
    pettingzoo_checks.api_test(environments.to_pettingzoo(name, **SHORT), num_cycles=50)
    pettingzoo_checks.parallel_api_test(
        environments.to_pettingzoo(name, parallel=True, **SHORT), num_cycles=50
    )
    pettingzoo_checks.seed_test(lambda: environments.to_pettingzoo(name, **SHORT), num_cycles=20)


def test_a_game_survives_the_round_trip_through_pettingzoo():
    pettingzoo.register("aec", "ours/geese-v0", lambda: environments.to_pettingzoo("hungry_geese"))
    environment = environments.make(
        "pettingzoo:geese_v0", seed=0, opponents=agents.fighter("random")
    )
    assert (
        runs.evaluate(
            environment, agents.as_actor(agents.fighter("random"), environment, 0), 5
        ).mean_return
        > 200
    )


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("kaggle:halit", {}, "did you mean 'halite'"),
        ("kaggle:connectx", {"colums": 3}, "did you mean 'columns'"),
        ("kaggle:rps", {"opponents": agents.fighter("kaggle:rok")}, "did you mean 'rock'"),
        ("pettingzoo:tictactoe_v2", {}, "did you mean 'tictactoe_v3'"),
        ("pettingzoo:tictactoe_v3", {"colour": 1}, "cannot make tictactoe_v3"),
        ("pettingzoo:tictactoe_v3", {"parallel": True}, "no parallel form"),
        ("pettingzoo:tictactoe_v3", {"record": True}, "needs one of Kaggle's games"),
        ("pettingzoo:rps_v2", {"max_cycles": "x"}, "fails with"),
        ("gymnasium:FrozenLake-v1", {"map_name": "5x5"}, "cannot make"),
        ("gymnasium:Cartpole-v1", {}, "did you mean 'CartPole-v1'"),
        ("gymnasium:CartPole-v1", {"reward": "rank"}, "has one player"),
    ],
)
def test_mistakes_are_named(name, config, message):
    with pytest.raises(mrl.UsageError, match=message):
        environments.make(name, **config)


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("kaggle_environments", "kaggle:rps"),
        ("pettingzoo", "pettingzoo:rps_v2"),
        ("gymnasium", "gymnasium:CartPole-v1"),
    ],
)
def test_a_missing_extra_gives_its_install_command(python, library, name):
    program = (
        f"import sys; sys.modules['{library}'] = None; from mrl.experiments import cli; cli.main()"
    )
    (line,) = python("-c", program, "describe", f"--env={name}").stderr.splitlines()
    assert line.endswith(f"pip install '.[{name.partition(':')[0]}]'")
