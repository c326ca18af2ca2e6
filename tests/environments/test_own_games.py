"""A user's game or environment, from its registration to every command."""

import json
import re

import gymnasium
import numpy as np
import pytest
from pettingzoo.classic.rps import rps

import mrl
from mrl import agents, environments, models
from mrl.experiments import lib
from mrl.experiments.lib import replaying
from tests import matrix_game, rules, toys


@pytest.fixture(autouse=True)
def registered():
    for kind in rules.Nim, rules.Wager, rules.Duel, rules.Tree:
        environments.register(kind.__name__.lower())(kind)


def test_both_views_follow_the_rules():
    both = environments.make("nim", stones=4)
    assert both.reset().observation.legal_actions.tolist() == [[1, 1, 1], [0, 0, 0]]
    assert both.step([1, 0]).observation.legal_actions.tolist() == [[0, 0, 0], [1, 1, 0]]
    assert both.step([0, 1]).reward.tolist() == [-1, 1]
    for illegal in 3, -1, 10**9:
        both.reset()
        assert both.step([illegal, 0]).reward.tolist() == [-1, 1] and both.table.forfeits()[0]
    one = environments.make("nim", stones=4, opponents=lambda seen: 0)
    toys.assert_same(one.reset().observation.observation, np.eye(5)[4])
    assert one.step(0).observation.observation.argmax() == 2 and one.step(1).reward == 1


def test_a_simulator_mirrors_chance_and_a_seed_repeats_it(example):
    example("pig")

    def play(seed):
        environment = environments.make("pig", seed=seed, opponents=agents.fighter("random"))
        model, timestep, seen = models.Simulator(environment), environment.reset(), []
        model.reset(timestep.observation)
        while not timestep.last():
            model.save_checkpoint()
            model.step(0)
            model.load_checkpoint()
            action = int(timestep.observation.observation[0] > 10)
            model.update(timestep, action, timestep := environment.step(action))
            seen.append(timestep.observation.observation.tolist())
        return seen

    assert play(1) == play(1) != play(2)


@pytest.mark.parametrize("name", ["pig", "duel"])
def test_a_game_is_stored_as_its_seed_and_moves(example, name):
    example("pig")
    game, rng = environments.game(name), np.random.default_rng(0)
    states = game.start(rng.integers(2**64, size=20, dtype=np.uint64))
    for _ in range(60):
        game.step(states, game.random_moves(states, rng))
    again = game.unpack(game.pack(states))
    assert game.pack(states).dtype == np.int64 and states["over"].any()
    assert [each.state for each in again["position"]] == [each.state for each in states["position"]]
    toys.assert_same(again["scores"], states["scores"])


def test_rollouts_find_the_winning_moves_in_any_number_of_processes():
    for jobs in 1, 2:
        results = lib.battle(
            "nim", ["mcts:simulations=400"] * 2, 6, env_config={"stones": 7}, jobs=jobs
        )
        assert [each.wins for each in results.fighters] == [3, 3] and results.steps == 18


def test_a_name_of_yours_is_replaced_and_ours_are_not():
    environments.register("nim")(rules.Wager)
    assert environments.game("nim").num_seats == 1
    for name in "connectx", "reacher":
        with pytest.raises(mrl.UsageError, match="is taken"):
            environments.register(name)(rules.Nim)
    with pytest.raises(mrl.UsageError, match="did you mean 'scale'"):
        environments.make("nim", scales=2)
    environments.register("clash")(
        type("Clash", (rules.Nim,), {"__init__": lambda self, reward=1: None})
    )
    with pytest.raises(mrl.UsageError, match="keyword reward, which mrl uses itself"):
        environments.make("clash", reward=2)


def test_a_function_may_make_an_environment_of_any_library():
    environments.register("chain")(lambda length=2: toys.Chain(length, (1.0, 1.0)))
    environments.register("taxi")(lambda: gymnasium.make("Taxi-v3").unwrapped)
    environments.register("zoo")(lambda rounds=3: rps.parallel_env(max_cycles=rounds))
    environments.register("other")(lambda size=0: {})
    assert (
        lib.evaluate("chain", "random", env_config={"length": 5}, num_episodes=2).mean_return == 5
    )
    taxi = lib.evaluate("taxi", "random", env_config={"max_episode_steps": 20}, num_episodes=3)
    assert (taxi.mean_return, taxi.illegal_moves) == (-20, 0)
    assert lib.battle("zoo", ["random"] * 2, 2, env_config={"rounds": 4}).steps == 8
    assert lib.check("chain") == lib.check("zoo") == []
    with pytest.raises(mrl.UsageError, match="it made dict"):
        environments.make("other")


@pytest.mark.parametrize("fighter", ["random", "mcts:simulations=50"])
def test_an_exception_has_its_file_its_line_and_the_moves_that_led_to_it(fighter):
    class Fragile(rules.Nim):
        def step(self, state, action, rng):
            if state[0] - action - 1 == 100:
                raise LookupError("a hundred")
            return super().step(state, action, rng)

    environments.register("fragile")(Fragile)
    with pytest.raises(mrl.RulesError) as caught:
        lib.battle("fragile", [fighter] * 2, 20, env_config={"stones": 250})
    pattern = r"LookupError: a hundred, in (.*), line (\d+) \(step\), after the moves (.*)"
    path, line, moves = re.search(pattern, str(caught.value)).groups()
    assert (path, int(line)) == (__file__, Fragile.step.__code__.co_firstlineno + 2)
    assert sum(move + 1 for move in json.loads(moves)) == 150


@pytest.mark.parametrize("name", ["pig", "duel", "matrix"])
def test_replays_are_saved_verified_and_shown(example, tmp_path, name):
    example("pig")
    environments.register("matrix")(matrix_game.Matrix)
    results = lib.battle(name, ["random", "mcts:simulations=5"], 2, out_dir=tmp_path)
    games = [replaying.load(tmp_path / f"games/{number}.json") for number in range(2)]
    assert [game.mismatches() for game in games] == [{}, {}]
    assert (games[0].rewards[0] + games[1].rewards[1]) / 2 == results.fighters[0].mean_reward
    assert (
        games[0].names == games[1].names[::-1]
        and "games/1.html" in (tmp_path / "report.html").read_text()
    )
    moves = list(replaying.second_guess(games[0], "random", 1))
    assert [move.recorded for move in moves] == [
        step["actions"][1] for step in games[0].steps if step["actions"][1] is not None
    ]
    games[0].steps[-1]["rewards"][0] += 1
    assert games[0].mismatches() == {len(games[0].steps) - 1: ["rewards"]}
    lib.battle(name, ["random"] * 2, 1, out_dir=tmp_path, overwrite=True)
    assert not (tmp_path / "games/1.json").exists()


def test_a_game_of_one_seat_has_a_report(tmp_path):
    results = lib.battle("wager", ["mcts:simulations=50"], 200, out_dir=tmp_path, replays=1)
    assert results.fighters[0].mean_reward == pytest.approx(4.25, abs=0.35)  # With best play.
    assert "games/0.html" in (tmp_path / "report.html").read_text()


@pytest.mark.long
def test_every_command_takes_a_plugin(example, mrl):
    game = "--env=kuhn", f"--plugin={example('kuhn')}"
    assert "kuhn" in json.loads(mrl("describe", game[1], "--json").stdout)["environments"]
    able = json.loads(mrl("describe", *game, "--json").stdout)["environment"]["agents"]
    assert "cfr" in able and "alphazero" not in able
    assert "wins." in mrl("play", *game, "--fighter=mcts:simulations=9", "--fighter=random").stdout
    assert mrl("evaluate", *game, "--fighter=random", "--out=game.json").returncode == 0
    assert "0 mismatching" in mrl("replay", "--file=game.json", "--verify", game[1]).stdout
    assert re.search("[JQK] [JQK]", mrl("replay", "--file=game.json", "--step=0").stdout)
    assert "Kaggle's" in mrl("export", *game, "--fighter=random").stderr
    for command in "bsuite", "report", "setup", "tournament", "train":
        assert "no Python file 'none.py'" in mrl(command, "--plugin=none.py").stderr


def test_table_wrappers_keep_what_a_table_declares():
    for config in {"reward": "rank"}, {}:
        table = environments.catalogue.load("pettingzoo:simple_spread_v4", 0, 0, config)
        assert table.is_cooperative
    table.may_crash = True
    assert environments.table_wrappers.Ranked(table).may_crash


def test_a_reward_function_gets_the_user_s_own_states():
    taken = environments.make("nim", reward=lambda before, after, seat: before[0] - after[0])
    taken.reset()
    assert taken.step([2, 0]).reward.tolist() == [3, 3]


SCRIPT = """
import functools, sys
import numpy as np
from dm_env import specs
from mrl import environments, interfaces, kernels
from mrl.experiments import lib
from tests import rules

@functools.cache
def up_to(count): return range(min(3, count))
environments.register("nim")(type("Nim", (rules.Nim,), {"legal": lambda _, state: up_to(state[0])}))

@kernels.njit
def length(): return LENGTH
@kernels.njit
def start(state): pass
@kernels.njit
def acts(state, seat): return True
@kernels.njit
def legal(state, seat, mask): mask[0] = True
@kernels.njit
def step(state, actions): state.over = state.step + 1 == length()
@kernels.njit
def observe(state, seat, out): pass
@kernels.njit
def redraw(state, seat): pass

@environments.register("wait")
class Wait(interfaces.Game):
    def __init__(self, config):
        sizes = {"num_seats": 1, "num_actions": 1, "max_moves": 99}
        seen = specs.Array((1,), "f")
        super().__init__(config, sys.modules[__name__], [], observation_spec=seen, **sizes)
    def render(self, state): return ""

LENGTH = 3
def steps(jobs=1): return lib.battle("wait", ["random"], 1, jobs=jobs).steps
"""
NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in sys.argv[1:]:
    shell.run_cell(cell, store_history=True).raise_error()
"""


@pytest.mark.long
def test_a_notebook_s_games_follow_every_edit_and_reach_workers(python, tmp_path):
    cells = [
        SCRIPT + "print(steps(), lib.battle('nim', ['random'] * 2, 4, jobs=2).games)",
        "LENGTH = 5\nprint(steps())",
        "@kernels.njit\ndef length(): return LENGTH + 2\nprint(steps(), steps(jobs=2))",
        SCRIPT.replace("+ 1 ==", "==") + "print(steps())",
    ]
    done = python("-c", NOTEBOOK, *cells, IPYTHONDIR=str(tmp_path), PYTHONPATH=toys.ROOT)
    assert done.stdout.split() == ["3", "4", "5", "7", "7", "4"], done.stdout + done.stderr


@pytest.mark.long
def test_an_edited_constant_in_another_file_takes_effect(python, tmp_path):
    (tmp_path / "game.py").write_text(
        SCRIPT.replace("return LENGTH", "return sizes.LENGTH") + "import sizes\nprint(steps())"
    )
    for length in 12, 7:
        (tmp_path / "sizes.py").write_text(f"LENGTH = {length}")
        assert python("game.py", PYTHONPATH=toys.ROOT).stdout == f"{length}\n"
