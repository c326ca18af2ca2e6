"""`agents.load(run).predict` says what a run plays, and what its network has learned."""

import shutil

import dm_env
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
import tree
from dm_env import specs

import mrl
from mrl import agents, environments, interfaces, networks, runs, search
from mrl.experiments import lib
from mrl.interfaces import bodies
from mrl.runs import stored_specs
from tests import toys
from tests.released import record, test_stored

QUICK = {"eval_every": 10**6, "eval_episodes": 1, "jobs": 1}
IDLE, SPREAD = {"min_replay_size": 10**6}, "pettingzoo:simple_spread_v4"
BRIEF = {"steps_per_batch": 25, "batches": 1, "epochs": 1}
ZERO = {
    "num_simulations": 0,
    "games_per_batch": 2,
    "batches": 1,
    "test_simulations": 0,
    "challenge_games": 1,
}


def episode(folder, env, **env_config):
    """Returns the observations of one episode, and the actions that the run's fighter took."""
    fighter = agents.fighter(folder, checkpoint="final")
    environment = lib.seats.for_fighter(env, fighter, (), env_config)(seed=1)
    actor, timestep = agents.as_actor(fighter, environment, 0), environment.reset()
    actor.observe_first(timestep)
    observations, actions = [], []
    while not timestep.last() and len(actions) < 12:
        observations.append(timestep.observation)
        actions.append(actor.select_action(timestep.observation))
        timestep = environment.step(actions[-1])
    return observations, actions


def assert_predicts_its_play(folder, env, **env_config):
    run, state = agents.load(folder, "final"), None
    observations, actions = episode(folder, env, **env_config)
    for observation, action in zip(observations, actions):
        out = run.predict([observation], state=state)
        np.testing.assert_allclose(out.actions[0], action, atol=1e-5)
        state = out.state
    if state is None:
        stacked = tree.map_structure(lambda *parts: np.stack(parts), *observations)
        np.testing.assert_allclose(run.predict(stacked).actions, actions, atol=1e-5)
    return out


def assert_analyses_its_play(folder, env, fields, **env_config):
    """Follows the best move of each analysis, which must be the move that the fighter plays."""
    fighter, moves = agents.fighter(folder, checkpoint="final"), []
    options = {"env_config": env_config, "seed": 0}
    for _ in range(1 if "Blackjack" in env else 3):  # A hand may end at its first move.
        found = lib.analyse(env, fighter, moves, **options)
        best = found.moves[0]
        np.testing.assert_allclose(best.action, lib.move(env, fighter, moves, **options), atol=1e-5)
        moves.append(best.action)
    if env not in (SPREAD, "reacher"):  # Their values are those of each body.
        assert found.value is not None and (best.value == found.value) == ("q_values" in fields)


@pytest.mark.parametrize(
    ("agent", "env", "settings", "fields"),
    [
        ("dqn", "gymnasium:Taxi-v3", IDLE, "probabilities values q_values"),
        ("boot_dqn", "tictactoe", IDLE, "probabilities values q_values"),
        ("recurrent_dqn", "bsuite:catch/0", IDLE, "probabilities values q_values state"),
        ("generalist", "bsuite:catch/0", IDLE, "probabilities values q_values state"),
        ("qmix", SPREAD, IDLE | {"steps_per_batch": 25}, "probabilities values q_values"),
        ("td3", "gymnasium:Pendulum-v1", IDLE, "values"),
        ("sac", "reacher", IDLE, "values"),
        (
            "alphazero",
            "connectx",
            ZERO | {"foresight": False, "prove": False},
            "probabilities values",
        ),
        pytest.param(
            "ppo", "gymnasium:Blackjack-v1", BRIEF, "probabilities values", marks=pytest.mark.long
        ),
        pytest.param("ppo", "gymnasium:Pendulum-v1", BRIEF, "values", marks=pytest.mark.long),
        pytest.param("mappo", SPREAD, BRIEF, "probabilities values", marks=pytest.mark.long),
    ],
)
def test_every_agent_predicts_the_actions_that_its_run_plays(
    tmp_path, agent, env, settings, fields
):
    limit = {"max_episode_steps": 15} if env in ("reacher", "gymnasium:Taxi-v3") else {}
    lib.train(tmp_path, env, agent, agent_config=settings, env_config=limit, num_steps=10, **QUICK)
    out = assert_predicts_its_play(tmp_path, env, **limit)
    assert [x for x in out._fields[1:] if getattr(out, x) is not None] == fields.split()
    assert_analyses_its_play(tmp_path, env, fields, **limit)
    assert out.values.shape == out.actions.shape[: out.values.ndim]
    if out.probabilities is not None:
        np.testing.assert_allclose(out.probabilities.sum(-1), 1, atol=1e-5)
        np.testing.assert_array_equal(out.probabilities.argmax(-1), out.actions)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("dqn", {"discount": 0.5, "n_step": 1, "epsilon": 0.5, "min_replay_size": 50}),
        ("generalist", {"discounts": 0.5, "n_steps": 1, "memories": False, "epsilon": 0.5}),
        pytest.param("mcts", {"discount": 0.5, "num_simulations": 8}, marks=pytest.mark.long),
        pytest.param(
            "ppo", {"discount": 0.5, "steps_per_batch": 100, "entropy": 0}, marks=pytest.mark.long
        ),
    ],
)
def test_values_are_in_the_environment_s_units(tmp_path, agent, settings):
    environments.register("chain")(lambda: toys.Chain(2, (100.0, 400.0)))
    lib.train(tmp_path, "chain", agent, agent_config=settings, num_steps=3000, **QUICK)
    out = agents.load(tmp_path, "final").predict(np.eye(3)[:2])
    np.testing.assert_allclose(out.values, [600, 400], rtol=0.05)
    found = lib.analyse("chain", f"{tmp_path}:checkpoint=final", [1])
    assert found.value == pytest.approx(400, rel=0.05) and found.moves[0].action == 1
    assert (found.moves[0].visits is not None) == (agent == "mcts")
    if out.q_values is not None:
        np.testing.assert_allclose(out.q_values, [[300, 600], [100, 400]], rtol=0.1)


@pytest.fixture(scope="module")
def board_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    lib.train(folder, "tictactoe", "dqn", num_steps=30_000, **QUICK)
    return folder


def test_a_mask_decides_and_bad_batches_are_refused(board_run):
    run = agents.load(board_run)
    boards = np.zeros((9, *run.spec.observations.observation.shape))
    assert run.predict(boards, legal_actions=np.eye(9)).actions.tolist() == list(range(9))
    for arguments in (
        (boards[0],),
        (boards[:0],),
        ([],),
        (boards * np.nan,),
        (boards, np.eye(3)),
        ("x",),
    ):
        with pytest.raises(mrl.UsageError, match=r"shape|batch"):
            run.predict(*arguments)
    with pytest.raises(mrl.UsageError, match="give legal_actions"):
        run.predict(boards)
    with pytest.raises(mrl.UsageError, match="no state"):
        run.predict(boards, np.eye(9), state=np.zeros((9, 2)))


def test_it_needs_no_environment_and_no_tensorflow(board_run, python, tmp_path):
    shutil.copytree(board_run, tmp_path / "run")
    config = tmp_path / "run/config.json"
    config.write_text(config.read_text().replace("tictactoe", "gone"))
    code = "import sys; from mrl import agents; run = agents.load('run')\n"
    code += "run.predict([run.spec.observations.observation.generate_value()], [[1] * 9])\n"
    done = python("-c", code + "assert 'tensorflow' not in sys.modules")
    assert done.returncode == 0, done.stderr


def test_a_run_guides_a_search(board_run, tmp_path):
    game = environments.game("tictactoe")
    lib.train(tmp_path, "tictactoe", "alphazero", agent_config=ZERO, num_steps=1, **QUICK)
    states, plain = game.start([0]), {"num_simulations": 0, "prove": False, "foresight": False}
    game.step(states, [[4, 0]])
    zero = agents.load(tmp_path)
    priors = search.plan(game, states, zero, **plain).priors[:, 1]
    np.testing.assert_allclose(priors, zero.predict(states).probabilities, atol=1e-5)
    game.step(states, [[0, 1]])
    game.step(states, [[0, 0]])  # The second seat must now block the diagonal.
    for run in zero, agents.load(board_run):
        assert search.plan(game, states, run, seed=0, num_simulations=400).moves[0, 1] == 8
    with pytest.raises(mrl.UsageError, match="cannot guide a search in connectx"):
        search.plan(other := environments.game("connectx"), other.start([0]), zero)


@pytest.mark.long
def test_alphazero_in_a_python_game_is_told_the_seat(tmp_path):
    lib.load_plugin(f"{toys.ROOT}/examples/pig.py")
    lib.train(tmp_path, "pig", "alphazero", agent_config=ZERO, num_steps=1, **QUICK)
    run, game = agents.load(tmp_path), environments.game("pig")
    states = game.start([0])
    with pytest.raises(mrl.UsageError, match="give seats="):
        run.predict(game.observe(states, 0), game.legal(states)[:, 0])
    toys.assert_same(
        run.predict(game.observe(states, 0), game.legal(states)[:, 0], seats=0), run.predict(states)
    )
    own = game.rules.start(np.random.default_rng(0))
    toys.assert_same(run.predict(game.states_of([own])), run.predict(states))


@pytest.mark.long
def test_a_network_that_cannot_be_frozen_predicts_through_tensorflow(tmp_path):
    def branches(x):
        return x if tf.reduce_sum(x) > 0 else -x

    networks.register("branching")(lambda: snt.Sequential([snt.Flatten(), snt.Linear(4), branches]))
    settings = {"network": "branching", "min_replay_size": 20}
    lib.train(tmp_path, "bsuite:catch/0", "dqn", agent_config=settings, num_steps=90, **QUICK)
    assert "graph" not in runs.RunFolder(tmp_path).read_checkpoint("final")["agent"]
    observations, actions = episode(tmp_path, "bsuite:catch/0")
    run = agents.load(tmp_path, "final")
    assert [run.predict([each]).actions[0] for each in observations] == actions


@pytest.mark.parametrize(
    "name", [x for x in record.RUNS if x not in ("mcts", "geese", "pig", "halite", "alphazero")]
)
def test_a_stored_run_predicts_what_it_plays(tmp_path, name):
    test_stored.unpack("format_2", tmp_path)
    env, env_config = record.RUNS[name][:2]
    assert_predicts_its_play(tmp_path / name, env, **env_config)


@pytest.mark.long
def test_a_fleet_predicts_for_each_unit_and_geese_from_states(tmp_path):
    test_stored.unpack("format_2", tmp_path)
    observations, actions = episode(tmp_path / "halite", "halite", episodeSteps=20)
    out = agents.load(tmp_path / "halite").predict(observations)
    assert out.actions.shape == np.shape(actions) and out.probabilities.ndim == 3
    geese, game = agents.load(tmp_path / "geese"), environments.game("hungry_geese")
    assert geese.predict(game.start([0, 1]), seats=2).probabilities.shape == (2, 4)
    with pytest.raises(mrl.UsageError, match="needs hungry_geese's states"):
        geese.predict(game.observe(game.start([0]), 0), np.ones((1, 4)))


def test_specs_survive_a_checkpoint(tmp_path):
    seen = {
        "b": (
            specs.Array((2,), np.float64, "plain"),
            specs.BoundedArray((2,), "f4", -np.inf, [1, 2]),
        ),
        "a": interfaces.Categorical((), np.int8, -1, 3),
    }
    spec = bodies.spec_of(3, seen, specs.DiscreteArray(4))
    runs.checkpoints.write(tmp_path / "x.npz", stored_specs.pack(spec))
    found = stored_specs.unpack(runs.checkpoints.read(tmp_path / "x.npz"))
    assert found == spec and isinstance(found.observations.observation["a"], interfaces.Categorical)
    assert not isinstance(found.rewards, dm_env.specs.BoundedArray)
