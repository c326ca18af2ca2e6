"""Agents and networks of a user's own, through every command."""

import collections
import json
import pathlib
import random

import acme
import numpy as np
import pandas as pd
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import agents, environments, interfaces, networks, runs, testing
from mrl.agents.learners import AGENTS
from mrl.experiments import lib
from mrl.fighters import players
from mrl.inference import foreign
from mrl.reports import stored
from mrl.runs import checkpoints, states
from tests import toys

CATCH = "bsuite:catch/0"
QUICK = {"eval_episodes": 3, "eval_every": 10**6, "jobs": 1}
# It learns in `observe`, draws on the global generator, and keeps tuples as keys.
TABULAR = """
import collections, acme, numpy as np
from mrl import agents

@agents.register_agent("tabular")
class Tabular(acme.Actor, acme.Saveable):
    def __init__(self, spec, seed, *, rate=0.5, name="x", squash=np.tanh, sizes=(1, 2)):
        assert callable(squash) and sizes == (1, 2)
        self.rate, self.count = rate, spec.actions.num_values
        self.q = collections.defaultdict(lambda: np.zeros(self.count))

    def key(self, seen):
        return tuple(np.flatnonzero(getattr(seen, "observation", seen)).tolist())

    def observe_first(self, timestep):
        pass

    def select_action(self, seen):
        self.values, legal = self.q[self.key(seen)], getattr(seen, "legal_actions", 1)
        return np.argmax(self.values + 1e-6 * np.random.rand(self.count) + 9 * legal)

    def observe(self, action, next_timestep):
        later = next_timestep.discount * self.q[self.key(next_timestep.observation)].max()
        self.values[action] += self.rate * (next_timestep.reward + later - self.values[action])

    def update(self):
        pass

    def save(self):
        return {"training": self.q}

    def restore(self, state):
        self.q = state["training"]
"""


def logs_of(run):
    return pd.read_csv(run / "train.csv").drop(columns="seconds")


@pytest.fixture
def tabular(tmp_path):
    (path := tmp_path / "tabular.py").write_text(TABULAR)
    lib.load_plugin(str(path))
    return path


def test_an_own_agent_learns_resumes_exactly_and_learns_nothing_in_tests(tmp_path, tabular):
    lib.train(whole := tmp_path / "whole", CATCH, "tabular", num_episodes=1500, eval_episodes=5)
    lib.train(parts := tmp_path / "parts", CATCH, "tabular", num_episodes=0, **QUICK)
    assert lib.evaluate(CATCH, parts, num_episodes=600).mean_return < -0.4
    lib.train(parts, resume=True, num_episodes=700)
    lib.train(parts, resume=True, num_episodes=1500)
    pd.testing.assert_frame_equal(logs_of(whole), logs_of(parts))
    assert lib.evaluate(CATCH, whole).mean_return > 0.9


@pytest.mark.long
def test_it_reaches_workers_and_is_never_loaded_unasked(tmp_path, tabular, mrl):
    lib.train(tmp_path / "run", "tictactoe", "tabular", num_episodes=1500, **QUICK)
    battle = "battle", "--env=tictactoe", "--fighter=run", "--fighter=random", "--json"
    tabular.write_text(TABULAR + "open('loaded', 'w')")
    for command in battle, ("train", "--run_dir=run", "--resume"):
        refused = mrl(*command)
        assert refused.returncode == 2 and f"give --plugin={tabular} again" in refused.stderr
    assert mrl("report", "--run_dir=run").returncode == 0 and not (tmp_path / "loaded").exists()
    one, two = (json.loads(mrl(*battle, "--plugin=tabular.py", f"--jobs={n}").stdout) for n in "12")
    assert one["fighters"] == two["fighters"] and one["fighters"][0]["wins"] > 55
    found = lib.run_bsuite("tabular", "catch/0,catch/1", tmp_path / "b", num_episodes=1500, jobs=2)
    assert not found["failed"] and found["settings"]["catch/1"]["mean_return"] > 0.8


class Constant(players.PassiveActor):
    def __init__(self, spec, seed, *, action=0):
        self.action = action

    def select_action(self, observation):
        return self.action


@pytest.mark.parametrize(
    ("env", "action"),
    [
        *((CATCH, each) for each in (3, -1, 0.5, [1], None, "up")),
        *(("gymnasium:Pendulum-v1", each) for each in ([2.5], 0.0, [float("nan")])),
    ],
)
def test_an_action_outside_the_spec_is_named_with_its_agent(tmp_path, env, action):
    agents.register_agent("constant")(lambda spec, seed: Constant(spec, seed, action=action))
    with pytest.raises(mrl.IllegalMoveError) as raised:
        lib.train(tmp_path / "run", env, "constant", num_episodes=1)
    assert f"constant returned the action {action!r}" in str(raised.value)
    assert not (tmp_path / "run").exists()


def test_an_agent_that_cannot_be_saved_trains_and_says_why_it_has_no_checkpoint(tmp_path):
    agents.register_agent("constant")(Constant)
    assert lib.train(tmp_path, CATCH, "constant", num_episodes=5, **QUICK).episodes == 5
    for attempt in lambda: agents.fighter(tmp_path), lambda: lib.train(tmp_path, resume=True):
        with pytest.raises(mrl.UsageError, match=r"no acme\.Saveable"):
            attempt()
    with pytest.raises(mrl.UsageError, match="did you mean 'action'"):
        lib.train(tmp_path / "other", CATCH, "constant", agent_config={"acton": 1})
    with pytest.raises(mrl.UsageError, match="'dqn' is taken"):
        agents.register_agent("dqn")(Constant)


def test_any_plain_state_survives_a_checkpoint(tmp_path):
    point = collections.namedtuple("Point", "x y")
    state = {
        (1, (2, None)): [np.float32(0.1), np.arange(99), np.zeros((0, 3)), b"ab", {3}, np.inf],
        "__array__": collections.deque([point(1, "a")], 5),
        "chance": (np.random.default_rng(1), np.random.RandomState(2), random.Random(3)),
        4: tf.Variable([1.0, 2.0]),
    }
    checkpoints.write(tmp_path / "state", {"it": states.packed(state)})
    back = states.unpacked(checkpoints.read(tmp_path / "state")["it"])
    assert [x.random() for x in back.pop("chance")] == [x.random() for x in state.pop("chance")]
    assert repr(back[1, (2, None)]) == repr(state[1, (2, None)]) and back[4].tolist() == [1, 2]
    assert back["__array__"].maxlen == 5 and back["__array__"][0].y == "a"
    with pytest.raises(mrl.UsageError, match=r"state\['a'\]\[0\], a function"):
        states.packed({"a": [lambda: 0]})


SMALL = {
    "dqn": {"min_replay_size": 20},
    "boot_dqn": {"members": 2, "min_replay_size": 20},
    "recurrent_dqn": {"min_replay_size": 20, "sequence_length": 2},
    "generalist": {"discounts": 0.9, "n_steps": 1, "memories": True},
    "mcts": {"num_simulations": 4},
    "alphazero": {"games_per_batch": 64, "moves_per_batch": 9, "train_simulations": 2},
    "td3": {"min_replay_size": 100},
    "sac": {"min_replay_size": 100},
    "ppo": {"steps_per_batch": 64, "epochs": 1},
    "qmix": {"steps_per_batch": 64, "min_replay_size": 20},
}


@pytest.mark.long
@pytest.mark.parametrize("agent", SMALL)
def test_an_own_network_is_seeded_logged_resumed_and_played_as_a_graph(tmp_path, agent):
    """It has a convolution, and layers that NumPy lacks."""
    env = "gymnasium:Pendulum-v1" if agent in ("td3", "sac") else "tictactoe"

    @networks.register("odd")
    def odd(width=3):
        convolution = [snt.Conv2D(2, 2), lambda x: tf.nn.max_pool2d(x, 2, 1, "SAME")]
        return snt.Sequential([*convolution * (env == "tictactoe"), snt.Linear(width), tf.nn.gelu])

    options = QUICK | {"agent_config": SMALL[agent] | {"network": "odd:width=5"}}
    steps = 3000 if agent == "alphazero" else 300
    lib.train(whole := tmp_path / "whole", env, agent, num_steps=steps, **options)
    lib.train(parts := tmp_path / "parts", env, agent, num_steps=90, **options)
    lib.train(parts, resume=True, num_steps=steps, jobs=1)
    pd.testing.assert_frame_equal(logs_of(whole), logs_of(parts), check_like=True)
    last = logs_of(whole).iloc[-1]
    assert np.isfinite([last.loss, last.value, last.get("entropy", last.get("epsilon"))]).all()
    assert last.gradient_norm > 0
    page = pathlib.Path(toys.ROOT, f"docs/agents/{agent}.md").read_text()
    assert all(f"| `{column}` |" in page for column in stored.Run(whole).diagnostics())
    del networks.catalogue.NETWORKS._users["odd"]
    assert lib.evaluate(env, whole, num_episodes=2).illegal_moves == 0
    if agent == "dqn":
        with pytest.raises(mrl.UsageError, match="NumPy cannot run its MaxPool"):
            lib.export(whole, tmp_path / "bot.py")


@pytest.mark.parametrize("agent", ["dqn", "boot_dqn", "recurrent_dqn", "generalist", "ddpg"])
def test_a_checkpoint_s_graph_plays_as_its_agent_does(agent, example):
    example("torso")
    fake = testing.ContinuousEnvironment if agent == "ddpg" else testing.DiscreteEnvironment
    environment = fake(**{"low": 2, "high": 5} if agent == "ddpg" else {"masked": True})
    seating = interfaces.Seating.of(environment)
    config = AGENTS[agent].tuned(seating, {"network": "mlp" if agent == "boot_dqn" else "residual"})
    built = config.build(seating, environment, 0)
    played = config.fighter(built.save()).actor(environment, 0)
    for _ in range(3):
        timestep, actors = environment.reset(), (played, built.evaluator(environment, 0))
        for actor in actors:
            actor.observe_first(timestep)
        while not timestep.last():
            one, other = (actor.select_action(timestep.observation) for actor in actors)
            np.testing.assert_allclose(one, other, rtol=1e-5)
            timestep = environment.step(one)


@pytest.mark.parametrize("name", ["WriteFile", "ReadFile", "PyFuncStateless", "ImmutableConst"])
def test_a_graph_cannot_reach_files_or_python(name):
    with pytest.raises(mrl.UsageError, match="cannot have the operation"):
        foreign.run([np.array("file")], name, [0], {}, 0)


class TestTheExample(testing.AgentTestMixin):
    @pytest.fixture(autouse=True)
    def load(self, example):
        example("reinforce")

    def make_agent(self, spec, seed):
        return AGENTS["reinforce"].make(spec, seed)

    def test_it_learns(self):
        agent = self.make_agent(acme.make_environment_spec(environment := toys.Chain(4)), 0)
        toys.loop(environment, agent).run(1500)
        assert runs.evaluate(environment, agent, 50).mean_return > 3


class TestDQN(testing.AgentTestMixin):
    def make_agent(self, spec, seed):
        return agents.DQN(spec, snt.nets.MLP([8, 3]), 8, min_replay_size=20, seed=seed)

    def make_environment(self, seed):
        return testing.DiscreteEnvironment(masked=True, seed=seed)


def test_the_mixin_finds_unseeded_chance_a_partial_state_and_a_wrong_action():
    class Careless(Constant):
        def __init__(self, rng, count=3):
            self.rng, self.count = rng, count

        def select_action(self, observation):
            return self.rng.integers(self.count)

        def save(self):
            return {}

        def restore(self, state):
            pass

    def suite(make):
        return type("Suite", (testing.AgentTestMixin,), {"make_agent": lambda _, s, n: make(n)})()

    with pytest.raises(AssertionError, match="one seed differ"):
        suite(lambda _: Careless(np.random.default_rng())).test_a_seed_means_the_same_run()
    seeded = suite(lambda seed: Careless(np.random.default_rng(seed), 3))
    with pytest.raises(AssertionError, match="leaves something out"):
        seeded.test_a_restored_agent_goes_on_as_the_saved_one()
    with pytest.raises(mrl.IllegalMoveError, match="action 3"):
        suite(lambda seed: Careless(np.random.default_rng(seed), 4)).test_its_actions_fit_the_spec()


def test_make_takes_objects(example):
    import gymnasium
    from pettingzoo.classic import tictactoe_v3

    example("pig")
    rules, chain = environments.games.GAMES["pig"], toys.Chain(9)
    assert environments.make(chain) is chain
    assert environments.make(toys.Chain, length=2, frame_stack=3).observation_spec().shape == (3, 3)
    both = gymnasium.make("CartPole-v1"), "gymnasium:CartPole-v1"
    toys.assert_same(*(environments.make(each, seed=1).reset() for each in both))

    def scores(game):
        made = environments.make(game, seed=1, opponents=agents.fighter("random"))
        return runs.evaluate(made, agents.as_actor(agents.fighter("random"), made, 0), 5)

    assert scores(rules) == scores(rules()) == scores("pig")
    assert scores(environments.game("connectx")) == scores("connectx")
    assert scores(tictactoe_v3.env()) == scores("pettingzoo:tictactoe_v3")
    with pytest.raises(mrl.UsageError, match="already made"):
        environments.make(chain, length=2)
    with pytest.raises(mrl.UsageError, match="it made DiscreteArray"):
        environments.make(specs.DiscreteArray(2))
