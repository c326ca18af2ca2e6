"""MuZero in games whose best play is known, and the life of its runs."""

import json

import kaggle_environments
import numpy as np
import pandas as pd
import pytest

import mrl
from mrl import agents, environments, interfaces, runs
from mrl.environments import native
from mrl.experiments import lib
from tests import rules, toys
from tests.agents import test_export

SMALL = {"hidden_sizes": (32,), "latent_size": 24, "dynamics_sizes": (48,), "unroll_steps": 2}
SMALL |= {
    "prediction_sizes": (48,),
    "batch_size": 64,
    "learning_rate": 4e-3,
    "min_replay_size": 200,
}
GAMES = SMALL | {"environments": 64, "steps_per_batch": 512, "samples_per_insert": 8.0}
WIDER = {"hidden_sizes": (), "latent_size": 40, "prediction_sizes": (128, 32), "value_scale": 0.05}
BRIEF = {"eval_every": 10**6, "eval_episodes": 4, "jobs": 1}


class Race(interfaces.Rules):
    """The first seat to 6 wins. It steps by 1, or rolls a die.

    A 5 or a 6 moves it by 2 and gives it another turn. Any other face leaves it where it is.
    """

    num_seats, num_actions, hides = 2, 2, False

    def start(self, rng):
        return (0, 0), 0

    def mover(self, state):
        return None if max(state[0]) >= 6 else state[1]

    def legal(self, state):
        return 0, 1

    def moved(self, state, by):
        places, seat = state
        return tuple(x + by * (i == seat) for i, x in enumerate(places)), (seat + (by != 2)) % 2

    def step(self, state, action, rng):
        return self.moved(state, 2 * int(rng.integers(1, 7) > 4) if action else 1)

    def scores(self, state):
        return [100 * (x >= 6) for x in state[0]]

    def observe(self, state, seat):
        return [state[0][seat], state[0][1 - seat]]


def race_values(discount):
    """Returns Q [own place, other's place, action, seat from the mover on], by value iteration."""
    values, q = np.zeros((8, 8, 2)), np.zeros((6, 6, 2, 2))
    values[6:, :, 0] = values[:, 6:, 1] = 100 / discount
    for _ in range(100):
        passed = values.transpose(1, 0, 2)[..., ::-1]
        q[:, :, 0], q[:, :, 1] = passed[1:7, :6], (values[2:, :6] + 2 * passed[:6, :6]) / 3
        q *= discount
        values[:6, :6] = np.where(q[:, :, :1, 0] > q[:, :, 1:, 0], q[:, :, 0], q[:, :, 1])
    return q


@pytest.mark.long
def test_it_learns_a_game_with_dice_in_which_a_seat_may_move_twice(tmp_path):
    environments.register("race")(Race)
    settings = GAMES | {"epsilon": 0.2, "unroll_steps": 1}
    lib.train(tmp_path, "race", "muzero", agent_config=settings, num_steps=40_000, **BRIEF)
    run = agents.load(tmp_path, "final")
    assert run.config["agent_config"]["chance_codes"] > 0
    q, places = race_values(run.config["agent_config"]["discount"]), np.argwhere(np.ones((6, 6)))
    q = q[..., 0].reshape(36, 2)
    found = run.predict(places, np.ones((36, 2)), seats=0)
    assert np.abs(found.values - q.max(1)).mean() < 8 < q.max(1).std() / 3
    regrets = q.max(1) - q[np.arange(36), found.actions]
    assert regrets.mean() < 0.4 * min((q.max(1) - q.T).mean(1))  # Than either action always.
    analysis = lib.analyse("race", f"{tmp_path}:checkpoint=final")
    assert [move.value for move in sorted(analysis.moves)] == pytest.approx(q[0], abs=20)
    assert sorted(analysis.moves)[1].line == [1]  # A roll of the die ends the line.


@pytest.mark.long
def test_three_seats_each_plan_for_their_own_reward(tmp_path):
    environments.register("tree")(rules.Tree)
    lib.train(
        tmp_path, "tree", "muzero", agent_config=GAMES | {"epsilon": 0.3}, num_steps=25_000, **BRIEF
    )
    game, fighter = environments.game("tree"), agents.fighter(f"{tmp_path}:checkpoint=final")
    states, path = game.start(0), ()
    while not states["over"][0]:
        views = native.GameViews(
            native.seating(game), states, game.acting(states).argmax(1), np.ones(1, "u8")
        )
        move = fighter.act(views)[0]
        assert move == rules.Tree().solve(path)[0] == lib.analyse("tree", fighter, path).moves[0][0]
        game.step(states, [[move] * 3])
        path += (move,)


@pytest.fixture(scope="module")
def connect_three(tmp_path_factory):
    """Returns a run on a small board, and the arguments that made it."""
    folder = tmp_path_factory.mktemp("muzero") / "run"
    options = {"env_config": {"rows": 4, "columns": 4, "inarow": 3}, "eval_opponents": ["random"]}
    options |= {"agent_config": GAMES | {"reanalysis_ratio": 0.5, "num_simulations": 16} | WIDER}
    options |= {"eval_every": 4096, "eval_episodes": 100}
    lib.train(folder, "connectx", "muzero", num_steps=16_000, jobs=1, **options)
    return folder, options


@pytest.mark.long
def test_a_resumed_run_in_two_processes_equals_one_that_never_stopped(connect_three, tmp_path):
    folder, options = connect_three
    lib.train(tmp_path, "connectx", "muzero", num_steps=5000, jobs=2, **options)
    lib.train(tmp_path, resume=True, num_steps=16_000, jobs=1)
    states = (runs.RunFolder(x).read_checkpoint("latest")["agent"] for x in (folder, tmp_path))
    np.testing.assert_equal(*states)


@pytest.mark.long
def test_the_logs_and_the_report_show_what_the_model_knows(connect_three):
    folder, _ = connect_three
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    for name in "reward_error_1", "reward_error_2":
        assert train[name].iloc[-1] < 0.8 * train[name].max()
    assert train.iloc[-1][["value_error_0", "value_error_2", "policy_error_2"]].gt(0).all()
    assert test.win_rate.iloc[-1] > 0.75 and test.win_rate_without_search.iloc[-1] > 0.7
    page = (folder / "report.html").read_text()
    assert "depth of unrolling" in page and "with search" in page


@pytest.mark.long
def test_its_export_plays_the_same_moves_with_numpy_alone(connect_three, python, tmp_path):
    folder, options = connect_three
    found = test_export.compare(python, tmp_path, "connectx", folder, 9, **options["env_config"])
    assert len(found[0]) > 1 and all(each == found[0] for each in found)


TURNS = """
import numpy as np
from mrl.environments import KaggleEncoding, register

@register("columns")
class Columns(KaggleEncoding):
    game, num_actions = "connectx", 7

    def observe(self, observation, configuration):
        board, mark = np.array(observation["board"]), observation["mark"]
        return np.concatenate([board == mark, board == 3 - mark])

    def legal(self, observation, configuration):
        return [cell == 0 for cell in observation["board"][:7]]

    def decode(self, choice, observation, configuration):
        return int(choice)
"""


@pytest.mark.long
def test_it_plays_itself_through_an_encoding_and_is_exported(mrl, tmp_path):
    (tmp_path / "columns.py").write_text(TURNS)
    flags = "--plugin=columns.py", "--num_steps=200", "--eval_episodes=1", "--eval_every=999"
    done = mrl("train", "--env=columns", "--agent=muzero", "--run_dir=a", "--jobs=1", *flags)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "a/config.json").read_text())["opponents"] == ["self"]
    done = mrl("export", "--fighter=a", flags[0], "--norehearse")
    assert done.returncode == 0, done.stderr
    last = kaggle_environments.make("connectx").run([str(tmp_path / "submission.py"), "random"])[-1]
    assert last[0].status == "DONE"


@pytest.mark.long
def test_it_learns_in_acme_s_loop():
    environment = toys.Cue(float)
    agent = agents.MuZero(environment, seed=0, **SMALL, train_simulations=3, steps_per_batch=64)
    toys.loop(environment, agent).run(num_episodes=800)
    assert runs.evaluate(environment, agent.evaluator(environment, 0), 30).mean_return == 1


@pytest.mark.long
def test_a_run_that_starts_from_another_keeps_its_scales(tmp_path):
    options = {"agent_config": SMALL | {"samples_per_insert": 8.0}, **BRIEF}
    lib.train(tmp_path / "a", "gymnasium:CartPole-v1", "muzero", num_steps=1500, **options)
    lib.train(tmp_path / "b", init_from=f"{tmp_path}/a:checkpoint=final", num_steps=1, **BRIEF)
    old, new = (
        runs.RunFolder(tmp_path / x).read_checkpoint("final")["agent"]["graph"] for x in "ab"
    )
    assert new["scaling"]["inputs"][0, 0] == old["scaling"]["inputs"][0, 0] + 128
    seen = np.zeros((1, 4))
    values = [agents.load(tmp_path / x, "final").predict(seen).values for x in "ab"]
    assert values[0] > 1 and values[0] == pytest.approx(values[1])


@pytest.mark.long
def test_a_registered_model_is_planned_in_from_the_first_step(mrl, example, tmp_path):
    plugin, env = f"--plugin={example('cartpole_model')}", "--env=gymnasium:CartPole-v1"
    flags = "--agent=muzero", "--agent_config=model=cartpole", "--num_steps=100", "--run_dir=a"
    done = mrl("train", env, plugin, *flags, "--eval_episodes=5")
    assert done.returncode == 0, done.stderr
    first = pd.read_csv(tmp_path / "a/test.csv").iloc[0]
    assert first.mean_return > 2 * first.mean_return_without_search
    assert "needs the model cartpole; give --plugin" in mrl("evaluate", env, "--fighter=a").stderr
    done = mrl("evaluate", env, "--fighter=a:model=learned", "--num_episodes=1")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("gymnasium:Pendulum-v1", {}, "continuous; use sac, td3, ddpg or ppo"),
        ("rps", {}, "move at once; use ppo, or with native rules alphazero or cfr"),
        ("openspiel:goofspiel", {"opponents": ["random"]}, "move at once"),
        ("pettingzoo:simple_spread_v4", {}, "use ppo or mappo"),
        ("halite", {}, "use ppo or mappo"),
        ("tictactoe", {"opponents": ["self", "random"]}, "--opponent=self alone"),
        ("tictactoe", {"env_config": {"illegal": "penalty"}}, "illegal move forfeits"),
        ("connectx", {"agent_config": {"latent_network": "lines"}}, "square array"),
        ("tictactoe", {"agent_config": {"model": "mine"}}, "unknown model 'mine'"),
    ],
)
def test_what_it_cannot_learn_is_refused(tmp_path, env, options, message):
    with pytest.raises(mrl.UsageError, match=message):
        lib.train(tmp_path / "run", env, "muzero", **options)
    assert not list(tmp_path.iterdir())
