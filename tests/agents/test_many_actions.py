"""A game with 46,656 actions, of which eight are legal, makes no huge replay or checkpoint."""

import numpy as np
import pytest
import tree

import mrl
from mrl import agents, environments, interfaces
from mrl.agents import catalogue
from mrl.experiments import lib
from mrl.runs import checkpoints


class Wide(interfaces.Rules):
    """Two seats pick a number twice each, and the larger sum of last digits wins."""

    num_seats, num_actions, hides = 2, 6**6, False

    def start(self, rng):
        return ()

    def mover(self, state):
        return len(state) % 2 if len(state) < 4 else None

    def legal(self, state):
        return [(sum(state) + 5003 * choice) % self.num_actions for choice in range(8)]

    def step(self, state, action, rng):
        return (*state, action % 10)

    def scores(self, state):
        lead = np.sign(sum(state[::2]) - sum(state[1::2])) * (len(state) == 4)
        return [lead, -lead]

    def observe(self, state, seat):
        return np.array([*state, *[-1] * (4 - len(state))], np.float32)


@pytest.fixture(autouse=True)
def registered():
    environments.register("wide")(Wide)


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        ("alphazero", {"hidden_sizes": (256, 256)}, "46,656 actions .* 48 MB .* hidden_sizes"),
        ("dqn", {"hidden_sizes": (512,)}, "96 MB"),
        ("recurrent_dqn", {"hidden_size": 512}, "96 MB"),
        ("boot_dqn", {}, "stores all 46,656 actions .* use dqn"),
        ("generalist", {}, "stores all 46,656 actions"),
    ],
)
def test_what_would_be_huge_is_refused_before_training(agent, settings, message, tmp_path):
    with pytest.raises(mrl.UsageError, match=message):
        lib.train(tmp_path / "run", "wide", agent, agent_config=settings)
    assert not (tmp_path / "run").exists()


def test_a_checkpoint_holds_each_array_once(tmp_path):
    weights = np.random.default_rng(0).random(100_000)
    checkpoints.write(path := tmp_path / "x.npz", {"copies": [weights] * 5, "other": weights[:2]})
    assert path.stat().st_size < 1.1 * weights.nbytes
    first, *others = checkpoints.read(path)["copies"]
    first[:] = 0
    np.testing.assert_equal(others, [weights] * 4)


@pytest.mark.long
@pytest.mark.parametrize("agent", ["dqn", "mcts", "recurrent_dqn"])
def test_a_replay_agent_stores_only_the_legal_moves(agent):
    environment = environments.make("wide", seed=0, opponents=agents.fighter("random"))
    seating = interfaces.Seating.of(environment)
    settings = {"num_simulations": 2} if agent == "mcts" else {}
    learner = catalogue.AGENTS[agent].tuned(seating, settings).build(seating, environment, 0)
    for _ in range(3):
        learner.observe_first(timestep := environment.reset())
        while not timestep.last():
            action = learner.select_action(timestep.observation)
            learner.observe(action, timestep := environment.step(action))
    state = learner.save()
    assert sum(np.asarray(x).nbytes for x in tree.flatten(state["training"]["replay"])) < 20_000
    learner.restore(state)


@pytest.mark.long
def test_alphazero_has_a_small_checkpoint_and_resumes(tmp_path):
    settings = {"games_per_batch": 4, "moves_per_batch": 4, "train_simulations": 2}
    settings |= {"batch_size": 16, "test_simulations": 0, "challenge_games": 2}
    schedule = {"eval_every": 1000, "eval_episodes": 2, "jobs": 1}
    lib.train(tmp_path, "wide", "alphazero", agent_config=settings, num_steps=192, **schedule)
    assert (tmp_path / "checkpoints/latest.npz").stat().st_size < 50e6
    assert lib.train(tmp_path, resume=True, num_steps=208, jobs=1).steps == 208
